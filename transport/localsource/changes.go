package localsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

const changesDir = "changes"

// Changes brings a plan's changes from its terminal to a Directory, through a checkpoint store of its own. That store outlasts
// the command only if an apply was interrupted, and may have changed a part of the directory.
type Changes struct {
	Directory
	dir       string
	workspace checkpoint.Workspace
	lock      lock
	// Unfinished keeps the store for the command that finishes an apply.
	Unfinished bool
}

// Open returns the Changes of a plan, to apply them. It waits while another command has them open.
func (d Directory) Open(ctx context.Context, plan string) (*Changes, error) {
	dir := filepath.Join(d.Home, changesDir, filepath.Base(plan))
	held, err := d.awaitLock(ctx, dir, "another command is applying plan "+plan+", or asking whether to")
	if err != nil {
		return nil, err
	}
	return d.open(dir, held)
}

// OpenToCompare returns Changes that are never applied. It neither waits for another command, nor holds one up.
func (d Directory) OpenToCompare() (*Changes, error) {
	dir, held, err := lockAny(filepath.Join(d.Home, changesDir, "for-a-diff"))
	if err != nil {
		return nil, err
	}
	_ = disk.RemoveAll(dir) // What a killed command left is only of no use.
	return d.open(dir, held)
}

func (d Directory) open(dir string, held lock) (*Changes, error) {
	source, err := d.resolve()
	if err != nil {
		held.release()
		return nil, fmt.Errorf("%w; run this on the machine that has it or, unless an apply has begun, name another directory with --to", err)
	}
	c := &Changes{Directory: d, dir: dir, lock: held, workspace: checkpoint.Workspace{Store: checkpoint.NewStore(dir), Dir: source, Owner: "source"}}
	return c, disk.MakeDir(c.workspace.Scratch())
}

// Close removes the store, unless an apply is unfinished.
func (c *Changes) Close() {
	if !c.Unfinished {
		_ = disk.RemoveAll(c.dir) // The next command that opens it tries again.
	}
	c.lock.release()
}

// writing lets one command at a time write to any source, since two sources may overlap. A write waits for no person and no link.
func (c *Changes) writing(ctx context.Context, write func() error) error {
	held, err := c.awaitLock(ctx, filepath.Join(c.Home, changesDir, "to-a-source"), "another apply is writing its files")
	if err != nil {
		return err
	}
	defer held.release()
	return write()
}

// fetchListings gets the directories of some trees from the terminal, without their files.
func (c *Changes) fetchListings(ctx context.Context, trees ...string) error {
	return c.copy(ctx, trees, true)
}

// fetchTrees gets whatever the store lacks of some trees.
func (c *Changes) fetchTrees(ctx context.Context, trees ...string) error {
	return c.copy(ctx, trees, false)
}

func (c *Changes) copy(ctx context.Context, trees []string, onlyListings bool) error {
	return checkpoint.Copier{
		Lacks:  func(context.Context) (checkpoint.Wanted, error) { return c.workspace.Lacks(trees, onlyListings) },
		Take:   func(_ context.Context, objects []byte) error { return c.workspace.Take(objects) },
		Supply: c.Terminal.Supply,
	}.Copy(ctx)
}

// Staging says how an exported TreeChange is compared with the directory.
type Staging struct {
	IncludeIgnored bool
	// Begun says that the change is that of an interrupted apply, which is finished as it was staged.
	Begun bool
	// OnlyHashes says that the terminal has not kept the files as they were, without which no text can be merged.
	OnlyHashes bool
}

// StageExported compares an exported TreeChange with the directory. It fetches directory listings, and only the files that it has
// to merge.
func (c *Changes) StageExported(ctx context.Context, exported record.TreeChange, how Staging) (record.Delivered, record.Comparison, error) {
	if exported == (record.TreeChange{}) {
		return record.Delivered{}, record.Comparison{}, nil
	}
	if err := c.fetchListings(ctx, exported.From, exported.To); err != nil {
		return record.Delivered{}, record.Comparison{}, err
	}
	// The terminal has left out the environments that nobody asked for.
	delivery := checkpoint.Delivery{Source: c.workspace.Dir, Environments: &checkpoint.Environments{Wanted: true}, Exact: how.Begun}
	if !how.IncludeIgnored && !how.Begun {
		ignores := git.Ignores{Git: git.Git{Env: c.gitEnv()}, Source: delivery.Source, Scratch: filepath.Join(c.dir, "git")}
		delivery.Ignored = func(changes []record.Change) ([]record.Path, error) { return ignores.Among(ctx, changes) }
	}
	staged, compared, err := c.workspace.StageExported(ctx, exported, delivery)
	if err != nil || how.Begun || how.OnlyHashes {
		return staged, compared, err
	}
	needed, err := c.workspace.ToMerge(staged.TreeChange, compared.Conflicts)
	if err != nil || needed == (record.TreeChange{}) {
		return staged, compared, err
	}
	if err := c.fetchTrees(ctx, needed.From, needed.To); err != nil {
		return staged, compared, err
	}
	return c.workspace.StageExported(ctx, exported, delivery)
}

// MissingBumps returns the plan's submodule changes that the directory lacks.
func (c *Changes) MissingBumps(ctx context.Context, bumps []record.Bump) ([]record.Bump, error) {
	return git.Git{Env: c.gitEnv()}.MissingBumps(ctx, c.workspace.Dir, bumps)
}

// Fetch gets the files that a staged TreeChange writes.
func (c *Changes) Fetch(ctx context.Context, change record.TreeChange) error {
	if change == (record.TreeChange{}) {
		return nil
	}
	return c.fetchTrees(ctx, change.To)
}

// Patch writes a staged TreeChange as a unified diff.
func (c *Changes) Patch(ctx context.Context, change record.TreeChange, to io.Writer) error {
	if err := c.Fetch(ctx, change); err != nil || change == (record.TreeChange{}) {
		return err
	}
	_ = c.fetchTrees(ctx, change.From) // This is for conflicting paths. With `checkpoint: false`, their content was never stored.
	return c.workspace.Store.Patch(change, to)
}

// UploadReplaced sends the terminal the content that a staged TreeChange replaces, so that it can become one of the plan's checkpoints.
func (c *Changes) UploadReplaced(ctx context.Context, change record.TreeChange) error {
	if change == (record.TreeChange{}) {
		return nil
	}
	return checkpoint.Copier{
		Lacks: func(ctx context.Context) (checkpoint.Wanted, error) {
			return c.Terminal.Lacks(ctx, []string{change.From, change.To})
		},
		Supply: func(_ context.Context, list []byte) ([]byte, error) { return c.workspace.Store.Supply(list) },
		Take:   c.Terminal.Take,
	}.Copy(ctx)
}

// Apply makes all of a staged TreeChange, or undoes all of it and returns the reason as undone. If err is set, the change may
// be partly made. try must be the same in each attempt at one apply, and resumed says that this attempt is not the first.
func (c *Changes) Apply(ctx context.Context, change record.TreeChange, try uint64, resumed bool) (undone, err error) {
	if err := c.fetchTrees(ctx, change.From, change.To); err != nil { // This fetches only if the store was lost.
		return nil, err
	}
	err = c.writing(ctx, func() error { return c.workspace.Apply(ctx, c.workspace.Dir, change, try) })
	back, ok := errors.AsType[checkpoint.Undone](err)
	switch {
	case !ok:
		return nil, err
	case back.Unbegun && resumed:
		return nil, back.Cause // The journal of what an earlier attempt wrote may have been lost.
	}
	return back.Cause, nil
}

// TakeBack undoes the changes of an interrupted Apply, and returns as undone the reason why nothing is applied. If this machine
// has no journal, TakeBack cannot tell which changes the apply made. It then removes only the temporary files, and fails unless
// every path is still unchanged.
func (c *Changes) TakeBack(ctx context.Context, change record.TreeChange, try uint64) (undone, err error) {
	if err := c.fetchTrees(ctx, change.From, change.To); err != nil { // This fetches only if the store was lost.
		return nil, err
	}
	err = c.writing(ctx, func() error {
		return c.workspace.TakeBack(ctx, c.workspace.Dir, change, try, errors.New("the plan was cancelled"))
	})
	back, ok := errors.AsType[checkpoint.Undone](err)
	if !ok {
		return nil, err
	}
	if !back.Unbegun {
		return back.Cause, nil
	}
	if err := c.workspace.RemoveTemporaries(ctx, c.workspace.Dir, change); err != nil {
		return nil, err
	}
	// If every path is still as it was, the apply never came to its first write.
	if left, _, err := c.workspace.StageExported(ctx, change, checkpoint.Delivery{Source: c.workspace.Dir, Exact: true}); err != nil || left.TreeChange == change {
		return back.Cause, err
	}
	return nil, errors.New("this machine has no record of what it wrote, so only its temporary files were removed")
}
