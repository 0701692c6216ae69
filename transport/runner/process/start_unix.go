//go:build unix

package process

import (
	"context"
	"os/exec"
	"syscall"
)

// VariableKey is the same for two names of one environment variable.
func VariableKey(name string) string { return name }

// Command prepares argv for Run. Its program is found on env's PATH, where exec would search
// the caller's. One that is missing exits with 127 or, on Windows, fails with exec.ErrNotFound.
func Command(ctx context.Context, env []string, dir string, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/usr/bin/env", argv...)
	cmd.Env, cmd.Dir = env, dir
	return cmd
}

// Run runs a Command with no terminal to prompt on. Its descendants too end with its context.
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
