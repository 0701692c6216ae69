package checkpoint

import (
	"errors"
	"slices"

	record "agentsctl/domain/checkpoint"
)

// CarryOver stores and pins the tree onto, with the changes that lead from one stored tree to another. A changed file is taken
// whole. Changes within a .git are left out.
func (w Workspace) CarryOver(span record.Span, onto string) (content record.Content, err error) {
	err = w.storing(func(b *batch) error {
		base, errBase := w.Store.root(b.aliases.Of(onto))
		was, errWas := w.Store.root(b.aliases.Of(span.From))
		now, errNow := w.Store.root(b.aliases.Of(span.To))
		if err := errors.Join(errBase, errWas, errNow); err != nil {
			return err
		}
		top, err := w.Store.carry(base, was, now, b.put)
		if err != nil {
			return err
		}
		if err := w.Store.loadAll(top); err != nil { // For the count of its files.
			return err
		}
		content, err = b.tree(top)
		if err != nil {
			return err
		}
		w.noteGraft(content.Tree, onto)
		return nil
	})
	return content, err
}

// carry returns onto itself if it takes no change.
func (s *Store) carry(onto, was, now *node, keep objectSink) (*node, error) {
	if was.entry == now.entry {
		return onto, nil
	}
	// A new directory is merged with the one that onto has. Whoever made it never saw those files, and so has not removed them.
	if now.kind != directory || was.kind != directory && onto.kind != directory {
		return now, nil
	}
	children, errOnto := s.children(onto)
	before, errWas := s.children(was)
	after, errNow := s.children(now)
	if err := errors.Join(errOnto, errWas, errNow); err != nil {
		return nil, err
	}
	dir := &node{entry: now.entry}
	modeChanged := was.kind == directory && was.mode != now.mode
	if onto.kind == directory && !modeChanged {
		dir.mode = onto.mode
	}
	for _, name := range namesIn(children, before, after) {
		child := named(children, name)
		if !isGit(name) {
			var err error
			child, err = s.carry(child, named(before, name), named(after, name), keep)
			if err != nil {
				return nil, err
			}
		}
		if child.kind != absent {
			dir.children = append(dir.children, child)
		}
	}
	if !modeChanged && slices.Equal(dir.children, children) {
		return onto, nil
	}
	return dir, keep.listing(dir)
}

// namesIn returns the names in some listings, sorted, and each once.
func namesIn(listings ...[]*node) (names []string) {
	for _, n := range slices.Concat(listings...) {
		names = append(names, n.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *Store) loadAll(n *node) (err error) {
	if n.kind != directory {
		return nil
	}
	n.children, err = s.children(n)
	if err != nil {
		return err
	}
	for _, child := range n.children {
		if err := s.loadAll(child); err != nil {
			return err
		}
	}
	return nil
}
