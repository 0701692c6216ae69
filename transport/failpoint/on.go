//go:build failpoints

package failpoint

import (
	"os"
	"path/filepath"
	"time"
)

// Reach looks in $AGENTSCTL_FAILPOINTS. While NAME.panic exists, it panics, and
// NAME.panic-once makes it do so one time. If NAME.pause exists, it renames that
// to NAME.paused and waits until the test has removed it.
func Reach(name string) {
	dir := os.Getenv("AGENTSCTL_FAILPOINTS")
	if dir == "" {
		return
	}
	point := filepath.Join(dir, name)
	if exists(point+".panic") || os.Remove(point+".panic-once") == nil {
		panic("failpoint " + name)
	}
	if os.Rename(point+".pause", point+".paused") != nil {
		return
	}
	for exists(point + ".paused") {
		time.Sleep(2 * time.Millisecond)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
