//go:build darwin || windows

package disk

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// These systems give an ordinary user no call that waits for a whole file system, so each file is flushed.

const (
	flushesAtOnce = 16
	// clockSlack allows for a disk whose times are coarser than the process's.
	clockSlack = 2 * time.Second
)

// SyncAll makes everything under path durable.
func SyncAll(path string) error {
	return cmp.Or(flushTree(path, time.Time{}), Sync(path))
}

// SyncRun makes durable a run's directory, and what was written under workDir since it began.
// workDir is empty for a run in a container.
func SyncRun(dir, workDir string, began time.Time) error {
	beginSyncOfAll()
	if workDir == "" {
		return SyncAll(dir)
	}
	return cmp.Or(flushTree(workDir, began.Add(-clockSlack)), SyncAll(dir))
}

// flushTree flushes everything under top that has changed since the given time. It fails only if data was lost, and skips files
// that are gone or that this user cannot open.
func flushTree(top string, since time.Time) error {
	var flushes errgroup.Group
	flushes.SetLimit(flushesAtOnce)
	// With the separator, a top that is a link is followed.
	_ = filepath.WalkDir(top+string(filepath.Separator), func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || !entry.IsDir() && !entry.Type().IsRegular() {
			return nil
		}
		if info, err := entry.Info(); err == nil && !lastChange(info).Before(since) {
			flushes.Go(func() error {
				if err := flush(path); IsLoss(err) {
					return err
				}
				return nil
			})
		}
		return nil
	})
	return flushes.Wait()
}
