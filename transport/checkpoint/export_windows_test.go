package checkpoint

import (
	"maps"
	"slices"
	"strings"
)

// SaveForeign stores a tree as a Linux terminal might have: each file holds its own path, and can be executed.
func (w Workspace) SaveForeign(paths ...string) (tree string, err error) {
	err = w.storing(func(b *batch) error {
		root, err := foreign(b.put, rootName, "", paths)
		if err != nil {
			return err
		}
		content, err := b.tree(root)
		tree = content.Tree
		return err
	})
	return tree, err
}

func foreign(keep objectSink, name, at string, paths []string) (n *node, err error) {
	if paths[0] == "" {
		n = &node{entry: entry{name: name, kind: file, mode: 0o755}}
		n.size, n.hash, err = keep.digest(strings.NewReader(at[1:]))
		return n, err
	}
	n = &node{entry: entry{name: name, kind: directory, mode: 0o555}}
	below := map[string][]string{}
	for _, path := range paths {
		first, rest, _ := strings.Cut(path, "/")
		below[first] = append(below[first], rest)
	}
	for _, first := range slices.Sorted(maps.Keys(below)) {
		child, err := foreign(keep, first, at+"/"+first, below[first])
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, keep.listing(n)
}
