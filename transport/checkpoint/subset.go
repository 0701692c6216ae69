package checkpoint

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"

	record "agentsctl/domain/checkpoint"
)

// Tree is a stored tree that is read by path. It is not safe for concurrent use.
type Tree struct {
	store *Store
	name  string
	top   *node
	// timed says that the entries have their modification times.
	timed bool
	acls  aclNotes
}

// Entry is a name in a directory.
type Entry struct {
	Name string
	// Type has only the type bits.
	Type fs.FileMode
}

// Reading calls read, which may use Trees, and blocks sweeps meanwhile. It does not need the workspace's lock.
func (w Workspace) Reading(read func() error) error { return w.Store.use(read) }

// Open opens a stored tree by its own hash. It does not resolve aliases.
func (w Workspace) Open(tree string) (*Tree, error) { return w.Store.open(tree) }

// OpenToCopy opens the tree that a record names, with what the workspace has noted of its times and its access control lists.
func (w Workspace) OpenToCopy(tree string, aliases Aliases) (*Tree, error) {
	t, err := w.Store.open(aliases.Of(tree))
	if err != nil {
		return nil, err
	}
	if list, _, err := w.notedTimes(tree, aliases); err == nil {
		_, _ = t.setTimes(list) // The tree can be copied without them.
	}
	t.acls, err = w.notedACLs()
	return t, err
}

func (s *Store) open(tree string) (*Tree, error) {
	top, err := s.root(tree)
	return &Tree{store: s, name: tree, top: top}, err
}

// Snapshot is Save for a workspace that is to be copied to another machine in its current state.
func (w Workspace) Snapshot(ctx context.Context) (*Tree, error) {
	t := &Tree{store: w.Store, timed: true}
	return t, w.storing(func(b *batch) (err error) {
		t.top, err = w.scan(ctx, b.packWriter)
		if err != nil {
			return err
		}
		t.acls, err = w.notedACLs()
		if err != nil {
			return err
		}
		content, err := b.tree(t.top)
		t.name = content.Tree
		return err
	})
}

// load reads a directory's listing once.
func (t *Tree) load(dir *node) (err error) {
	dir.children, err = t.store.children(dir)
	return err
}

func (t *Tree) find(at string) (*node, error) {
	n := t.top
	for _, name := range split(record.Path(path.Clean(at))) {
		if n.kind != directory {
			return nothing, nil
		}
		if err := t.load(n); err != nil {
			return nil, err
		}
		n = named(n.children, name)
	}
	return n, nil
}

// List returns what a directory holds, by name.
func (t *Tree) List(dir string) (entries []Entry, err error) {
	n, err := t.find(dir)
	if err != nil || n.kind != directory {
		return nil, err
	}
	err = t.load(n)
	for _, child := range n.children {
		found := Entry{Name: child.name}
		switch child.kind {
		case directory:
			found.Type = fs.ModeDir
		case symlink:
			found.Type = fs.ModeSymlink
		default:
		}
		entries = append(entries, found)
	}
	return entries, err
}

// Read returns a file's content. It follows no link.
func (t *Tree) Read(at string) ([]byte, error) {
	n, err := t.find(at)
	if err != nil {
		return nil, err
	}
	if n.kind != file {
		return nil, fs.ErrNotExist
	}
	var content bytes.Buffer
	err = t.store.copyContent(&content, n.entry)
	return content.Bytes(), err
}

// Has reports whether anything is at a path.
func (t *Tree) Has(at string) (bool, error) {
	n, err := t.find(at)
	return err == nil && n.kind != absent, err
}

// Matches reports whether another tree has the same content at a path, including everything below the path.
func (t *Tree) Matches(other *Tree, at string) bool {
	ours, errOurs := t.find(at)
	theirs, errTheirs := other.find(at)
	return errOurs == nil && errTheirs == nil && ours.entry == theirs.entry
}

// Subset is a part of a Tree. Its own objects are in memory until Keep.
type Subset struct {
	// Tree is the subset's hash. Times is the hash of the tree of its modification times, and is set only if
	// those are known.
	Tree, Times string
	whole       string
	objects     map[hash][]byte
	tops        []hash
}

// Without returns the tree minus the omitted paths. dir is where the tree was saved from, and links into dir are made relative.
func (t *Tree) Without(omitted map[string]bool, dir string) (*Subset, error) {
	s := &Subset{Tree: t.name, whole: t.name, objects: map[hash][]byte{}}
	keep := objectSink(func(name hash, data []byte) error {
		s.objects[name] = slices.Clone(data)
		return nil
	})
	top, err := t.prune(t.top, topName, omitted, dir, keep)
	if err != nil {
		return nil, err
	}
	top, err = t.narrowed(top, topName, keep)
	if err != nil {
		return nil, err
	}
	if top != t.top {
		name, _ := keep.top(top) // keep only writes to memory, so it cannot fail.
		s.Tree = name.String()
		s.tops = append(s.tops, name)
	}
	if t.timed {
		name, _ := top.times(keep, nil)
		s.Times = name.String()
		s.tops = append(s.tops, name)
	}
	return s, nil
}

// prune returns n itself if nothing changes in it.
func (t *Tree) prune(n *node, at string, omitted map[string]bool, dir string, keep objectSink) (*node, error) {
	if n.kind == symlink {
		if target, changes := Relink(dir, at, n.target); changes {
			return &node{entry: entry{name: n.name, kind: symlink, target: target}}, nil
		}
	}
	if n.kind != directory || isGit(n.name) {
		return n, nil
	}
	if err := t.load(n); err != nil {
		return nil, err
	}
	pruned := &node{entry: n.entry, modified: n.modified}
	for _, child := range n.children {
		if below := path.Join(at, child.name); !omitted[below] {
			kept, err := t.prune(child, below, omitted, dir, keep)
			if err != nil {
				return nil, err
			}
			pruned.children = append(pruned.children, kept)
		}
	}
	if slices.Equal(pruned.children, n.children) {
		return n, nil
	}
	return pruned, keep.listing(pruned)
}

// Stored reports whether there is nothing for Keep to do.
func (s *Subset) Stored() bool { return len(s.tops) == 0 }

// Keep stores and pins subsets of the workspace's trees.
func (w Workspace) Keep(subsets []*Subset) error {
	pins, err := readPins(w.pinsPath())
	if err != nil {
		return err
	}
	pinned := map[string]bool{}
	for _, pin := range pins {
		pinned[hash(pin).String()] = true
	}
	return w.storing(func(b *batch) error {
		for _, s := range subsets {
			if !pinned[s.whole] { // A sweep may have removed objects that the subset shares with the whole tree.
				return fmt.Errorf("the checkpoint with the tree %.12s was deleted while it was being copied", s.whole)
			}
			for name, data := range s.objects {
				if err := b.put(name, data); err != nil {
					return err
				}
			}
			b.trees = append(b.trees, s.tops...)
		}
		return nil
	})
}
