// Package testbed runs the built binaries as a user would: in a home of their own,
// with a real sshd, a link that can be broken, and a scripted model. Everything that
// it starts listens on loopback and is ended with the test.
package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// Build says which binaries a package's tests use.
type Build int

const (
	// WithFailpoints can be paused at named points. If the tests have the race
	// detector, so does its controller.
	WithFailpoints Build = iota
	// RunnerWithFailpoints has no agentsctl, which is slow to link.
	RunnerWithFailpoints
	// Release is what users get.
	Release
)

// The repository's root, and the directory of the built binaries.
var (
	repository = findRepository()
	binaries   string
)

// findRepository looks upwards from the package under test, before a test can change directory.
func findRepository() string {
	dir, err := os.Getwd()
	if err != nil {
		panic(err)
	}
	for !exists(filepath.Join(dir, "go.mod")) && dir != "/" {
		dir = filepath.Dir(dir)
	}
	return dir
}

// Main is the TestMain of a package whose tests run the binaries.
func Main(m interface{ Run() int }, build Build) {
	var err error
	if binaries, err = os.MkdirTemp("", "agentsctl-bin-"); err == nil {
		err = compile(build)
	}
	code := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(binaries)
	os.Exit(code)
}

func compile(build Build) error {
	flags, env := []string{"-tags=failpoints"}, os.Environ()
	if build == Release {
		flags = nil
	}
	if build == Release || racing() { // The race detector needs cgo, but only its own binary does.
		env = append(env, "CGO_ENABLED=0")
	}
	goBuild := func(program, name string, more ...string) error {
		cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", filepath.Join(binaries, name)}, flags, more, []string{"./cmd/" + program})...)
		cmd.Dir, cmd.Env = repository, env
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
		return nil
	}
	err := goBuild("agents-runner", "agents-runner")
	if err == nil && build != RunnerWithFailpoints {
		err = goBuild("agentsctl", "agentsctl")
	}
	if err == nil && build == WithFailpoints && racing() {
		env = os.Environ()
		err = goBuild("agentsctl", "agentsctl-race", "-race")
	}
	return err
}

// Install has the bed's commands use copies of the binaries, in a directory of the bed, so
// that a test can change what is beside agentsctl.
func (b *Bed) Install(dir string) {
	b.t.Helper()
	b.Shell(dir, fmt.Sprintf("cp %[1]q/agentsctl %[1]q/agents-runner .", binaries))
	b.Program = filepath.Join(b.Path(dir), "agentsctl")
}

// ShareGo lets the bed's commands run Go with this machine's caches, which its own home lacks, and with no network.
func (b *Bed) ShareGo() {
	b.t.Helper()
	output, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "CGO_ENABLED").Output()
	b.check(err)
	values := strings.Split(string(output), "\n")
	// With another setting for cgo, the cache would have nothing to offer.
	b.Env = append(b.Env, "GOCACHE="+values[0], "GOMODCACHE="+values[1], "CGO_ENABLED="+values[2], "GOFLAGS=-buildvcs=false", "GOPROXY=off")
}

func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Repository returns the path of a file in the repository.
func Repository(path string) string { return filepath.Join(repository, path) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
