// Package sandbox makes the directory that a plan's steps run in. It only reads
// the source, and the result shares no git state with it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/otiai10/copy"
)

// Maker fills new sandboxes.
type Maker struct {
	// Env is the environment in which git runs.
	Env []string
	// Omit lists directories to leave out of a copy, such as the one it is written to.
	Omit []string
}

// Clone clones a git URL, with its submodules, into dir.
func (m Maker) Clone(ctx context.Context, url, dir string) error {
	return m.git(ctx, "clone", "--quiet", "--no-hardlinks", "--recurse-submodules", "--", url, dir)
}

// Copy copies source to dir as it stands, but for sockets, pipes and devices.
func (m Maker) Copy(ctx context.Context, source, dir string) error {
	resolved, err := filepath.EvalSymlinks(source)
	if info, _ := os.Stat(resolved); err != nil || info == nil || !info.IsDir() {
		return fmt.Errorf("the source %s is not a directory on this terminal; create it, or correct `source` and run the plan again", source)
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
		Skip: func(info fs.FileInfo, _, _ string) (bool, error) {
			special := info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
			return special || slices.ContainsFunc(omitted, func(o fs.FileInfo) bool { return os.SameFile(o, info) }), ctx.Err()
		},
	})
}

func (m Maker) git(ctx context.Context, args ...string) error {
	// env finds git on the run's PATH; exec would search the runner's.
	cmd := exec.CommandContext(ctx, "/usr/bin/env", append([]string{"git"}, args...)...)
	cmd.Env, cmd.Dir = append(slices.Clone(m.Env), "GIT_TERMINAL_PROMPT=0"), "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if output, err := cmd.CombinedOutput(); err != nil {
		const shown = 2000
		return fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(string(output[max(0, len(output)-shown):])))
	}
	return nil
}

// Remove deletes a tree, read-only directories included.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o700)
		}
		return err
	})
	return errors.Join(err, os.RemoveAll(dir))
}
