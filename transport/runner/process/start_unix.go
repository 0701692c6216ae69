//go:build unix

package process

import (
	"context"
	"os/exec"
	"syscall"
)

// VariableKey returns a key that is equal for any two spellings of one environment variable's name.
func VariableKey(name string) string { return name }

// Command prepares argv for Run. The program is looked up on env's PATH, whereas package exec would search the caller's. A
// missing program exits with 127 or, on Windows, fails with exec.ErrNotFound.
func Command(ctx context.Context, env []string, dir string, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/usr/bin/env", argv...)
	cmd.Env, cmd.Dir = env, dir
	return cmd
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
