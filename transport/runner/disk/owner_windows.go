package disk

import (
	"io/fs"
	"os"
	"time"
)

// Owner takes every file for this user's, since no container runs here.
func Owner(info fs.FileInfo) (user int, changed time.Time) { return os.Geteuid(), info.ModTime() }

// Inode matches nothing that a container prints.
func Inode(fs.FileInfo) string { return "none" }
