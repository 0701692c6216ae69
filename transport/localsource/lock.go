package localsource

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"agentsctl/transport/runner/disk"
)

const (
	lockSuffix = ".lock"
	lockPoll   = 50 * time.Millisecond
)

// lock keeps other commands from a directory. Its file lies beside the directory, and exists only while it is held.
type lock struct{ file *os.File }

// tryLock returns disk.ErrLocked if another command has the lock.
func tryLock(dir string) (lock, error) {
	if err := disk.MakeDir(filepath.Dir(dir)); err != nil {
		return lock{}, err
	}
	for {
		file, err := disk.OpenFile(dir+lockSuffix, os.O_RDWR|os.O_CREATE)
		if err != nil {
			return lock{}, err
		}
		if err := disk.Flock(file, disk.Exclusive|disk.NoWait); err != nil {
			return lock{}, errors.Join(err, file.Close())
		}
		// The last holder may have removed the file since it was opened.
		opened, err := file.Stat()
		if named, _ := os.Stat(file.Name()); err == nil && os.SameFile(opened, named) {
			return lock{file}, nil
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return lock{}, err
		}
	}
}

func (l lock) release() {
	_ = os.Remove(l.file.Name()) // The next command can use a file that stays.
	_ = l.file.Close()
}

// awaitLock says what it waits for, if it has to wait.
func (d Directory) awaitLock(ctx context.Context, dir, holder string) (lock, error) {
	for told := false; ; told = true {
		held, err := tryLock(dir)
		if !errors.Is(err, disk.ErrLocked) {
			return held, err
		}
		if !told {
			d.Waiting(holder)
		}
		select {
		case <-ctx.Done():
			return held, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// lockAny takes the first of a series of directories that no other command is using, and so never waits.
func lockAny(first string) (dir string, held lock, err error) {
	dir = first
	for n := 2; ; n++ {
		if held, err = tryLock(dir); !errors.Is(err, disk.ErrLocked) {
			return dir, held, err
		}
		dir = fmt.Sprint(first, "-", n)
	}
}
