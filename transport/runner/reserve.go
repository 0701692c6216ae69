package runner

import (
	"os"

	"agentsctl/transport/runner/disk"
)

// reserveFiles are what a root sets aside for a full disk. There are several, since a write may keep the inode that it is given.
var reserveFiles = []string{"reserve", "reserve.2", "reserve.3", "reserve.4"}

const reserveSize = 64 << 10

// withReserve makes a small write that is needed before space can be freed. While the disk is full, it gives up the reserve a file at a time.
func (r *root) withReserve(write func() error) error {
	err := write()
	if !disk.IsFull(err) {
		r.refillReserve()
		return err
	}
	for _, name := range reserveFiles {
		_ = os.Remove(r.path(name)) // Another call may just have removed it, so the write is tried either way.
		if err = write(); !disk.IsFull(err) {
			break
		}
	}
	return err
}

func (r *root) refillReserve() {
	for _, name := range reserveFiles {
		if info, err := os.Stat(r.path(name)); err != nil || info.Size() < reserveSize {
			_ = os.WriteFile(r.path(name), make([]byte, reserveSize), 0o600) // A partial reserve is better than none.
		}
	}
}
