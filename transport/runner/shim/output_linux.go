package shim

import (
	"os"

	"golang.org/x/sys/unix"
)

// pipeSize is a compromise: Linux gives all of a user's pipes 64 MiB, and makes further ones small.
const pipeSize = 256 << 10

// enlarge makes room for a burst of output. Node does not wait for a full pipe, and drops what did not fit when it is told to exit.
func enlarge(pipe *os.File) {
	_, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, pipeSize) // It works at its usual size too.
}
