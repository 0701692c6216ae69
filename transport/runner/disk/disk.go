// Package disk holds the file operations whose order matters after a crash, and those
// that differ between systems.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ErrLocked is returned by Flock with NoWait when the lock is held.
var ErrLocked = errors.New("the file is locked")

// ReadFile is os.ReadFile by way of OpenFile.
func ReadFile(path string) ([]byte, error) {
	file, err := OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Replace writes path atomically and durably. The caller keeps other writers away.
func Replace(path string, data []byte) error {
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return Publish(file.Name(), path)
}

// Publish durably renames something that is already synced.
func Publish(from, to string) error {
	if err := RetryWhileOpen(func() error { return os.Rename(from, to) }); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}

// MakeDir durably creates a private directory and any parents that it lacks.
func MakeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) || path == filepath.Dir(path) { // A drive may be missing.
		return err
	}
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return Sync(filepath.Dir(path))
}

// RemoveAll deletes a tree, read-only directories included.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o700)
		}
		return err
	})
	return errors.Join(err, RetryWhileOpen(func() error { return os.RemoveAll(dir) }))
}

// Lock waits for an exclusive lock on path, which it creates. Closing the file, or
// the end of the process, releases it.
func Lock(path string) (*os.File, error) {
	file, err := OpenFile(path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err := Flock(file, Exclusive); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Within reports whether a path is dir or lies beneath it, by their names alone. rest leads from dir to it.
func Within(path, dir string) (rest string, found bool) {
	rest, err := filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

// ExpandHome resolves a leading ~ as this machine's shell would.
func ExpandHome(path string) string {
	if path != "~" && !strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path
	}
	home, _ := os.UserHomeDir() // A path that then leads nowhere is reported where it is used.
	return filepath.Join(home, path[1:])
}
