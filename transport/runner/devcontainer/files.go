package devcontainer

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Files is a folder, on disk or in a checkpoint. Paths are relative to it, have slashes, and lead through no link.
type Files interface {
	// Lstat returns the type and permission bits of what is at a path, and the target of a link.
	Lstat(at string) (mode fs.FileMode, target string, err error)
	Read(at string) ([]byte, error)
	Names(dir string) ([]string, error)
}

// largestFile keeps a file that a step has made from filling the memory.
const largestFile = 64 << 20

// Folder is the Files of a directory.
type Folder string

func (f Folder) path(at string) string { return filepath.Join(string(f), filepath.FromSlash(at)) }

// Lstat implements Files.
func (f Folder) Lstat(at string) (mode fs.FileMode, target string, err error) {
	info, err := os.Lstat(f.path(at))
	if err != nil {
		return 0, "", err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err = os.Readlink(f.path(at))
	}
	return info.Mode(), target, err
}

// Read implements Files.
func (f Folder) Read(at string) ([]byte, error) {
	if info, err := os.Lstat(f.path(at)); err == nil && info.Size() > largestFile {
		return nil, fmt.Errorf("%s has more than %d MiB", at, largestFile>>20)
	}
	return os.ReadFile(f.path(at))
}

// Names implements Files.
func (f Folder) Names(dir string) (names []string, err error) {
	entries, err := os.ReadDir(f.path(dir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
