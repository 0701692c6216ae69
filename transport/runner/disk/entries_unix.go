//go:build unix

package disk

import (
	"io/fs"
	"os"
	"path/filepath"
)

// CanName reports whether programs can use a file of that name. On Unix they can use any name.
func CanName(string) bool { return true }

// TypeOf returns the type bits of a mode.
func TypeOf(info fs.FileInfo) fs.FileMode { return info.Mode().Type() }

// Resolve returns a path with no link in it.
func Resolve(path string) (string, error) { return filepath.EvalSymlinks(path) }

// LinkTarget returns what MakeLink needs, given what Readlink and Lstat said.
func LinkTarget(written string, _ fs.FileInfo) string { return written }

// MakeLink creates a link to a LinkTarget.
func MakeLink(dir *os.Root, name, target string) error { return dir.Symlink(target, name) }
