package confine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentsctl/domain/run"
)

// The test binary is also the helper, and the program that makes the attempts.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case HelperArg:
		_ = Main()
		os.Exit(1)
	case attemptsArg:
		makeAttempts()
	default:
		m.Run()
	}
}

// host is a machine with a home, a source and a terminal's root, all in the test's own directory.
type host struct {
	*testing.T
	dir   string
	level Level
	// The test may change these before it starts a run.
	run  Run
	runs int
}

const workspace = "root/workspaces/ours"

// atEachLevel runs a test with each mechanism that this kernel has, and with the Landlock of older ones.
func atEachLevel(t *testing.T, test func(h *host)) {
	t.Helper()
	t.Parallel()
	best := probed(t)
	for _, level := range []Level{
		{Namespaces: true, Landlock: best.Landlock}, {Namespaces: true, Landlock: leastABI}, {Namespaces: true},
		{Landlock: best.Landlock}, {Landlock: scopeABI}, {Landlock: 4}, {Landlock: leastABI},
	} {
		t.Run(fmt.Sprintf("namespaces=%v,landlock=%d", level.Namespaces, level.Landlock), func(t *testing.T) {
			if !level.Confines() || level.Namespaces && !best.Namespaces || level.Landlock > best.Landlock {
				t.Skip("this kernel lacks the level: ", best.Lacks)
			}
			test(newHost(t, level))
		})
	}
}

func probed(t *testing.T) Level {
	t.Helper()
	level, err := Probe(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if !level.Confines() {
		t.Skip("this kernel cannot confine: ", level.Lacks)
	}
	return level
}

func newHost(t *testing.T, level Level) *host {
	t.Helper()
	t.Parallel()
	dir, err := os.MkdirTemp("", "confine-") // The path of t.TempDir is too long for a socket.
	h := &host{T: t, dir: resolve(dir), level: level}
	h.check(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	h.write(workspace+"/file", "ours\n")
	h.write("home/notes", "notes\n")
	h.run = Run{
		Command:   run.Command{Permissions: run.Workspace},
		Env:       []string{"HOME=" + h.path("home"), "PATH=" + os.Getenv("PATH"), "HOST=" + h.dir, "GORACE=atexit_sleep_ms=0"},
		Workspace: h.path(workspace), Root: h.path("root"), Cache: h.path("root/cache"), Threads: h.path("root/threads/ours"),
	}
	return h
}

func (h *host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) write(name, text string) {
	h.Helper()
	h.check(os.MkdirAll(filepath.Dir(h.path(name)), 0o700))
	h.check(os.WriteFile(h.path(name), []byte(text), 0o600))
}

func (h *host) read(name string) string {
	text, _ := os.ReadFile(h.path(name))
	return string(text)
}

func (h *host) equal(what, got, want string) {
	h.Helper()
	if got != want {
		h.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// unconfined runs a script as the person would, in the host's directory.
func (h *host) unconfined(script string) string {
	h.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = h.dir, h.run.Env
	output, err := cmd.CombinedOutput()
	if err != nil {
		h.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

// start starts a confined program. The function that it returns lets the program's stdin end, and returns what it printed.
func (h *host) start(argv ...string) (wait func() string) {
	h.Helper()
	h.runs++
	dir := fmt.Sprint("root/runs/", h.runs)
	h.write(dir+"/output", "")
	h.run.ScratchDir = h.path(dir + "/own")
	c, env, err := Plan(h.run, h.level)
	h.check(err)
	output, err := os.OpenFile(h.path(dir+"/output"), os.O_WRONLY|os.O_APPEND, 0)
	h.check(err)
	defer output.Close()
	stdin, feed, err := os.Pipe()
	h.check(err)
	defer stdin.Close()
	h.check(c.makeScratch())
	pid, err := start(c.request(h.run.Workspace, argv[0], argv, env), [3]*os.File{stdin, output, output})
	h.check(err)
	return func() string {
		h.Helper()
		h.check(feed.Close())
		var status syscall.WaitStatus
		_, err := syscall.Wait4(pid, &status, 0, nil)
		h.check(err)
		c.Close()
		if status != 0 {
			h.Fatalf("exit code %d: %s", status.ExitStatus(), h.read(dir+"/output"))
		}
		return strings.TrimSpace(h.read(dir + "/output"))
	}
}

// confined runs a script, which must succeed. In it, `denied` runs a command that must fail.
func (h *host) confined(script string) string {
	h.Helper()
	const denied = `denied() { if (eval "$1") >/dev/null 2>&1; then echo "it could: $1"; exit 1; fi; }` + "\n"
	return h.start("/bin/sh", "-ec", denied+script)()
}
