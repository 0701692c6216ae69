//go:build unix

package shim

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// read waits for output. It returns zero at the end of the pipe, and also if the pipe is empty after finish was called.
func (r *relay) read(part []byte) int {
	count, err := r.pipe.Read(part)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return count
	}
	// After its deadline, Read does not even look at the pipe. The descriptor is non-blocking, so this does not wait.
	if raw, err := r.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { count, _ = syscall.Read(int(fd), part) })
	}
	return max(count, 0)
}

// finish returns once the relay has emptied its pipe.
func (r *relay) finish() {
	_ = r.pipe.SetReadDeadline(time.Now()) // Every pipe from os.Pipe takes a deadline.
	<-r.done
}
