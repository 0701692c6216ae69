// Package localsource handles a plan's source directory on the machine where the command line runs. It uploads the directory to
// the plan's terminal, and applies the plan's changes to it. It makes the same checks as a terminal does.
package localsource

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/sandbox"
)

// Terminal is a client's access to a plan's terminal.
type Terminal interface {
	Lacks(ctx context.Context, trees []string) (checkpoint.Wanted, error)
	Take(ctx context.Context, objects []byte) error
	Supply(ctx context.Context, list []byte) ([]byte, error)
}

// Directory is a plan's source on this machine.
type Directory struct {
	Path string
	// Home is where this machine keeps agentsctl's data, which is never sent.
	Home string
	// Credentials are the controller's files that are never sent either.
	Credentials []string
	Env         []string
	Terminal    Terminal
	// Waiting is told what a command has to wait for.
	Waiting func(what string)
}

// Sent is the progress of an upload.
type Sent struct {
	record.Content
	// Times is the tree of its files' times.
	Times   string
	Omitted []record.Omission
	// Present counts the bytes of files that the terminal has, and Transferred those that were sent to it.
	Present, Transferred int64
}

const (
	cachesDir = "uploads"
	// cacheLifetime is how long a directory's stat cache is kept after its last upload.
	cacheLifetime = 30 * 24 * time.Hour
	// maxScans is how often an upload begins before it gives up on a directory that keeps changing.
	maxScans = 3
)

// gitEnv returns Env without the variables that, within a git hook, would point git at that hook's repository and index.
func (d Directory) gitEnv() []string {
	return slices.DeleteFunc(slices.Clone(d.Env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}, name)
	})
}

func (d Directory) resolve() (string, error) {
	dir, err := disk.Resolve(d.Path)
	if info, _ := os.Stat(dir); err != nil || info == nil || !info.IsDir() {
		return "", fault.New(fault.Failed, "the source %s is not a directory on this machine", d.Path)
	}
	return dir, nil
}

// Upload sends the parts of the directory that the terminal lacks, apart from the files that git ignores.
func (d Directory) Upload(ctx context.Context, rules record.Copy, progress func(Sent)) (sent Sent, err error) {
	dir, err := d.resolve()
	if err != nil {
		return sent, fmt.Errorf("%w; create it, or correct `source`", err)
	}
	sum := sha256.Sum256([]byte(dir))
	w := checkpoint.Workspace{Store: checkpoint.NewStore(filepath.Join(d.Home, cachesDir)), Dir: dir, Owner: fmt.Sprintf("%x", sum[:12])}
	// Another upload of the directory may be waiting for its terminal. This one then has a cache of its own.
	scratch, held, err := lockAny(w.Scratch())
	if err != nil {
		return sent, err
	}
	defer held.release()
	w.Owner = filepath.Base(scratch)
	if err := disk.MakeDir(scratch); err != nil {
		return sent, err
	}
	defer forgetOldCaches(filepath.Dir(w.Scratch()))
	for range maxScans {
		if err = d.upload(ctx, w, rules, &sent, progress); !errors.Is(err, checkpoint.ErrChanged) {
			return sent, err
		}
	}
	return sent, fmt.Errorf("%w; stop whatever writes to it, and start the plan again", err)
}

func forgetOldCaches(dir string) {
	caches, _ := os.ReadDir(dir)
	for _, cache := range caches {
		if info, err := cache.Info(); err == nil && time.Since(info.ModTime()) > cacheLifetime {
			_ = disk.RemoveAll(filepath.Join(dir, cache.Name())) // It only takes space.
		}
	}
}

func (d Directory) upload(ctx context.Context, w checkpoint.Workspace, rules record.Copy, sent *Sent, progress func(Sent)) error {
	private := []string{d.Home}
	for _, file := range d.Credentials {
		private = append(private, disk.ExpandHome(file))
	}
	maker := sandbox.Maker{Env: d.gitEnv(), Omit: private, Rules: rules, ForAnotherMachine: true}
	selection, err := maker.Select(ctx, w.Dir)
	if err != nil {
		return err
	}
	w.Skip, sent.Omitted = selection.Paths(), selection.Omitted
	w.Note, err = maker.OriginOf(ctx, w.Dir, selection).Encode()
	if err != nil {
		return err
	}
	w.IsSource = true
	w.Policy.Exclude = []string{"**/.git/worktrees/"} // Linked worktrees stay on this machine.
	for _, path := range private {
		resolved, _ := disk.Resolve(path)
		if within, err := filepath.Rel(w.Dir, resolved); err == nil && filepath.IsLocal(within) {
			w.Policy.Exclude = append(w.Policy.Exclude, "/"+checkpoint.Literal(within))
		}
	}
	found, err := w.Scan(ctx)
	if err != nil {
		return err
	}
	// A linked worktree, or a repository that borrows objects from another, must first be copied into a self-contained directory.
	// So must a source with a link to rewrite.
	if !selection.OnlyOmits(w.Dir) || slices.ContainsFunc(found.Named(".git"), func(git string) bool { return !sandbox.StandsAlone(w.Dir, git) }) {
		source := w.Dir
		w.Dir = filepath.Join(w.Scratch(), "copy")
		w.Policy.Exclude = nil
		w.Skip = nil
		w.IsSource = false
		defer disk.RemoveAll(w.Dir) //nolint:errcheck // The next upload removes it too.
		if err := disk.RemoveAll(w.Dir); err != nil {
			return err
		}
		if selection, err = maker.Copy(ctx, source, w.Dir); err != nil {
			return err
		}
		sent.Omitted = selection.Omitted
		if found, err = w.Scan(ctx); err != nil {
			return err
		}
	}
	sent.Content, sent.Times = found.Content, found.Times
	return checkpoint.Copier{
		Lacks: func(ctx context.Context) (checkpoint.Wanted, error) {
			return d.Terminal.Lacks(ctx, []string{found.Tree, found.Times})
		},
		Supply: found.Supply, Take: d.Terminal.Take,
		Progress: func(present, transferred int64) {
			sent.Present, sent.Transferred = min(present, found.Bytes), transferred
			progress(*sent)
		},
	}.Copy(ctx)
}
