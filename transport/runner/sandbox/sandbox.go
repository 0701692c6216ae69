// Package sandbox makes the directory that a plan's steps run in. It only reads
// the source, and the result shares no git state with it.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/otiai10/copy"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// Maker fills new sandboxes.
type Maker struct {
	// Env is the environment in which git runs.
	Env []string
	// Omit lists paths to leave out of a copy, such as the directory that it is written to.
	Omit []string
	// Rules are the user's `copy` settings.
	Rules record.Copy
	// ForAnotherMachine says that the copy leaves this machine, and so does not get what git ignores.
	ForAnotherMachine bool
	// Final, if it is set, is the path that a copy will be renamed to.
	Final string
}

// Copy copies source to dir in its current state, except for sockets, pipes, devices and what the Selection omits. No link in the
// copy leads back into the source.
func (m Maker) Copy(ctx context.Context, source, dir string) (Selection, error) {
	resolved, err := disk.Resolve(source)
	if info, _ := os.Stat(resolved); err != nil || info == nil || !info.IsDir() {
		return Selection{}, fmt.Errorf("the source %s is not a directory on this terminal; create it, or correct `source` and start again", source)
	}
	if slices.ContainsFunc(m.Omit, func(own string) bool { return resolve("/", own) == resolved }) {
		return Selection{}, fmt.Errorf("the source %s is where agentsctl keeps its own data; give the terminal another `root`", source)
	}
	selection, err := m.Select(ctx, resolved)
	if err != nil {
		return Selection{}, fmt.Errorf("copying the source: %w", err)
	}
	var omit []string
	for at := range selection.Paths() {
		omit = append(omit, filepath.Join(resolved, at))
	}
	if err := m.copyTree(ctx, resolved, dir, omit...); err != nil {
		return Selection{}, fmt.Errorf("copying the source: %w", err)
	}
	if err := m.detachRepositories(ctx, resolved, dir); err != nil {
		return Selection{}, err
	}
	return selection, m.adapt(ctx, resolved, dir, selection)
}

func (m Maker) copyTree(ctx context.Context, from, to string, omit ...string) error {
	byPath := map[string]bool{}
	for _, path := range omit {
		byPath[path] = true
	}
	var omitted []fs.FileInfo
	for _, path := range m.Omit {
		if info, err := os.Stat(path); err == nil {
			omitted = append(omitted, info)
		}
	}
	return copy.Copy(from, to, copy.Options{
		PreserveTimes: true, // Build tools depend on modification times.
		NumOfWorkers:  int64(runtime.GOMAXPROCS(0)),
		PermissionControl: func(info fs.FileInfo, copied string) (func(*error), error) {
			within, err := filepath.Rel(to, copied)
			if err != nil {
				return nil, err
			}
			return copy.PerservePermission(withMode{info, checkpoint.WithoutACL(filepath.Join(from, within), info.Mode())}, copied)
		},
		Skip: func(info fs.FileInfo, from, to string) (bool, error) {
			if byPath[from] {
				return true, ctx.Err()
			}
			kind := disk.TypeOf(info)
			if kind == fs.ModeSymlink && runtime.GOOS == "windows" { // The library handles only one of Windows' three kinds of link.
				return true, cmp.Or(ctx.Err(), copyLink(from, to, info))
			}
			special := kind&^(fs.ModeDir|fs.ModeSymlink) != 0 || !disk.CanName(info.Name())
			return special || slices.ContainsFunc(omitted, func(o fs.FileInfo) bool { return os.SameFile(o, info) }), ctx.Err()
		},
	})
}

// withMode is a file that is to be copied with another mode.
type withMode struct {
	fs.FileInfo
	mode fs.FileMode
}

func (w withMode) Mode() fs.FileMode { return w.mode }

func copyLink(from, to string, info fs.FileInfo) error {
	written, err := os.Readlink(from)
	if err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, err := dir.Lstat(info.Name()); err == nil {
		if err := dir.Remove(info.Name()); err != nil {
			return err
		}
	}
	return disk.MakeLink(dir, info.Name(), disk.LinkTarget(written, info))
}

func (m Maker) git(ctx context.Context, args ...string) error {
	_, err := git.Git{Env: m.Env}.Run(ctx, args...)
	return err
}
