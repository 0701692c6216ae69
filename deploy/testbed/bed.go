package testbed

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// patience bounds every wait. A passing test never comes near it.
const patience = 90 * time.Second

// Bed is one user's machine.
type Bed struct {
	t testing.TB
	// Dir is the working directory of commands, and $BED for them and their steps.
	Dir string
	// Home is $AGENTSCTL_HOME.
	Home string
	// Env is the whole environment of commands.
	Env []string
	// Program is the agentsctl that commands run.
	Program string

	started []*Process
}

// New returns an empty bed. When the test ends, so does every process in it.
func New(t testing.TB) *Bed {
	t.Helper()
	dir, err := os.MkdirTemp("", "bed-")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	b := &Bed{t: t, Dir: dir, Home: filepath.Join(dir, "state"), Program: filepath.Join(binaries, "agentsctl")}
	b.Env = append(b.sharedEnv(b.Mkdir("home")), "AGENTSCTL_HOME="+b.Home, "PATH="+os.Getenv("PATH"))
	t.Cleanup(b.clean)
	return b
}

// sharedEnv is what the user's machine and its terminals both have.
func (b *Bed) sharedEnv(home string) []string {
	return []string{
		"BED=" + b.Dir, "HOME=" + home, "AGENTSCTL_FAILPOINTS=" + b.Mkdir("failpoints"),
		"GORACE=atexit_sleep_ms=0 log_path=" + b.Path("race"),
	}
}

func (b *Bed) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Path returns the path of a file in the bed.
func (b *Bed) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(b.Dir, name)
}

// Mkdir creates a directory in the bed, and returns its path.
func (b *Bed) Mkdir(name string) string {
	b.t.Helper()
	b.check(os.MkdirAll(b.Path(name), 0o700))
	return b.Path(name)
}

// Write creates a private, executable file in the bed, and returns its path.
func (b *Bed) Write(name, content string) string {
	b.t.Helper()
	b.Mkdir(filepath.Dir(name))
	// A child that another test forks meanwhile would hold the file open for writing
	// until its exec, and running the file would fail with "text file busy".
	syscall.ForkLock.RLock()
	err := os.WriteFile(b.Path(name), []byte(content), 0o700)
	syscall.ForkLock.RUnlock()
	b.check(err)
	return b.Path(name)
}

// Read returns a file's content; "" if it does not exist.
func (b *Bed) Read(name string) string {
	content, _ := os.ReadFile(b.Path(name))
	return string(content)
}

// Exists reports whether a path does.
func (b *Bed) Exists(name string) bool { return exists(b.Path(name)) }

// Until waits for a condition.
func (b *Bed) Until(what string, holds func() bool) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		asked := time.Now()
		if holds() {
			return
		}
		if asked.After(deadline) {
			b.t.Fatalf("gave up waiting until %s", what)
		}
		// A condition that runs a command is checked less often, to leave the processor to the work that it waits for.
		time.Sleep(max(pause, min(3*time.Since(asked), 250*time.Millisecond)))
	}
}

// UntilExists waits for a file.
func (b *Bed) UntilExists(name string) {
	b.t.Helper()
	b.Until(name+" exists", func() bool { return b.Exists(name) })
}

// Configure applies a config file.
func (b *Bed) Configure(config string) {
	b.t.Helper()
	b.Must("config", "apply", "-f", b.Write("agents.yaml", config))
}

// Decode reads a command's --json output.
func Decode[T any](b *Bed, result Result) (value T) {
	b.t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		b.t.Fatalf("stdout is not one JSON value: %v\n%v", err, result)
	}
	return value
}

// Failpoint is a named place in the built binary.
type Failpoint struct {
	bed  *Bed
	path string
}

// PauseAt has the next process that reaches a failpoint wait there.
func (b *Bed) PauseAt(name string) Failpoint {
	b.t.Helper()
	return Failpoint{b, strings.TrimSuffix(b.Write("failpoints/"+name+".pause", ""), ".pause")}
}

// Reached waits until a process is paused at the failpoint.
func (f Failpoint) Reached() {
	f.bed.t.Helper()
	f.bed.UntilExists(f.path + ".paused")
}

// Release lets that process go on.
func (f Failpoint) Release() {
	f.bed.t.Helper()
	f.bed.check(os.Remove(f.path + ".paused"))
}

func (b *Bed) clean() {
	for _, p := range b.started {
		p.Kill()
	}
	b.endAll()
	if races, _ := filepath.Glob(b.Path("race.*")); len(races) > 0 {
		b.t.Errorf("data race in the built binary:\n%s", b.Read(races[0]))
	}
	if b.t.Failed() {
		b.t.Logf("controller log:\n%s", b.Read(filepath.Join(b.Home, "controller.log")))
	}
	_ = filepath.WalkDir(b.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	if err := os.RemoveAll(b.Dir); err != nil {
		b.t.Error(err)
	}
}
