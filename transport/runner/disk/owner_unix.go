//go:build unix

package disk

import (
	"fmt"
	"io/fs"
	"syscall"
	"time"
)

// Owner returns the user that a file belongs to, and when anything about it last changed.
func Owner(info fs.FileInfo) (user int, changed time.Time) {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), changeTime(stat)
}

// Inode returns a file's device and inode, as `stat -c %d:%i` prints them.
func Inode(info fs.FileInfo) string {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}
