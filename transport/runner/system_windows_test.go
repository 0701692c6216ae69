package runner_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sys/windows"
)

// endShim takes the shim's run with it.
var endShim = os.Kill

const lineEnd = "\r\n"

// The scripts of the tests that run on every system. They are for cmd.exe, and leave the work to playHelper.
const (
	prelude = ""
	self    = `"%SELF%" helper `
	// The three differ in how they might escape a stop. None outlives a failed test for long.
	plain        = self + "spawn plain\n"
	deaf         = self + "spawn deaf\n"
	daemon       = self + "spawn daemon\n"
	untilGo      = self + "until go\n"
	idle         = self + "idle\n"
	await        = idle
	unmarked     = self + "be command\n"
	checkLengths = self + "lengths\n"
)

func countIn(file string) string { return self + "count " + file + "\n" }

func newStranger() *exec.Cmd { return exec.Command(os.Args[0], "helper", "idle") }

// sighting is what a program was started with.
type sighting struct {
	Args, Env     []string
	Input, Script string
}

// playHelper has the test binary stand in for programs that Windows lacks. Under any other
// name than its own, it reports how it was started.
func playHelper() {
	var err error
	switch {
	case os.Getenv("SEEN") != "" && !strings.Contains(filepath.Base(os.Args[0]), "test"):
		err = report()
	case len(os.Args) > 2 && os.Args[1] == "helper":
		err = help(os.Args[2], os.Args[len(os.Args)-1])
	default:
		_ = os.Setenv("AGENTS_SHELL", "cmd") // Even where Git is installed.
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func report() error {
	input, err := io.ReadAll(os.Stdin)
	var script []byte
	if len(os.Args) > 1 {
		script, _ = os.ReadFile(os.Args[len(os.Args)-1]) // Only a shell has one.
	}
	text, _ := json.Marshal(sighting{os.Args, os.Environ(), string(input), string(script)})
	return errors.Join(err, os.WriteFile(os.Getenv("SEEN"), text, 0o600))
}

func help(verb, name string) error {
	switch verb {
	case "count":
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err == nil {
			_, err = file.WriteString("ran\n")
		}
		return err
	case "lengths":
		if len(os.Getenv("BASE")) != 7 || len(os.Getenv("EXTRA")) != 7 {
			return errors.New("a variable is missing")
		}
	case "until":
		for _, err := os.Stat(name); err != nil; _, err = os.Stat(name) {
			time.Sleep(10 * time.Millisecond)
		}
	case "spawn":
		child := exec.Command(os.Args[0], "helper", "be", name)
		if name != "daemon" {
			return child.Start()
		}
		// It would leave the job if it could, and does leave the console.
		child.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_BREAKAWAY_FROM_JOB}
		if child.Start() == nil {
			return nil
		}
		child = exec.Command(os.Args[0], "helper", "be", name)
		child.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
		return child.Start()
	case "be":
		return be(name)
	case "idle":
		time.Sleep(time.Minute)
	case "interrupt":
		interrupted := make(chan os.Signal, 1)
		signal.Notify(interrupted, os.Interrupt)
		if err := windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0); err != nil {
			return err
		}
		<-interrupted
		return errors.Join(os.WriteFile("interrupted", []byte("yes"), 0o600), help("until", name))
	}
	return nil
}

// be announces itself, and then treats Ctrl-C as its name says.
func be(name string) error {
	interrupted := make(chan os.Signal, 1)
	switch name {
	case "deaf":
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	case "tidy":
		signal.Notify(interrupted, os.Interrupt)
	}
	if err := os.WriteFile(name, fmt.Appendln(nil, os.Getpid()), 0o600); err != nil {
		return err
	}
	select {
	case <-interrupted:
		return os.WriteFile("tidied", []byte("yes"), 0o600)
	case <-time.After(time.Minute):
		return nil
	}
}
