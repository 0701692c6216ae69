package checkpoint

import (
	"cmp"
	"path"
	"slices"

	record "agentsctl/domain/checkpoint"
)

// delta is how one name differs between two trees, with all that differs below it.
// A nil delta is no difference.
type delta struct {
	name     string
	old, new entry
	children []*delta // Sorted by name.

	verdict // Set by a survey.
	// inSandbox is set if new is the result of a merge, and is what new was before.
	inSandbox entry
}

// compare reads only the directories that differ.
func (s *Store) compare(name string, before, after *node) (*delta, error) {
	if before.entry == after.entry {
		return nil, nil //nolint:nilnil // No difference.
	}
	d := &delta{name: name, old: before.asKept(), new: after.asKept()}
	olds, err := s.children(before)
	if err != nil {
		return nil, err
	}
	news, err := s.children(after)
	if err != nil {
		return nil, err
	}
	for len(olds)+len(news) > 0 {
		was, ok := nothing, nothing
		if len(news) == 0 || len(olds) > 0 && olds[0].name <= news[0].name {
			was, olds = olds[0], olds[1:]
		}
		if len(news) > 0 && (was == nothing || was.name == news[0].name) {
			ok, news = news[0], news[1:]
		}
		child, err := s.compare(cmp.Or(was.name, ok.name), was, ok)
		if err != nil {
			return nil, err
		}
		if child != nil {
			d.children = append(d.children, child)
		}
	}
	return d, nil
}

// topName is the name of a whole tree's delta, and the path of its directory within itself.
const topName = "."

func (s *Store) compareTrees(from, to string) (*delta, error) {
	before, err := s.root(from)
	if err != nil {
		return nil, err
	}
	after, err := s.root(to)
	if err != nil {
		return nil, err
	}
	return s.compare(topName, before, after)
}

// walk visits d and, wherever visit returns true, its children.
func (d *delta) walk(parent string, visit func(at string, d *delta) bool) {
	if d == nil {
		return
	}
	if at := path.Join(parent, d.name); visit(at, d) {
		for _, child := range d.children {
			child.walk(at, visit)
		}
	}
}

// without removes the changes for which drop is true, with everything below them. It then removes each directory that was in the
// delta only because it held those changes.
func (d *delta) without(parent string, drop func(at string, d *delta) bool) *delta {
	if d == nil {
		return nil
	}
	at, held := path.Join(parent, d.name), len(d.children)
	if drop(at, d) {
		return nil
	}
	d.children = slices.DeleteFunc(d.children, func(child *delta) bool { return child.without(at, drop) == nil })
	onlyHolds := d.old.kind == absent || d.new.kind == absent || d.old.kind == d.new.kind && d.old.mode == d.new.mode
	if held > 0 && len(d.children) == 0 && onlyHolds {
		return nil
	}
	return d
}

func (d *delta) reversed() *delta {
	back := &delta{name: d.name, old: d.new, new: d.old}
	for _, child := range d.children {
		back.children = append(back.children, child.reversed())
	}
	return back
}

// side builds a tree that holds just the paths of d. pick chooses the old or the new entry of each path.
func (d *delta) side(pick func(*delta) entry, keep objectSink) (*node, error) {
	n := &node{entry: pick(d)}
	if n.kind != directory {
		return n, nil
	}
	for _, child := range d.children {
		built, err := child.side(pick, keep)
		if err != nil {
			return nil, err
		}
		if built.kind != absent {
			n.children = append(n.children, built)
		}
	}
	return n, keep.listing(n)
}

// leaf is one line of a list of changes. A path that changes between a directory and
// something else has two.
type leaf struct {
	at       string
	old, new entry
}

func (l leaf) isDir() bool { return l.old.kind == directory || l.new.kind == directory }

func (l leaf) path() record.Path {
	if l.isDir() {
		return record.Path(l.at + "/")
	}
	return record.Path(l.at)
}

func (d *delta) leaves() (list []leaf) {
	d.walk("", func(at string, d *delta) bool {
		list = append(list, d.own(at)...)
		return true
	})
	return list
}

// own returns the leaves for d's own path, without those of its children.
func (d *delta) own(at string) []leaf {
	whole := leaf{at, d.old, d.new}
	if !whole.isDir() || d.old.kind == d.new.kind && d.old.mode != d.new.mode {
		return []leaf{whole}
	}
	if d.old.kind == d.new.kind {
		return nil
	}
	return slices.DeleteFunc([]leaf{{at: at, old: d.old}, {at: at, new: d.new}}, func(l leaf) bool {
		return l.old.kind == l.new.kind || l.isDir() && len(d.children) > 0
	})
}

func (d *delta) changes() (changes []record.Change) {
	for _, l := range d.leaves() {
		change := record.Change{Path: l.path(), Action: record.Modified}
		if l.old.kind == absent {
			change.Action = record.Added
		} else if l.new.kind == absent {
			change.Action = record.Removed
		}
		changes = append(changes, change)
	}
	return changes
}
