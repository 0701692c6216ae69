//go:build integration && release

package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// windowsSite is a terminal whose sessions go to Wine's cmd.exe.
type windowsSite struct {
	*testbed.Bed
	t    *testing.T
	wine *testbed.Wine
	sshd *testbed.SSHD
}

const windowsRoot = "it's (my) root 世"

func (s windowsSite) configure(settings string) {
	s.Configure(quick + "terminals:\n" + s.sshd.Terminal("box") + settings)
}

func (s windowsSite) plan(head string, scripts ...string) string {
	for i, script := range scripts {
		scripts[i] = fmt.Sprintf("  - run: %q\n", script)
	}
	return s.Write("plan.yaml", "terminal: box\n"+head+"\nsteps:\n"+strings.Join(scripts, ""))
}

// waitingFor is a script that notes its start in C:\NAME.starts, and ends once there is a C:\NAME.
func waitingFor(name string) string {
	return strings.ReplaceAll("echo waiting\necho start>>C:\\NAME.starts\n:again\nif not exist C:\\NAME goto again", "NAME", name)
}

func (s windowsSite) started(name string) int {
	return strings.Count(s.Read(s.wine.Path(name+".starts")), "start")
}

// One test, since each Wine takes seconds to set up.
func TestAWindowsTerminalUnderWine(t *testing.T) {
	b := newBed(t)
	b.Install("bin")
	wine := b.Wine()
	s := windowsSite{b, t, wine, wine.SSHD("box")}
	s.configure("")
	exits(t, b.Run("run", s.plan("", "echo hello")), 1, "GOOS=windows GOARCH=amd64 go build -o '"+b.Path("bin/agents-runner-windows-amd64.exe'"))

	wine.Go("build", "-o", b.Path("bin/agents-runner-windows-amd64.exe"), "./cmd/agents-runner")
	exits(t, b.Run("run", s.plan("", "echo in %CD%", "echo failing\nexit /b 3")), 1, `in C:\users\`+s.sshd.User+`\.agentsctl\workspaces\`, "exit code 3")

	s.configure(fmt.Sprintf("    root: %q\n", `C:\`+windowsRoot))
	contains(t, b.Run("terminal", "check", "box").Output(), "windows-amd64")
	s.rollsBackAndApplies()
	s.cancels()
	s.outlivesItsLinkAndItsRunner()
}

func (s windowsSite) rollsBackAndApplies() {
	s.Write(s.wine.Path("src/my app/readme"), "old")
	s.Write(s.wine.Path("src/my app/gone"), "old")
	p := s.Plan("run", s.plan(`source: C:\src\my app`, "echo %AGENTS_RUN_ID%>first", "del gone\ndel readme\necho new>README"))
	equal(s.t, "checkpoints", kinds(s.Checkpoints(p.ID)), "pre_execute:-1 step:0 step:1")
	contains(s.t, s.Must("plan", "diff", p.ID).Stdout, "README", "gone")

	sandbox := s.wine.Path(windowsRoot + "/workspaces/" + p.ID)
	s.RollBack(p.ID, s.Checkpoints(p.ID)[1].ID)
	equal(s.t, "after the rollback", s.Shell(sandbox, "ls; cat readme"), "first\ngone\nreadme\nold")

	s.Must("plan", "resume", p.ID)
	s.Must("plan", "apply", p.ID, "--yes")
	equal(s.t, "the source", s.Shell(s.wine.Path("src/my app"), "ls; cat README first"), "README\nfirst\nnew\r\n"+p.ID+"-1\r\n")
	s.Must("plan", "delete", p.ID, "--yes")
	equal(s.t, "the sandbox is left", s.Exists(sandbox), false)
}

func (s windowsSite) cancels() {
	s.Write(s.wine.Path("child.cmd"), strings.ReplaceAll("@echo off\n"+waitingFor("never")+"\n", "\n", "\r\n"))
	p := s.Plan("run", s.plan("", `start /b cmd /c C:\child.cmd`+"\n"+waitingFor("never")), "--detach")
	s.Until("the step and its child have started", func() bool { return s.started("never") == 2 })
	equal(s.t, "the child is seen", len(s.Descendants("child.cmd")) > 0, true)
	contains(s.t, s.Must("logs", p.ID).Stdout, "waiting")
	s.Must("plan", "cancel", p.ID, "--yes")
	s.Until("the slot is free", func() bool { return len(s.Status().Inflight) == 0 })
	s.Until("neither is left", func() bool { return len(s.Descendants("child.cmd"))+len(s.Descendants("script.cmd")) == 0 })
	equal(s.t, "state", s.Show(p.ID).State, "cancelled")
}

func (s windowsSite) outlivesItsLinkAndItsRunner() {
	server := s.Server()
	p := s.Plan("run", s.plan("", waitingFor("go"), "echo done"), "--detach")
	s.Until("the run is in flight", func() bool { return s.started("go") == 1 && len(s.Status().Inflight) == 1 })
	s.sshd.Link.Cut()
	s.Until("the session has ended", func() bool { return len(s.Descendants("winsession.exe"))+len(s.Descendants("runner-serve")) == 0 })
	s.Until("the terminal is down", func() bool { return slices.Equal(s.Status().Down, []string{"box"}) })

	// The older runner is still the shim, and so cannot be replaced.
	server.Kill()
	s.Shell("bin", "echo newer >>agents-runner-windows-amd64.exe")
	s.sshd.Link.Heal()
	s.Server()
	s.Until("the newer runner serves", func() bool { return len(s.Descendants("runner-serve")) > 0 })
	runners, _ := filepath.Glob(s.wine.Path(windowsRoot + "/bin/agents-runner-*.exe"))
	equal(s.t, "runners", len(runners), 2)
	s.Write(s.wine.Path("go"), "")
	finishes(s.t, s.Bed, p.ID)
	equal(s.t, "starts", s.started("go"), 1)
}
