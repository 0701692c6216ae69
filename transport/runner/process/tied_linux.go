package process

import (
	"os/exec"
	"runtime"
	"syscall"
)

// RunTied is Run, and the command's own process is also killed if the caller dies.
func RunTied(cmd *exec.Cmd) error {
	// The signal is sent when the thread that started the command ends, so no other goroutine may use that thread and end it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	OwnGroup(cmd)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}
