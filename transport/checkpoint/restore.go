package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

// PrepareRollback saves the workspace, and from the same scan works out the TreeChange to a saved
// tree. It fails if content that the TreeChange needs is damaged. It changes nothing.
func (w Workspace) PrepareRollback(ctx context.Context, rewind record.Rewind) (r record.PreparedRollback, err error) {
	err = w.storing(func(b *batch) error {
		now, err := w.scan(ctx, b.packWriter)
		if err != nil {
			return err
		}
		r.Safety, err = b.tree(now)
		if err != nil {
			return err
		}
		w.noteOrder(r.Safety.Tree, now)
		target, d, err := w.rewindTarget(now, rewind, b.put)
		if err != nil {
			return err
		}
		if err := withRoot(w.Dir, func(root *os.Root) error { return survey{ctx: ctx, keep: keepNothing}.top(root, d) }); err != nil {
			return err
		}
		if err := w.Store.feasible(d); err != nil {
			return err
		}
		// Undoing the rollback will read these listings, and the scan assumed that the store's copies are undamaged.
		if err := repairListings(now, d, b.put); err != nil {
			return err
		}
		r.TreeChange, r.Good = record.TreeChange{From: r.Safety.Tree, To: rewind.Tree, Littered: len(r.Safety.Skipped) > 0}, rewind.Tree
		if len(rewind.Paths) > 0 {
			r.TreeChange.Littered = false
			r.TreeChange.To, r.Good, err = w.storeGrafts(b, target, rewind)
			if err != nil {
				return err
			}
			w.noteGraft(r.TreeChange.To, rewind.Tree)
		}
		return nil
	})
	return r, err
}

func repairListings(dir *node, d *delta, fix objectSink) error {
	if d == nil || dir.kind != directory {
		return nil
	}
	if err := fix.listing(dir); err != nil {
		return err
	}
	return eachChild(d, func(child *delta) error { return repairListings(named(dir.children, child.name), child, fix) })
}

func (w Workspace) storeGrafts(b *batch, target *node, rewind record.Rewind) (to, good string, err error) {
	if err := w.resolve(&rewind.Tree, &rewind.Good); err != nil {
		return "", "", err
	}
	before, err := w.Store.root(rewind.Good)
	if err != nil {
		return "", "", err
	}
	after, err := w.Store.take(before, rewind, b.put)
	if err != nil {
		return "", "", err
	}
	first, errFirst := b.tree(target)
	second, errSecond := b.tree(after)
	return first.Tree, second.Tree, errors.Join(errFirst, errSecond)
}

// rewindTarget returns the tree that the workspace would be after a rewind, and the delta from now to that tree.
func (w Workspace) rewindTarget(now *node, rewind record.Rewind, keep objectSink) (*node, *delta, error) {
	if err := w.resolve(&rewind.Tree); err != nil {
		return nil, nil, err
	}
	target, err := w.Store.take(now, rewind, keep)
	if err != nil {
		return nil, nil, err
	}
	for _, wanted := range rewind.Paths {
		here, errHere := w.Store.find(now, wanted)
		there, errThere := w.Store.find(target, wanted)
		if err := errors.Join(errHere, errThere); err != nil {
			return nil, nil, err
		}
		if here.kind == absent && there.kind == absent {
			return nil, nil, fmt.Errorf("%s is in neither the checkpoint nor the sandbox, or is excluded; give a path from the top of the sandbox", wanted)
		}
	}
	d, err := w.Store.compare(topName, now, target)
	return target, d, err
}

func split(at record.Path) []string {
	if at == topName {
		return nil
	}
	return strings.Split(string(at), "/")
}

func (s *Store) find(n *node, at record.Path) (*node, error) {
	for _, name := range split(at) {
		children, err := s.children(n)
		if err != nil {
			return nil, err
		}
		n = named(children, name)
	}
	return n, nil
}

// take returns onto with the rewind's paths replaced from the rewind's tree. If the rewind names no paths, it
// returns that whole tree.
func (s *Store) take(onto *node, rewind record.Rewind, keep objectSink) (*node, error) {
	from, err := s.root(rewind.Tree)
	if err != nil || len(rewind.Paths) == 0 {
		return from, err
	}
	for _, at := range rewind.Paths {
		if onto, err = s.graft(onto, from, split(at), keep); err != nil {
			return nil, err
		}
	}
	return onto, nil
}

func (s *Store) graft(onto, from *node, names []string, keep objectSink) (*node, error) {
	if len(names) == 0 {
		return from, nil
	}
	children, errOnto := s.children(onto)
	sources, errFrom := s.children(from)
	if err := errors.Join(errOnto, errFrom); err != nil {
		return nil, err
	}
	was := named(children, names[0])
	grafted, err := s.graft(was, named(sources, names[0]), names[1:], keep)
	if err != nil || grafted.entry == was.entry {
		return onto, err
	}
	dir := &node{entry: onto.entry, children: slices.DeleteFunc(slices.Clone(children), func(n *node) bool { return n == was })}
	if onto.kind != directory {
		dir.entry = from.entry
	}
	if grafted.kind != absent {
		at, _ := slices.BinarySearchFunc(dir.children, grafted.name, byName)
		dir.children = slices.Insert(dir.children, at, grafted)
	}
	return dir, keep.listing(dir)
}

func withRoot(dir string, use func(*os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root)
}

// feasible fails if a surveyed delta cannot be made: a directory is in the way of a file, or content to be
// written fails its hash.
func (s *Store) feasible(d *delta) (err error) {
	if blocked := d.where(func(d *delta) bool { return d.conflict && d.found.kind == directory && d.new.kind != absent }); len(blocked) > 0 {
		return fmt.Errorf("%s is a directory with something in it that no checkpoint holds, where the checkpoint has a file; move it away", blocked[0])
	}
	d.eachWrite(func(at string, e entry) {
		if err == nil {
			if err = s.copyContent(io.Discard, e); err != nil {
				err = fmt.Errorf("%w, and %s needs it", err, record.Path(at))
			}
		}
	})
	return err
}

// eachWrite visits the files that a surveyed delta is to write.
func (d *delta) eachWrite(visit func(at string, e entry)) {
	d.walk("", func(at string, d *delta) bool {
		if !d.due || d.new.kind == absent {
			return d.entered
		}
		d.walk(path.Dir(at), func(at string, d *delta) bool {
			if d.new.kind == file {
				visit(at, d.new)
			}
			return true
		})
		return false
	})
}

// Restore makes a TreeChange in the workspace, and returns the paths that it left alone because they match neither tree. If it is
// interrupted, calling it again finishes the change.
//
// Before it touches anything, Restore verifies by hash the content that it will write, and the store's copy of the content that
// it will destroy. It repairs the latter from the workspace.
func (w Workspace) Restore(ctx context.Context, change record.TreeChange) (kept []record.Path, err error) {
	err = withRoot(w.Dir, func(root *os.Root) error {
		return w.storing(func(b *batch) error {
			d, err := w.compareTrees(change.From, change.To)
			if err == nil && change.Littered {
				err = w.removeUnstorable(ctx, root)
			}
			if err != nil || d == nil {
				return err
			}
			acls, err := w.notedACLs()
			if err != nil {
				return err
			}
			known := w.lookUpOrder(change.To, d)
			defer known.wait()
			r := newRewrite(survey{ctx: ctx, keep: b.put}, w.Store, root, change)
			r.acls = acls.forChanges(d)
			if err := r.look(d); err != nil {
				return err
			}
			if err := errors.Join(w.Store.feasible(d), b.commit()); err != nil {
				return err
			}
			err = r.make(d)
			kept = d.conflicts()
			if err != nil || w.Outputs == nil {
				return err
			}
			return w.keepOrder(root, d, known)
		})
	})
	return kept, err
}

// KeptPaths returns the paths that Restore left alone, for a TreeChange that is already made. It only reads.
func (w Workspace) KeptPaths(ctx context.Context, change record.TreeChange) (kept []record.Path, err error) {
	err = withRoot(w.Dir, func(root *os.Root) error {
		return w.Store.use(func() error {
			d, err := w.compareTrees(change.From, change.To)
			if err == nil {
				err = survey{ctx: ctx, keep: keepNothing}.top(root, d)
			}
			kept = d.conflicts()
			return err
		})
	})
	return kept, err
}

func (w Workspace) removeUnstorable(ctx context.Context, root *os.Root) error {
	now, err := w.scan(ctx, nil)
	if err != nil {
		return err
	}
	now.walk(topName, func(at string, dir *node) {
		if len(dir.unstorable) > 0 && dir.mode&ownerAll != ownerAll {
			err = errors.Join(err, root.Chmod(at, fileMode(dir.mode|ownerAll)))
			defer func() { err = errors.Join(err, root.Chmod(at, fileMode(dir.mode))) }()
		}
		for _, name := range dir.unstorable {
			if disk.CanName(name) { // A file with a name that Windows cannot use may have content that no checkpoint holds.
				err = errors.Join(err, root.Remove(path.Join(at, name)))
			}
		}
	})
	return err
}
