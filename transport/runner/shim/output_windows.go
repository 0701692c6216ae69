package shim

import (
	"time"

	"golang.org/x/sys/windows"
)

// read waits for output. It returns zero at the end of the pipe, and also if the pipe is empty after finish was called.
func (r *relay) read(part []byte) int {
	// A write of no bytes is read as such, which os.File would report as the end of the pipe.
	var count uint32
	for count == 0 {
		if windows.ReadFile(windows.Handle(r.pipe.Fd()), part, &count, nil) != nil {
			break
		}
	}
	return int(count)
}

// finish returns once the relay has emptied its pipe. Only a read that is waiting can be cancelled, and a read waits only while
// the pipe is empty.
func (r *relay) finish() {
	for look := time.Tick(emptyLook); ; {
		select {
		case <-r.done:
			return
		case <-look:
			_ = windows.CancelIoEx(windows.Handle(r.pipe.Fd()), nil) // It fails if no read is waiting.
		}
	}
}
