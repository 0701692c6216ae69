package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

// Delivery says which of a workspace's changes go where.
type Delivery struct {
	// Guard has the baseline tree, from which changes are measured.
	record.Guard
	// Source is the directory to change. Without one, changes are only listed.
	Source string
	// Ignored picks the changes to leave out. It may be nil.
	Ignored func([]record.Change) ([]record.Path, error)
	// Environments decides whether to apply the environments and builds that steps made. If it is nil, they are ordinary changes.
	Environments *Environments
	// Bumps is given the changes to files, and returns the submodule changes that the source lacks. It may be nil.
	Bumps func([]record.Change) ([]record.Bump, error)
	// Exact merges no file. It is for changes that are already staged, which an Apply makes as they are or not at all.
	Exact bool
}

// Preview returns what an apply would do now. If patch is not nil, Preview also writes the diff to it.
func (w Workspace) Preview(ctx context.Context, delivery Delivery, patch io.Writer) (c record.Comparison, err error) {
	err = w.Store.use(func() error {
		m := w.merger(delivery, keepNothing)
		if patch != nil {
			m.unstored = map[hash][]byte{}
		}
		var d *delta
		if d, c, err = w.weigh(ctx, delivery, m); err != nil {
			return err
		}
		return m.write(patch, d)
	})
	return c, err
}

// weigh returns the changes that the source still lacks. m.keep is also given the source's content that they would replace.
func (w Workspace) weigh(ctx context.Context, delivery Delivery, m merger) (d *delta, c record.Comparison, err error) {
	if err := w.resolve(&delivery.Baseline); err != nil {
		return nil, c, err
	}
	baseline, err := w.Store.root(delivery.Baseline)
	if err != nil {
		return nil, c, err
	}
	now, err := w.scan(ctx, nil)
	if err != nil {
		return nil, c, err
	}
	now = new(*now)
	now.mode = baseline.mode // The source's own mode is not the sandbox's to change.
	if d, err = w.Store.compare(topName, baseline, now); err != nil {
		return nil, c, err
	}
	d.relinkNew(w.Dir)
	return delivery.weigh(ctx, d.narrowNew(w.Dir), m)
}

func (delivery Delivery) weigh(ctx context.Context, d *delta, m merger) (_ *delta, c record.Comparison, err error) {
	c.Protected = d.breaches(delivery.Patterns)
	d = d.without("", func(_ string, d *delta) bool { return isGit(d.name) })
	if delivery.Bumps != nil {
		c.Submodules, err = delivery.Bumps(d.changes())
		if err != nil {
			return nil, c, err
		}
	}
	if delivery.Environments != nil {
		c.Ignored = delivery.Environments.leftOut(d, delivery.Source)
		d = d.withoutIgnored(c.Ignored)
	}
	if d != nil && delivery.Ignored != nil {
		ignored, err := delivery.Ignored(d.changes())
		if err != nil {
			return nil, c, err
		}
		c.Ignored = append(c.Ignored, ignored...)
		d = d.withoutIgnored(ignored)
	}
	slices.Sort(c.Ignored)
	if d != nil && delivery.Source != "" {
		err = withSource(delivery.Source, func(root *os.Root) error {
			d.unlinkOld(root)
			return survey{ctx: ctx, keep: m.keep, ofSource: true}.top(root, d)
		})
		if err == nil && !delivery.Exact {
			c.Merged, err = m.merge(ctx, d)
		}
		if err != nil {
			return nil, c, err
		}
		c.Conflicts, d = d.conflicts(), d.pending()
	}
	c.Changes = d.changes()
	return d, c, nil
}

func (d *delta) withoutIgnored(paths []record.Path) *delta {
	ignored := map[string]bool{}
	for _, at := range paths {
		ignored[string(at)] = true
	}
	return d.without("", func(at string, d *delta) bool {
		if ignored[at+"/"] && d.old.kind == d.new.kind {
			d.new.mode = d.old.mode // The directory's contents are checked path by path, since some may be tracked.
		}
		return ignored[at] || ignored[at+"/"] && len(d.children) == 0 && (d.old.kind == d.new.kind || len(d.own(at)) == 1)
	})
}

// pending drops from a surveyed delta what is already done, so that undoing the apply
// cannot take back what a person did.
func (d *delta) pending() *delta {
	if !d.entered {
		if d.due || len(d.conflicts()) > 0 {
			return d
		}
		return nil
	}
	d.children = slices.DeleteFunc(d.children, func(child *delta) bool { return child.pending() == nil })
	if d.new.kind == directory && (d.old.kind != directory || !d.ownsMode() || d.old.mode == d.new.mode) {
		d.new.mode = d.found.mode
	}
	d.old = d.found
	if d.stays && d.new.kind == absent {
		d.new = d.found
	}
	if len(d.children) == 0 && d.new.kind == directory && d.new.mode == d.old.mode {
		return nil
	}
	return d
}

func withSource(source string, use func(*os.Root) error) error {
	root, err := os.OpenRoot(source)
	if err != nil {
		return fmt.Errorf("the source cannot be opened: %w; put it back, and apply again", err)
	}
	defer root.Close()
	return use(root)
}

// Stage stores the old and new content of each path that an apply will touch. It writes nothing to the source, and refuses if
// there is a conflict or a protected path has changed.
func (w Workspace) Stage(ctx context.Context, delivery Delivery) (staged record.Delivered, err error) {
	err = w.storing(func(b *batch) error {
		d, c, err := w.weigh(ctx, delivery, w.merger(delivery, b.put))
		if err == nil {
			err = c.Obstacle()
		}
		staged.Changes, staged.Ignored = len(c.Changes), len(c.Ignored)
		staged.Merged = c.Merged
		if err != nil || d == nil {
			return err
		}
		if delivery.Source == "" {
			return fault.New(fault.Refused, "the plan has no `source` to apply its changes to; they are in %s", w.Dir)
		}
		if err := w.storeWrites(ctx, d, b.put); err != nil {
			return err
		}
		staged.Before, staged.TreeChange, err = b.sides(d)
		return err
	})
	return staged, err
}

// sides adds two trees to the batch: the old and the new versions of just the paths in d.
func (b *batch) sides(d *delta) (before record.Content, change record.TreeChange, err error) {
	var sides [2]record.Content
	for i, pick := range []func(*delta) entry{func(d *delta) entry { return d.old }, func(d *delta) entry { return d.new }} {
		side, err := d.side(pick, b.put)
		if err == nil {
			sides[i], err = b.tree(side)
		}
		if err != nil {
			return before, change, err
		}
	}
	return sides[0], record.TreeChange{From: sides[0].Tree, To: sides[1].Tree}, nil
}

// storeWrites reads from the workspace the files that d is to write, or has merged.
func (w Workspace) storeWrites(ctx context.Context, d *delta, keep objectSink) error {
	beforeMerge := map[string]entry{}
	d.walk("", func(at string, d *delta) bool {
		if d.inSandbox.kind == file {
			beforeMerge[at] = d.inSandbox
		}
		return true
	})
	return withRoot(w.Dir, func(root *os.Root) (err error) {
		d.eachWrite(func(at string, want entry) {
			if err != nil {
				return
			}
			want = cmp.Or(beforeMerge[at], want)
			var found entry
			found, _, err = survey{ctx: ctx, keep: keep}.probe(root, at)
			found.mode &= want.mode | ^uint32(groupBits|otherBits) // An ACL may have narrowed the wanted mode.
			if err == nil && !found.matches(want) {
				err = fmt.Errorf("%s changed in the sandbox while it was being read; apply again", record.Path(at))
			}
		})
		return err
	})
}

// Undone is an error of Apply that leaves the source as it was before.
type Undone struct {
	Cause error
	// Unbegun says that there was no journal, so there was nothing to undo.
	Unbegun bool
}

func (u Undone) Error() string { return u.Cause.Error() }

// Apply makes a staged TreeChange in the source. If it cannot make all of the change, it undoes the part that it made. After an
// interruption, calling Apply again with the same intent either finishes the change or undoes it.
func (w Workspace) Apply(ctx context.Context, source string, change record.TreeChange, intent uint64) error {
	j, err := w.openJournal(intent)
	if err != nil {
		return err
	}
	err = w.rewriteSource(ctx, source, change, func(r *rewrite, d *delta) error {
		err := r.whole(d, j)
		if err != nil && j.begun && ctx.Err() == nil {
			return r.takeBack(d, j, err)
		}
		return err
	})
	if err != nil && !j.begun && ctx.Err() == nil {
		return Undone{Cause: err, Unbegun: true}
	}
	return err
}

// TakeBack undoes whatever part of a TreeChange was made by the Apply with the same intent. Once the source is as it was,
// TakeBack returns an Undone that holds cause.
func (w Workspace) TakeBack(ctx context.Context, source string, change record.TreeChange, intent uint64, cause error) error {
	j, err := w.openJournal(intent)
	if err != nil {
		return err
	}
	if !j.begun {
		return Undone{Cause: cause, Unbegun: true}
	}
	return w.rewriteSource(ctx, source, change, func(r *rewrite, d *delta) error {
		if err := r.look(d); err != nil {
			return err
		}
		return r.takeBack(d, j, cause)
	})
}

// RemoveTemporaries removes the temporary files that an Apply of a TreeChange has left in the source, and changes nothing else.
func (w Workspace) RemoveTemporaries(ctx context.Context, source string, change record.TreeChange) error {
	return w.rewriteSource(ctx, source, change, func(r *rewrite, d *delta) error { return r.tidy(r.root, d) })
}

func (w Workspace) rewriteSource(ctx context.Context, source string, change record.TreeChange, use func(*rewrite, *delta) error) error {
	return withSource(source, func(root *os.Root) error {
		// Another plan may be applying to the same directory. Not every file system has such locks.
		if lock, err := w.Store.applyLock(root); err == nil {
			defer lock.Close()
			_ = disk.Flock(lock, disk.Exclusive)
		}
		return w.Store.use(func() error {
			d, err := w.Store.compareTrees(change.From, change.To)
			if err != nil || d == nil {
				return err
			}
			r := newRewrite(survey{ctx: ctx, keep: keepNothing, ofSource: true}, w.Store, root, change)
			r.guardsAccess = true
			return use(r, d)
		})
	})
}

// whole makes all of d. It checks for conflicts and damaged content first, so that it does not start what it cannot finish.
func (r *rewrite) whole(d *delta, j *journal) error {
	conflicted := func() error { return record.RefuseLateChanges(d.conflicts()) }
	for _, step := range []func() error{
		func() error { return r.look(d) }, conflicted,
		func() error { return r.store.feasible(d) },
		func() error { return j.begin(d) },
		func() error { return r.make(d) }, conflicted,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *rewrite) takeBack(d *delta, j *journal, failure error) error {
	back := d.reversed().without("", func(at string, _ *delta) bool { return j.theirs[at] })
	if back == nil {
		return Undone{Cause: failure}
	}
	err := r.look(back)
	if err == nil {
		err = r.make(back)
	}
	if err != nil {
		return fmt.Errorf("%w; taking back what was done failed too: %w", failure, err)
	}
	known := d.conflicts()
	if left := slices.DeleteFunc(back.conflicts(), func(at record.Path) bool { return slices.Contains(known, at) }); len(left) > 0 {
		failure = fmt.Errorf("%w\nThese had been applied and have changed again, so they were left alone; "+
			"the plan's pre_apply checkpoint has what they were:%s", failure, record.List(left))
	}
	return Undone{Cause: failure}
}
