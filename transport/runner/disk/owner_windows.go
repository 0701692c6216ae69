package disk

import (
	"io/fs"
	"os"
	"time"
)

// Owner reports this user as the owner of every file, since Windows terminals run no containers.
func Owner(info fs.FileInfo) (user int, changed time.Time) { return os.Geteuid(), info.ModTime() }

// Inode returns a value that matches nothing that a container prints.
func Inode(fs.FileInfo) string { return "none" }
