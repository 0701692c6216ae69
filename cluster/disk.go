package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// Room says how much a node's disk can still take.
type Room int

// The amounts of room.
const (
	Enough Room = iota
	// Low leaves what remains to the work that has begun, and to requests that stop or remove work.
	Low
	// None means that writes wait, or fail.
	None
)

const (
	lowBytes, lowInodes     = 16 << 20, 64
	leastBytes, leastInodes = 512 << 10, 4
	// The reserve is what a node gives up to start, or to finish its work, on a full disk. It has several files, to hold inodes too.
	// Work may use only workFiles of them, so that the node can still start afterwards.
	reserveFiles, reserveFileSize = 16, 256 << 10
	workFiles                     = reserveFiles / 2
	reserveDir                    = "reserve"
	// fullFor is how long a write that found no room counts as proof that there is none. Only another write can disprove it.
	fullFor   = 2 * time.Second
	roomCheck = 100 * time.Millisecond
)

// disk keeps a node alive on a full disk. A write that fails for lack of space waits and is made again, so that reads go on meanwhile.
type disk struct {
	*halter
	dir string
	// waiting counts the writes that wait for room. logWasFull is when the last write of the log failed for lack of it, if it did. A quota shows only in these.
	waiting    atomic.Int32
	logWasFull atomic.Pointer[time.Time]
	// stopping ends when the node is told to stop, and can wait no longer.
	stopping context.Context
	stop     context.CancelFunc

	mu       sync.Mutex
	reserved bool
}

func newDisk(dir string, h *halter) *disk {
	d := &disk{halter: h, dir: dir}
	d.stopping, d.stop = context.WithCancel(context.Background())
	return d
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (d *disk) errFull() error {
	return fmt.Errorf("the disk that holds %s is full; free some space there", d.dir)
}

// free returns the room that the file system reports.
func (d *disk) free() Room {
	var stat unix.Statfs_t
	if unix.Statfs(d.dir, &stat) != nil || stat.Blocks == 0 {
		return Enough // A write will tell.
	}
	blocks := stat.Bavail
	if os.Geteuid() == 0 {
		blocks = max(blocks, stat.Bfree)
	}
	below := func(bytes, inodes uint64) bool {
		return blocks*uint64(stat.Bsize) < bytes || stat.Files > 0 && stat.Ffree < inodes
	}
	switch {
	case below(leastBytes, leastInodes):
		return None
	case below(lowBytes, lowInodes):
		return Low
	}
	return Enough
}

func (d *disk) noteLogWrite(err error) {
	if isFull(err) {
		d.logWasFull.Store(new(time.Now()))
	} else {
		d.logWasFull.Store(nil)
	}
}

func (d *disk) room() Room {
	if at := d.logWasFull.Load(); d.waiting.Load() > 0 || at != nil && time.Since(*at) < fullFor {
		return None
	}
	return d.free()
}

// release gives up the first files of the reserve, and reports whether any was left.
func (d *disk) release(files int) (freed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reserved = false
	for n := range files {
		freed = os.Remove(filepath.Join(d.dir, reserveDir, strconv.Itoa(n))) == nil || freed
	}
	return freed
}

// reserve sets aside as much of the reserve as there is room for.
func (d *disk) reserve() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reserved {
		return
	}
	dir := filepath.Join(d.dir, reserveDir)
	err := os.MkdirAll(dir, 0o700)
	for n := reserveFiles - 1; err == nil && n >= 0; n-- { // The files for a start come first.
		var file vfs.File
		if file, err = vfs.Default.OpenReadWrite(filepath.Join(dir, strconv.Itoa(n)), vfs.WriteCategoryUnspecified); err == nil {
			err = errors.Join(file.Preallocate(0, reserveFileSize), file.Close())
		}
	}
	d.reserved = err == nil
}

// awaitRoom follows a write that failed for lack of space. It returns when that write is worth making again.
func (d *disk) awaitRoom() {
	d.waiting.Add(1)
	defer d.waiting.Add(-1)
	for retry := d.release(workFiles); !retry || d.free() == None; retry = true {
		select {
		case <-time.After(roomCheck):
		case <-d.stopping.Done():
			d.park(d.errFull())
		}
	}
}

// ErrFull says which disk has too little room, and what to do.
func (n *Node) ErrFull() error { return n.disk.errFull() }

// Room returns how much this node's disk can take.
func (n *Node) Room() Room { return n.disk.room() }

// MakeRoom is Room, but first gives up a part of the reserve if the disk has no other room.
func (n *Node) MakeRoom() Room {
	if n.disk.free() == None {
		n.disk.release(workFiles)
	}
	return n.disk.room()
}
