// Package sandbox makes the directory that a plan's steps run in. It only reads
// the source, and the result shares no git state with it.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/otiai10/copy"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// Maker fills new sandboxes.
type Maker struct {
	// Env is the environment in which git runs.
	Env []string
	// Omit lists directories to leave out of a copy, such as the one it is written to.
	Omit []string
}

// Clone clones a git URL, with its submodules, into dir. An empty branch is the remote's default.
func (m Maker) Clone(ctx context.Context, url, branch, dir string) error {
	args := []string{"clone", "--quiet", "--no-hardlinks", "--dissociate", "--recurse-submodules"}
	if branch != "" {
		args = append(args, "--branch="+branch)
	}
	// A sync writes the clone's refs as files.
	m.Env = append(slices.Clone(m.Env), "GIT_DEFAULT_REF_FORMAT=files")
	return m.git(ctx, append(args, "--", url, dir)...)
}

// StartOf returns what to clone for work on a branch that starts from another: the branch
// itself, once the remote has it. With no other, it leaves the choice to the remote.
func (m Maker) StartOf(ctx context.Context, url, branch, from string) (string, error) {
	if from == "" {
		return "", nil
	}
	listed, err := git.Git{Env: m.Env}.Run(ctx, "ls-remote", "--heads", "--", url, "refs/heads/"+branch, "refs/heads/"+from)
	if err != nil {
		return "", err
	}
	for _, name := range []string{branch, from} {
		if slices.Contains(strings.Fields(listed), "refs/heads/"+name) {
			return name, nil
		}
	}
	return "", fmt.Errorf("the repository has no branch %q to start from; push that branch, or name one that it has", from)
}

// SwitchTo puts a repository on a branch: its own, a remote's of that name, or else a new one.
// It leaves alone a directory that is not the top of a repository.
func (m Maker) SwitchTo(ctx context.Context, dir, branch string) error {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	repository := git.Git{Env: m.Env, Dir: dir, Flags: []string{"-c", "core.hooksPath=" + os.DevNull}}
	known, err := repository.Run(ctx, "for-each-ref", "refs/heads/"+branch, "refs/remotes/origin/"+branch)
	if err != nil {
		return err
	}
	args := []string{"switch", "--quiet", "--guess", branch}
	if known == "" {
		args[2] = "--create"
	}
	_, err = repository.Run(ctx, args...)
	return err
}

// Copy copies source to dir as it stands, but for sockets, pipes and devices.
func (m Maker) Copy(ctx context.Context, source, dir string) error {
	resolved, err := disk.Resolve(source)
	if info, _ := os.Stat(resolved); err != nil || info == nil || !info.IsDir() {
		return fmt.Errorf("the source %s is not a directory on this terminal; create it, or correct `source` and start again", source)
	}
	if slices.ContainsFunc(m.Omit, func(own string) bool { return resolve("/", own) == resolved }) {
		return fmt.Errorf("the source %s is where agentsctl keeps its own data; give the terminal another `root`", source)
	}
	if err := m.copyTree(ctx, resolved, dir); err != nil {
		return fmt.Errorf("copying the source: %w", err)
	}
	return m.detachRepositories(ctx, resolved, dir)
}

func (m Maker) copyTree(ctx context.Context, from, to string, omit ...string) error {
	var omitted []fs.FileInfo
	for _, path := range slices.Concat(m.Omit, omit) {
		if info, err := os.Stat(path); err == nil {
			omitted = append(omitted, info)
		}
	}
	return copy.Copy(from, to, copy.Options{
		PreserveTimes: true, // Build tools go by them.
		NumOfWorkers:  int64(runtime.GOMAXPROCS(0)),
		Skip: func(info fs.FileInfo, from, to string) (bool, error) {
			kind := disk.TypeOf(info)
			if kind == fs.ModeSymlink && runtime.GOOS == "windows" { // The library knows one of the three kinds of link there.
				return true, cmp.Or(ctx.Err(), copyLink(from, to, info))
			}
			special := kind&^(fs.ModeDir|fs.ModeSymlink) != 0 || !disk.CanName(info.Name())
			return special || slices.ContainsFunc(omitted, func(o fs.FileInfo) bool { return os.SameFile(o, info) }), ctx.Err()
		},
	})
}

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
