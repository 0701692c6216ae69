//go:build unix

package git

import (
	"time"

	"golang.org/x/sys/unix"
)

// lastChangedAt compares a file's ctime, which a program that sets times cannot put back.
func lastChangedAt(name string, at time.Time) bool {
	var stat unix.Stat_t
	return unix.Lstat(name, &stat) == nil && time.Unix(stat.Ctim.Unix()).Equal(at)
}
