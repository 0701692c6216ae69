package shim

import (
	"os"
	"os/exec"
)

// AttendArg is the only argument with which Attend runs the launcher's program. That program must then call AttendMain.
const AttendArg = "runner-attend"

// Attended is a person's command, which a shim is running. Unlike a run, it ends with the process that started it.
type Attended struct {
	// With a TTY, Stdin and Stdout are the same file, and Stderr is nil.
	Stdin, Stdout, Stderr *os.File

	cmd    *exec.Cmd
	orders *os.File
	files  []*os.File
}

// HangUp has the shim end the command, and all that it has started.
func (a *Attended) HangUp() { _ = a.orders.Close() }

// Wait returns the command's exit code, once none of its processes is left.
func (a *Attended) Wait() int {
	_ = a.cmd.Wait() // The code says how it ended.
	return a.cmd.ProcessState.ExitCode()
}

// Close hangs up, and closes the streams.
func (a *Attended) Close() {
	for _, file := range a.files {
		_ = file.Close()
	}
}
