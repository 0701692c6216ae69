//go:build unix

package runner

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// loginShell is the one that sshd has named.
func loginShell() string { return os.Getenv("SHELL") }

func shellCommand(ctx context.Context, shell string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, shell, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
