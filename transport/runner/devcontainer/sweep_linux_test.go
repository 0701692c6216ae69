package devcontainer

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentsctl/transport/runner/process"
)

const grace = time.Second

// scene runs the scripts on this machine as an engine would in a container: each in a session of its own.
type scene struct {
	*testing.T
	shell, dir string
}

func inEachShell(t *testing.T, test func(scene)) {
	t.Parallel()
	for _, name := range []string{"sh", "bash", "busybox"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, err := exec.LookPath(name)
			if err != nil {
				t.Skip(err)
			}
			test(scene{t, program, t.TempDir()})
		})
	}
}

func (s scene) command(env []string, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: s.shell, Args: append([]string{"sh"}, args...), Env: env, Dir: s.dir, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
}

func (s scene) wrapped(c Container, command Command) (*exec.Cmd, Family) {
	command.Grace = grace
	client := Engine{Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "INHERITED=yes"}}.Client(c, command)
	return s.command(append(client.Env, client.Family.Mark), client.Argv[slices.Index(client.Argv, shell)+1:]...), client.Family
}

// start runs a script until it has written a pid to each of the files.
func (s scene) start(script string, files ...string) (*exec.Cmd, Family, []process.Identity) {
	cmd, family := s.wrapped(Container{}, Command{Argv: []string{shell, "-c", script}})
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { s.sweep(family) })
	var all []process.Identity
	for _, file := range files {
		for deadline := time.Now().Add(30 * time.Second); !strings.HasSuffix(s.read(file), "\n"); time.Sleep(2 * time.Millisecond) {
			if time.Now().After(deadline) {
				s.Fatalf("gave up waiting for %s", file)
			}
		}
		pid, _ := strconv.Atoi(strings.TrimSpace(s.read(file)))
		id := process.Identify(pid)
		s.Cleanup(func() { _ = process.Family{Command: id}.Stop(context.Background(), 0) }) // In case the sweep is at fault.
		all = append(all, id)
	}
	return cmd, family, all
}

func (s scene) read(file string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, file))
	return string(text)
}

func (s scene) sweep(family Family) {
	out, err := s.command(os.Environ(), "-c", sweepScript+`sweep_or_list "$@"`, scriptName, family.Mark, centiseconds(grace)).CombinedOutput()
	if err != nil || len(out) > 0 {
		s.Errorf("the sweep said %q and %v", out, err)
	}
}

func (s scene) expectAlive(want bool, all []process.Identity) {
	s.Helper()
	for i, id := range all {
		if alive := id.Birth != "" && process.Identify(id.PID) == id; alive != want {
			s.Errorf("process %d of %v: alive is %t", i, all, alive)
		}
	}
}

// brood leaves processes that are hard to find, or to stop.
const brood = `
(setsid sh -c 'echo $$ >marked; exec sleep 60' &)
(env -i sh -c 'echo $$ >in-session; exec sleep 60' &)
setsid sh -c 'env -i setsid sh -c "echo \$\$ >descendant; exec sleep 60"; :' &
(env -i setsid sh -c 'echo $$ >bare-orphan; exec sleep 60' &)
sh -c 'trap "" TERM; echo $$ >stubborn; exec sleep 60' &
sh -c 'printf "a) b\nc" >/proc/$$/comm; echo $$ >odd-name; while :; do sleep 60; done' &
`

var broodFiles = []string{"marked", "in-session", "descendant", "bare-orphan", "stubborn", "odd-name"}

func TestTheWrapperStopsWhatIsLeftAndKeepsTheExitCode(t *testing.T) {
	inEachShell(t, func(s scene) {
		script := brood + "until [ -e go ]; do sleep 0.01; done; exit 7"
		cmd, _, left := s.start(script, broodFiles...)
		s.expectAlive(true, left)
		if err := os.WriteFile(filepath.Join(s.dir, "go"), nil, 0o600); err != nil {
			s.Fatal(err)
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
			s.Errorf("got %v, want exit code 7", err)
		}
		s.expectAlive(false, left)
	})
}

func TestASweepEndsItsRunAndNoOther(t *testing.T) {
	inEachShell(t, func(s scene) {
		other, otherFamily, strangers := s.start("echo $$ >stranger; exec sleep 60", "stranger")
		cmd, family, ours := s.start(brood+"wait", broodFiles...)
		s.sweep(family)
		s.expectAlive(false, ours)
		s.expectAlive(true, strangers)
		s.sweep(otherFamily)
		if cmd.Wait() == nil || other.Wait() == nil {
			s.Error("a command that was stopped looks like a success")
		}
	})
}

func TestAProcessThatCleansUpIsToldOnce(t *testing.T) {
	inEachShell(t, func(s scene) {
		cmd, family, _ := s.start(`sh -c 'trap "echo TERM >>heard" TERM; echo $$ >pid; while :; do sleep 60 & wait; done' & wait`, "pid")
		s.sweep(family)
		_ = cmd.Wait()
		if heard := s.read("heard"); heard != "TERM\n" {
			s.Errorf("it heard %q", heard)
		}
	})
}

func TestTheWrapperPassesOnWhatItIsGiven(t *testing.T) {
	const awkward = "a 'b' \"c\" $(d) `e` \\n\n*"
	c := Container{
		ShellEnv:  map[string]string{"A": "shell", "B": "shell", "UID": "7", "not.a.name": "x"},
		RemoteEnv: map[string]*string{"B": new("remote"), "C": new("remote"), "INHERITED": nil},
	}
	script := func(text string) []string { return []string{shell, "-c", text} }
	inEachShell(t, func(s scene) {
		if err := os.Symlink(s.shell, filepath.Join(s.dir, "sh")); err != nil {
			s.Fatal(err)
		}
		for name, tc := range map[string]struct {
			argv []string
			want string
			code int
		}{
			"each layer of the environment covers the last": {script(`echo $A $B $C ${INHERITED-unset} $HOME`), "terminal remote run unset " + s.dir + "\n", 0},
			"values and arguments are data":                 {append(script(`printf %s "$V$0"`), awkward), awkward + awkward, 0},
			"carriers are dropped":                          {script(`env | grep ` + carrierPrefix), "", 1},
			"a tilde is the home":                           {[]string{"~/sh", "-c", "echo found"}, "found\n", 0},
			"a signal adds nothing to the output":           {script(`kill -KILL $$`), "", 137},
			"kill 0 spares the wrapper":                     {script(`trap '' TERM; kill 0`), "", 0},
			"a missing program is named": {
				[]string{"no-such"}, "cannot run no-such: not found in the container; install it there, or give its full path\n", 127,
			},
		} {
			terminal := map[string]string{"A": "terminal", "B": "terminal", "HOME": "/host", "PATH": "/host"}
			cmd, _ := s.wrapped(c, Command{Argv: tc.argv, TerminalEnv: terminal, Env: []string{"C=run", "V=" + awkward}})
			if out, _ := cmd.CombinedOutput(); string(out) != tc.want || cmd.ProcessState.ExitCode() != tc.code {
				s.Errorf("%s: got %q and %v, want %q and %d", name, out, cmd.ProcessState, tc.want, tc.code)
			}
		}
	})
}
