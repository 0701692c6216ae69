package checkpoint

import (
	"context"
	"fmt"
	"io"
	"os"

	record "agentsctl/domain/checkpoint"
)

// CheckOut creates dir and writes a stored tree into it. Whichever machine the tree came from, nothing is written outside dir.
func (s *Store) CheckOut(ctx context.Context, tree, dir string) error {
	if err := os.Mkdir(dir, ownerAll); err != nil {
		return err
	}
	return withRoot(dir, func(root *os.Root) error {
		return s.use(func() error {
			top, err := s.root(tree)
			if err != nil {
				return err
			}
			d, err := s.compare(topName, &node{entry: entry{kind: directory, mode: keptMode(ownerAll, true)}}, top)
			if err != nil || d == nil {
				return err
			}
			r := newRewrite(survey{ctx: ctx, keep: keepNothing}, s, root, record.TreeChange{To: tree})
			if err := r.look(d); err != nil {
				return err
			}
			if err := r.make(d); err != nil || len(d.conflicts()) == 0 {
				return err
			}
			return fmt.Errorf("these paths clash with others on this disk, as names that differ only in case can; rename them:%s", record.List(d.conflicts()))
		})
	})
}

// Export stores the workspace's changes as a TreeChange, which the machine that has the source passes to StageExported. The TreeChange is
// empty if there are no changes. The Comparison reports only what is protected and what the workspace ignores.
func (w Workspace) Export(ctx context.Context, delivery Delivery) (change record.TreeChange, c record.Comparison, err error) {
	err = w.storing(func(b *batch) (err error) {
		var d *delta
		if d, c, err = w.weigh(ctx, delivery, w.merger(delivery, keepNothing)); err != nil || d == nil {
			return err
		}
		d.due = true // Every new file is to be stored.
		if err := w.storeWrites(ctx, d, b.put); err != nil {
			return err
		}
		_, change, err = b.sides(d)
		return err
	})
	c.Changes = nil
	return change, c, err
}

// StageExported is Stage for a TreeChange that came from Export. The store needs only the directory listings of the two trees, and what
// ToMerge names. StageExported does not trust the machine that exported them.
// Apply the staged result only if the Comparison has no Obstacle.
func (w Workspace) StageExported(ctx context.Context, exported record.TreeChange, delivery Delivery) (staged record.Delivered, c record.Comparison, err error) {
	err = w.storing(func(b *batch) error {
		d, err := w.Store.compareTrees(exported.From, exported.To)
		if d != nil {
			d.new.mode = d.old.mode
		}
		if err == nil {
			d, c, err = delivery.weigh(ctx, d, w.merger(delivery, b.put))
		}
		staged.Changes, staged.Ignored = len(c.Changes), len(c.Ignored)
		staged.Merged = c.Merged
		if err != nil || d == nil {
			return err
		}
		staged.Before, staged.TreeChange, err = b.sides(d)
		return err
	})
	return staged, c, err
}

// Patch writes a stored TreeChange as a unified diff.
func (s *Store) Patch(change record.TreeChange, to io.Writer) error {
	return s.use(func() error {
		d, err := s.compareTrees(change.From, change.To)
		if err != nil {
			return err
		}
		return patcher{store: s}.write(to, d)
	})
}
