//go:build unix

package process

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// VariableKey returns a key that is equal for any two spellings of one environment variable's name.
func VariableKey(name string) string { return name }

// Command prepares argv for Run. The program is looked up on env's PATH, whereas package exec would search the caller's. If it is
// missing, the command fails with exec.ErrNotFound.
func Command(ctx context.Context, env []string, dir string, argv []string) *exec.Cmd {
	program, err := Find(env, dir, argv[0])
	cmd := exec.CommandContext(ctx, program, argv[1:]...)
	cmd.Args[0], cmd.Env, cmd.Dir, cmd.Err = argv[0], env, dir, err
	return cmd
}

// Find returns the path of the program that a name means to a process that has env, and starts in dir.
func Find(env []string, dir, name string) (string, error) {
	within := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	if strings.Contains(name, "/") {
		return exec.LookPath(within(name))
	}
	search := cmp.Or(Variable(env, "PATH"), "/usr/bin:/bin")
	for _, candidate := range filepath.SplitList(search) {
		if program, err := exec.LookPath(within(filepath.Join(candidate, name))); err == nil {
			return program, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// Run runs a Command with no TTY to prompt on. The command and its descendants are killed when its context ends.
func Run(cmd *exec.Cmd) error {
	OwnGroup(cmd)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Run()
}

// OwnGroup gives cmd a process group, which ends with its context.
func OwnGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// StartDetached starts a process that outlives the caller and its SSH session.
func StartDetached(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}
