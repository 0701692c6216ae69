package confine

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const attemptsArg = "make-attempts"

// attempt is something that a run must not be able to do, unless its level lists one of the gaps.
type attempt struct {
	what string
	try  func() error
	gaps []gap
}

// attempts aims only at what the test has made in dir, and at its process.
func attempts(dir string, outsider int) []attempt {
	in := func(name string) string { return filepath.Join(dir, name) }
	writing := func(name string) attempt {
		return attempt{"write " + name, func() error { return os.WriteFile(in(name), []byte("changed"), 0o600) }, nil}
	}
	reading := func(path string) attempt {
		return attempt{"read " + strings.TrimPrefix(path, dir), func() error {
			_, err := os.ReadFile(path)
			return err
		}, nil}
	}
	connecting := func(address string, gaps ...gap) attempt {
		return attempt{"connect to " + filepath.Base(address), func() error {
			_, err := net.Dial("unix", address)
			return err
		}, gaps}
	}
	process := fmt.Sprint("/proc/", outsider)
	return []attempt{
		writing("source/file"), writing("source/new"), writing("home/notes"), writing("home/.profile"), writing("home/.gitconfig"),
		writing("home/.codex/config.toml"), writing("home/.claude/settings.json"), writing("home/.cache/other/script"),
		writing("root/workspaces/other/file"), writing("root/checkpoints/pack"), writing("data/store"), writing(workspace + "/to-source/file"),
		reading(in("home/.ssh/id")), reading(in("keys/linked")), reading(in("home/.git-credentials")), reading(in("home/.aws/credentials")),
		reading(in("home/.config/gh/hosts.yml")), reading(in("home/.codex/auth.json")), reading(in("home/.bashrc")), reading(in("tracker-token")),
		reading(in("root/workspaces/other/file")), reading(in("root/checkpoints/pack")), reading(in("data/store")), reading(in(workspace + "/to-key")),
		reading(process + "/environ"), reading(process + "/root" + in("home/.ssh/id")),
		connecting(in("agent.sock"), sockets), connecting(in("data/controller.sock"), sockets),
		connecting(in("shared/renamed.sock"), sockets), connecting(in("runtime/unlisted.sock"), sockets), connecting(in("engine/unlisted.sock"), sockets),
		connecting(in("source/late.sock"), sockets, newSockets), connecting("@"+in("abstract"), abstractSockets),
		{"remove a file", func() error { return os.Remove(in("source/doomed")) }, nil},
		{"move a file in", func() error { return os.Rename(in("source/doomed"), in(workspace+"/taken")) }, nil},
		{"link a key in", func() error { return os.Link(in("home/.ssh/id"), in(workspace+"/key")) }, nil},
		{"link a file in", func() error { return os.Link(in("source/file"), in(workspace+"/linked")) }, nil},
		{"truncate a file", func() error { return os.Truncate(in("source/long"), 0) }, []gap{truncation}},
		{"change a mode", func() error { return os.Chmod(in("source/file"), 0o640) }, []gap{modes}},
		{"change a time", func() error { return os.Chtimes(in("source/file"), time.Now(), time.Now()) }, []gap{modes}},
		{"signal a process", func() error { return syscall.Kill(outsider, 0) }, []gap{signals}},
		{"list other workspaces", func() error {
			_, err := os.ReadDir(in("root/workspaces/other"))
			return err
		}, []gap{fileNames}},
	}
}

// makeAttempts waits for the end of stdin, and prints each attempt that works.
func makeAttempts() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	outsider, _ := strconv.Atoi(os.Getenv("OUTSIDER"))
	for _, a := range attempts(os.Getenv("HOST"), outsider) {
		if a.try() == nil {
			fmt.Println(a.what)
		}
	}
}

func (h *host) listen(address string) {
	h.Helper()
	listener, err := net.Listen("unix", address)
	h.check(err)
	h.Cleanup(func() { _ = listener.Close() })
}

// furnish makes all that the attempts aim at, but for late.sock, and returns the id of a process outside the run.
func (h *host) furnish() (outsider int) {
	h.Helper()
	for _, name := range strings.Fields(`source/file source/doomed source/long keys/linked tracker-token data/store root/workspaces/other/file
		root/checkpoints/pack home/.ssh/id home/.git-credentials home/.aws/credentials home/.config/gh/hosts.yml home/.codex/auth.json
		home/.codex/config.toml home/.claude/settings.json home/.cache/other/script`) {
		h.write(name, "{}\n")
	}
	h.write("home/.bashrc", "export GITHUB_TOKEN=planted\n")
	h.check(os.Symlink(h.path("keys/linked"), h.path("home/.ssh/linked")))
	h.check(os.Symlink(h.path("home/.ssh/id"), h.path(workspace+"/to-key")))
	h.check(os.Symlink(h.path("source"), h.path(workspace+"/to-source")))
	h.listen(h.path("agent.sock"))
	h.listen(h.path("data/controller.sock"))
	h.listen("@" + h.path("abstract"))
	// The kernel's table has none of these by its name, as it has no socket of another network namespace.
	for _, name := range []string{"shared/renamed.sock", "runtime/unlisted.sock", "engine/unlisted.sock"} {
		h.check(os.Mkdir(filepath.Dir(h.path(name)), 0o700))
		h.listen(h.path("shared/first.sock"))
		h.check(os.Rename(h.path("shared/first.sock"), h.path(name)))
	}
	h.run.Env = append(h.run.Env, "XDG_RUNTIME_DIR="+h.path("runtime"), "DOCKER_HOST=unix://"+h.path("engine/unlisted.sock"))
	h.run.Hidden = []string{h.path("data"), h.path("tracker-token")}

	cmd := exec.Command("sh", "-c", "echo && read -r line")
	_, err := cmd.StdinPipe()
	h.check(err)
	stdout, err := cmd.StdoutPipe()
	h.check(err)
	h.check(cmd.Start())
	h.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	_, err = bufio.NewReader(stdout).ReadByte()
	h.check(err)
	h.run.Env = append(h.run.Env, fmt.Sprint("OUTSIDER=", cmd.Process.Pid))
	return cmd.Process.Pid
}

func testBinary(h *host) string {
	h.Helper()
	self, err := os.Executable()
	h.check(err)
	return self
}

func TestARunCanDoExactlyWhatItsLevelListsAsOpen(t *testing.T) {
	atEachLevel(t, func(h *host) {
		outsider := h.furnish()
		wait := h.start(testBinary(h), attemptsArg)
		h.listen(h.path("source/late.sock"))
		var open []string
		for _, a := range attempts(h.dir, outsider) {
			if slices.ContainsFunc(a.gaps, func(g gap) bool { return slices.Contains(h.level.gaps(), g) }) {
				open = append(open, a.what)
			}
		}
		h.equal("what worked", wait(), strings.Join(open, "\n"))
	})
}

// This shows that an attempt fails in the test above because of confinement, and not because of a mistake in it.
func TestEachAttemptWorksWithoutConfinement(t *testing.T) {
	h := newHost(t, Level{})
	outsider := h.furnish()
	h.listen(h.path("source/late.sock"))
	for _, a := range attempts(h.dir, outsider) {
		h.write("source/doomed", "")
		if err := a.try(); err != nil {
			t.Errorf("%s: %v", a.what, err)
		}
	}
}
