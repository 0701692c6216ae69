package localsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

const changesDir = "changes"

// Changes holds a plan's changes while they are brought to a Directory. They have a store of their own. The store is kept after a
// command only while the directory may be partly changed.
type Changes struct {
	Directory
	dir       string
	workspace checkpoint.Workspace
	lock      *os.File
	// Unfinished keeps the store for the command that finishes an apply.
	Unfinished bool
}

// Open waits for any other command that has the plan's changes open.
func (d Directory) Open(plan string) (*Changes, error) {
	source, err := d.resolve()
	if err != nil {
		return nil, fmt.Errorf("%w; run this on the machine that has it or, unless an apply has begun, name another directory with --to", err)
	}
	c := &Changes{Directory: d, dir: filepath.Join(d.Home, changesDir, filepath.Base(plan))}
	c.workspace = checkpoint.Workspace{Store: checkpoint.NewStore(c.dir), Dir: source, Owner: "source"}
	if err := disk.MakeDir(filepath.Dir(c.dir)); err != nil {
		return nil, err
	}
	c.lock, err = disk.Lock(filepath.Join(d.Home, changesDir, "lock"))
	if err != nil {
		return nil, err
	}
	return c, disk.MakeDir(c.workspace.Scratch())
}

// Close removes the store, unless an apply is unfinished.
func (c *Changes) Close() {
	if !c.Unfinished {
		_ = disk.RemoveAll(c.dir) // The next command that opens it tries again.
	}
	_ = c.lock.Close()
}

func (c *Changes) fetch(ctx context.Context, listings bool, trees ...string) error {
	return checkpoint.Copier{
		Lacks:  func(context.Context) (checkpoint.Wanted, error) { return c.workspace.Lacks(trees, listings) },
		Take:   func(_ context.Context, objects []byte) error { return c.workspace.Take(objects) },
		Supply: c.Terminal.Supply,
	}.Copy(ctx)
}

// StageExported compares an exported TreeChange with the directory. It fetches only directory listings, not files.
func (c *Changes) StageExported(ctx context.Context, exported record.TreeChange, includeIgnored bool) (record.Delivered, record.Comparison, error) {
	if exported == (record.TreeChange{}) {
		return record.Delivered{}, record.Comparison{}, nil
	}
	if err := c.fetch(ctx, true, exported.From, exported.To); err != nil {
		return record.Delivered{}, record.Comparison{}, err
	}
	// The terminal has left out the environments that nobody asked for.
	delivery := checkpoint.Delivery{Source: c.workspace.Dir, Environments: &checkpoint.Environments{Wanted: true}}
	if !includeIgnored {
		ignores := git.Ignores{Git: git.Git{Env: c.gitEnv()}, Source: delivery.Source, Scratch: filepath.Join(c.dir, "git")}
		delivery.Ignored = func(changes []record.Change) ([]record.Path, error) { return ignores.Among(ctx, changes) }
	}
	return c.workspace.StageExported(ctx, exported, delivery)
}

// MissingBumps returns the plan's submodule changes that the directory lacks.
func (c *Changes) MissingBumps(ctx context.Context, bumps []record.Bump) ([]record.Bump, error) {
	return git.Git{Env: c.gitEnv()}.MissingBumps(ctx, c.workspace.Dir, bumps)
}

// Fetch gets the files that a staged TreeChange writes.
func (c *Changes) Fetch(ctx context.Context, move record.TreeChange) error {
	if move == (record.TreeChange{}) {
		return nil
	}
	return c.fetch(ctx, false, move.To)
}

// Patch writes a staged TreeChange as a unified diff.
func (c *Changes) Patch(ctx context.Context, move record.TreeChange, to io.Writer) error {
	if err := c.Fetch(ctx, move); err != nil || move == (record.TreeChange{}) {
		return err
	}
	_ = c.fetch(ctx, false, move.From) // This is for conflicting paths. With `checkpoint: false`, their content was never stored.
	return c.workspace.Store.Patch(move, to)
}

// UploadReplaced sends the terminal the content that a staged TreeChange replaces, so that it can become one of the plan's checkpoints.
func (c *Changes) UploadReplaced(ctx context.Context, move record.TreeChange) error {
	if move == (record.TreeChange{}) {
		return nil
	}
	return checkpoint.Copier{
		Lacks: func(ctx context.Context) (checkpoint.Wanted, error) {
			return c.Terminal.Lacks(ctx, []string{move.From, move.To})
		},
		Supply: func(_ context.Context, list []byte) ([]byte, error) { return c.workspace.Store.Supply(list) },
		Take:   c.Terminal.Take,
	}.Copy(ctx)
}

// Apply makes all of a deposited TreeChange, or undoes all of it and returns the reason as undone. If err is set, the change may
// be partly made. try must be the same in each attempt at one apply.
func (c *Changes) Apply(ctx context.Context, move record.TreeChange, try uint64, resumed bool) (undone, err error) {
	if err := c.fetch(ctx, false, move.From, move.To); err != nil { // This fetches only if the store was lost.
		return nil, err
	}
	err = c.workspace.Apply(ctx, c.workspace.Dir, move, try)
	if back, is := errors.AsType[checkpoint.Undone](err); is && back.Unbegun && resumed {
		return nil, back.Cause // The journal of what an earlier attempt wrote may have been lost.
	} else if is {
		return back.Cause, nil
	}
	return nil, err
}

// TakeBack undoes the changes of an interrupted Apply, and returns as undone the reason why nothing is applied. If this machine
// has no journal, TakeBack cannot tell which changes the apply made. It then removes only the temporary files, and fails unless
// every path is still unchanged.
func (c *Changes) TakeBack(ctx context.Context, move record.TreeChange, try uint64) (undone, err error) {
	if err := c.fetch(ctx, false, move.From, move.To); err != nil { // This fetches only if the store was lost.
		return nil, err
	}
	err = c.workspace.TakeBack(ctx, c.workspace.Dir, move, try, errors.New("the plan was cancelled"))
	back, is := errors.AsType[checkpoint.Undone](err)
	if !is {
		return nil, err
	}
	if !back.Unbegun {
		return back.Cause, nil
	}
	if err := c.workspace.RemoveTemporaries(ctx, c.workspace.Dir, move); err != nil {
		return nil, err
	}
	// If every path is still as it was, the apply never came to its first write.
	if left, _, err := c.workspace.StageExported(ctx, move, checkpoint.Delivery{Source: c.workspace.Dir}); err != nil || left.TreeChange == move {
		return back.Cause, err
	}
	return nil, errors.New("this machine has no record of what it wrote, so only its temporary files were removed")
}
