package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// VariableKey returns a key that is equal for any two spellings of one environment variable's name.
func VariableKey(name string) string { return strings.ToUpper(name) }

// runnable are the extensions that need no file association.
var runnable = []string{".com", ".exe", ".bat", ".cmd"}

// Find returns the path of a program, using env's PATH and PATHEXT. A name is resolved against dir only if it includes a
// directory, so that a file in a sandbox cannot be run in place of git or an agent.
func Find(env []string, dir, name string) (string, error) {
	extensions := runnable
	if listed := Variable(env, "PATHEXT"); listed != "" {
		extensions = slices.DeleteFunc(strings.Split(strings.ToLower(listed), ";"), func(e string) bool { return !slices.Contains(runnable, e) })
	}
	// Try the bare name only if it has a runnable extension, since npm puts an sh script with no extension beside each launcher.
	if slices.Contains(runnable, strings.ToLower(filepath.Ext(name))) {
		extensions = []string{""}
	}
	places := []string{dir}
	if filepath.IsAbs(name) {
		places = []string{""}
	} else if filepath.Base(name) == name {
		places = slices.DeleteFunc(filepath.SplitList(Variable(env, "PATH")), func(place string) bool { return !filepath.IsAbs(place) })
	}
	for _, place := range places {
		for _, extension := range extensions {
			if path := filepath.Join(place, name) + extension; isFile(path) {
				return path, nil
			}
		}
	}
	return "", exec.ErrNotFound
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// Command prepares argv for Run, or for a Job. The program is looked up on env's PATH, whereas package exec would search the
// caller's. A missing program fails with exec.ErrNotFound.
func Command(ctx context.Context, env []string, dir string, argv []string) *exec.Cmd {
	program, line, err := commandLine(env, dir, argv)
	cmd := exec.CommandContext(ctx, program)
	cmd.Env, cmd.Dir, cmd.Err, cmd.SysProcAttr = env, dir, err, &syscall.SysProcAttr{CmdLine: line}
	return cmd
}

func commandLine(env []string, dir string, argv []string) (program, line string, err error) {
	if program, err = Find(env, dir, argv[0]); err != nil {
		return "", "", err
	}
	args := argv[1:]
	if extension := strings.ToLower(filepath.Ext(program)); extension == ".cmd" || extension == ".bat" {
		behind, known := behindLauncher(env, program)
		if !known {
			return batchLine(program, args)
		}
		program, args = behind[0], slices.Concat(behind[1:], args)
	}
	line = `"` + program + `"`
	for _, arg := range args {
		// MSYS programs, such as Git's sh, would read ' and * outside of quotes.
		arg = windows.EscapeArg(arg)
		if !strings.HasPrefix(arg, `"`) && strings.ContainsAny(arg, "'*?[{~\r\n") {
			arg = `"` + arg + strings.Repeat(`\`, len(arg)-len(strings.TrimRight(arg, `\`))) + `"`
		}
		line += " " + arg
	}
	return program, line, nil
}

// Run runs a Command with no console to prompt on. The command and its descendants are killed when its
// context or the caller ends.
func Run(cmd *exec.Cmd) error {
	job, err := NewJob()
	if err != nil {
		return err
	}
	defer job.Close()
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NO_WINDOW
	cmd.Cancel = func() error { return errors.Join(job.Kill(), cmd.Process.Kill()) } // The process may not be in the job yet.
	if err := job.Start(cmd); err != nil {
		return err
	}
	return cmd.Wait()
}

// OwnGroup does nothing: only a container engine's client needs it.
func OwnGroup(*exec.Cmd) {}

// ErrBound means that a process would end with the SSH session.
var ErrBound = errors.New("the SSH server keeps every process in a job that ends with the session, so no run could outlive the link; " +
	"use Windows' own OpenSSH server, run as a service, or have this one allow breakaway from its job")

// StartDetached starts a process that outlives the caller and its SSH session. It leaves the
// session's job and its console, and gets a console with no window.
func StartDetached(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_BREAKAWAY_FROM_JOB | windows.CREATE_NO_WINDOW}
	err := cmd.Start()
	if errors.Is(err, fs.ErrPermission) && inJob() {
		return fmt.Errorf("%w: %w", err, ErrBound)
	}
	return err
}
