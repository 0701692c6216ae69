// Package original is a plan's source on the machine of the command line: it is sent to the
// plan's terminal, and the plan's changes come back to it. The checks are those that a terminal makes.
package original

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/sandbox"
)

// Terminal is a plan's, as a client reaches it.
type Terminal interface {
	Lacks(ctx context.Context, trees []string) (checkpoint.Wanted, error)
	Take(ctx context.Context, parcel []byte) error
	Supply(ctx context.Context, list []byte) ([]byte, error)
}

// Directory is a source.
type Directory struct {
	Path string
	// Home is where this machine keeps agentsctl's data, which is never sent.
	Home     string
	Env      []string
	Terminal Terminal
}

// Sent is an upload, so far.
type Sent struct {
	record.Content
	// Present counts the bytes of files that the terminal has, and Carried those that were sent to it.
	Present, Carried int64
}

const (
	cachesDir = "uploads"
	// cacheLife is how long the stat cache of a directory outlasts its last upload.
	cacheLife = 30 * 24 * time.Hour
	scans     = 3
)

func (d Directory) resolve() (string, error) {
	dir, err := disk.Resolve(d.Path)
	if info, _ := os.Stat(dir); err != nil || info == nil || !info.IsDir() {
		return "", fault.New(fault.Failed, "the source %s is not a directory on this machine", d.Path)
	}
	return dir, nil
}

// Upload sends what the terminal lacks of the directory as it stands.
func (d Directory) Upload(ctx context.Context, progress func(Sent)) (sent Sent, err error) {
	dir, err := d.resolve()
	if err != nil {
		return sent, fmt.Errorf("%w; create it, or correct `source`", err)
	}
	sum := sha256.Sum256([]byte(dir))
	w := checkpoint.Workspace{Store: checkpoint.NewStore(filepath.Join(d.Home, cachesDir)), Dir: dir, Owner: fmt.Sprintf("%x", sum[:12])}
	lock, err := lock(w)
	if err != nil {
		return sent, err
	}
	defer lock.Close()
	defer forgetOldCaches(filepath.Dir(w.Scratch()))
	for range scans {
		if err = d.upload(ctx, w, &sent, progress); !errors.Is(err, checkpoint.ErrChanged) {
			return sent, err
		}
	}
	return sent, fmt.Errorf("%w; stop whatever writes to it, and start the plan again", err)
}

func lock(w checkpoint.Workspace) (*os.File, error) {
	if err := disk.MakeDir(w.Scratch()); err != nil {
		return nil, err
	}
	return disk.Lock(filepath.Join(w.Scratch(), "lock"))
}

func forgetOldCaches(dir string) {
	caches, _ := os.ReadDir(dir)
	for _, cache := range caches {
		if info, err := cache.Info(); err == nil && time.Since(info.ModTime()) > cacheLife {
			_ = disk.RemoveAll(filepath.Join(dir, cache.Name())) // It only takes space.
		}
	}
}

func (d Directory) upload(ctx context.Context, w checkpoint.Workspace, sent *Sent, progress func(Sent)) error {
	w.Policy.Exclude = []string{"**/.git/worktrees/"} // Those stay here.
	home, _ := disk.Resolve(d.Home)
	if within, err := filepath.Rel(w.Dir, home); err == nil && filepath.IsLocal(within) {
		w.Policy.Exclude = append(w.Policy.Exclude, "/"+checkpoint.Literal(within))
	}
	found, err := w.Scan(ctx)
	if err != nil {
		return err
	}
	// A linked worktree, or a repository that borrows from another, has to be made whole first.
	if slices.ContainsFunc(found.Named(".git"), func(git string) bool { return !sandbox.StandsAlone(w.Dir, git) }) {
		source := w.Dir
		w.Dir, w.Policy.Exclude = filepath.Join(w.Scratch(), "copy"), nil
		defer disk.RemoveAll(w.Dir) //nolint:errcheck // The next upload removes it too.
		if err := disk.RemoveAll(w.Dir); err != nil {
			return err
		}
		if err := (sandbox.Maker{Env: d.Env, Omit: []string{d.Home}}).Copy(ctx, source, w.Dir); err != nil {
			return err
		}
		if found, err = w.Scan(ctx); err != nil {
			return err
		}
	}
	sent.Content = found.Content
	return checkpoint.Ferry{
		Lacks: func(ctx context.Context) (checkpoint.Wanted, error) {
			return d.Terminal.Lacks(ctx, []string{found.Tree})
		},
		Supply: found.Supply, Take: d.Terminal.Take,
		Progress: func(present, carried int64) {
			sent.Present, sent.Carried = min(present, found.Bytes), carried
			progress(*sent)
		},
	}.Carry(ctx)
}
