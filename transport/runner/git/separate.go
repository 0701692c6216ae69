package git

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint/lines"
)

// separation takes the work that a source had uncommitted out of the trees that the steps made, which `git commit -a` puts it in.
// For each path it is a merge: of the edit from the source's file back to the base's, with the edit from that file to the step's.
type separation struct {
	snapshot
	// uncommitted and staged have what the source's files and its index held, where that differed from the base.
	uncommitted, staged map[string]entry
	// private has the objects of the files in uncommitted that the base lacks altogether.
	private map[string]bool
	// tookStaged has the paths at which a commit held what only the source's index had.
	tookStaged map[string]bool
	// leftOut has the paths from which something was taken, and tangled those at which that could not be done.
	leftOut, tangled []checkpoint.Path
}

// separate replaces the tree of a copied sandbox's snapshot with one that has only the steps' work. It returns the same for the
// tree of each commit of theirs, and the paths of the work that it left out.
func (b Branch) separate(ctx context.Context, s *snapshot) (trees map[string]string, leftOut []checkpoint.Path, err error) {
	commits, err := b.ownCommits(ctx, *s, s.head)
	if err != nil {
		return nil, nil, err
	}
	changes := map[string][]change{s.tree: nil}
	for _, c := range commits {
		changes[c.tree] = nil
	}
	paths := slices.Collect(maps.Values(b.Copied.Renamed))
	for _, at := range b.Copied.Altered {
		paths = append(paths, string(at))
	}
	for tree := range changes {
		changes[tree], err = s.changes(ctx, "", "diff-tree", s.base, tree)
		if err != nil {
			return nil, nil, err
		}
		for _, c := range changes[tree] {
			paths = append(paths, c.path)
		}
	}
	slices.Sort(paths)
	x := separation{snapshot: *s, tookStaged: map[string]bool{}}
	x.staged, err = s.stagedAtStart(ctx)
	if err != nil {
		return nil, nil, err
	}
	x.uncommitted, err = s.uncommittedAtStart(ctx, slices.Compact(paths))
	if err != nil {
		return nil, nil, err
	}
	x.private, err = x.privateObjects(ctx)
	if err != nil {
		return nil, nil, err
	}
	trees = map[string]string{}
	for _, c := range commits {
		trees[c.tree], err = x.ownTree(ctx, c.tree, changes[c.tree])
		if err != nil {
			return nil, nil, err
		}
	}
	// The last tree is made from the files. One that a step wrote is that step's, even if the source had staged the same.
	for _, at := range b.Copied.changedPaths() {
		delete(x.staged, string(at))
	}
	s.tree, err = x.ownTree(ctx, s.tree, changes[s.tree])
	if err == nil && len(x.tangled) > 0 {
		err = refuseToSeparate("the plan's changes to these paths build on work that was uncommitted in the source when it began, and cannot be separated from it:%s", checkpoint.List(sorted(x.tangled)))
	}
	return trees, sorted(x.leftOut), err
}

// privateObjects returns the content of the source's uncommitted files, which must not come back under another name. It leaves out
// what could as well be a step's own: an empty file, and one that the base has too.
func (x *separation) privateObjects(ctx context.Context) (map[string]bool, error) {
	private := map[string]bool{}
	if len(x.uncommitted) == 0 {
		return private, nil
	}
	for _, e := range x.uncommitted {
		private[e.object] = e.isFile()
	}
	empty, err := x.feed(ctx, "", "hash-object", "--stdin")
	if err != nil {
		return nil, err
	}
	delete(private, empty)
	listed, err := x.Run(ctx, "ls-tree", "-r", "-z", x.base)
	for _, line := range fields(listed) {
		delete(private, strings.Fields(line)[2])
	}
	return private, err
}

// ownTree returns a tree without the source's uncommitted work. changes lead from the base to that tree.
func (x *separation) ownTree(ctx context.Context, tree string, changes []change) (string, error) {
	var entries []entry
	var replaced []checkpoint.Path
	for _, c := range changes {
		own, ok, err := x.ownEntry(ctx, c)
		switch at := checkpoint.Path(c.path); {
		case err != nil:
			return "", err
		case !ok:
			x.tangled = append(x.tangled, at)
		case own != c.entry:
			entries, replaced = append(entries, own), append(replaced, at)
		}
	}
	if len(entries) == 0 {
		return tree, nil
	}
	aside, err := x.indexOf(ctx, tree)
	if err == nil {
		err = aside.setEntries(ctx, entries)
	}
	if err != nil {
		return "", err
	}
	own, err := aside.Run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	// A file that is put back where the source had made a directory displaces whatever the steps added there.
	differing, err := x.differing(ctx, tree, own)
	replaced = sorted(replaced)
	x.tangled = append(x.tangled, slices.DeleteFunc(differing, func(at checkpoint.Path) bool { return among(replaced, at) })...)
	x.leftOut = append(x.leftOut, replaced...)
	return own, err
}

// ownEntry returns what a changed path would hold if the steps had begun from the base. It reports false if that cannot be known.
func (x *separation) ownEntry(ctx context.Context, c change) (own entry, ok bool, err error) {
	was, uncommitted := x.uncommitted[c.path]
	_, fromUncommitted := x.uncommitted[x.copied.Renamed[c.path]]
	switch {
	case c.entry == was:
		return c.old, true, nil
	case c.entry == x.staged[c.path]:
		x.tookStaged[c.path] = true
		return c.old, true, nil
	case fromUncommitted, x.tookStaged[c.path], c.old.mode == absentMode && !uncommitted && x.private[c.object]:
		return own, false, nil
	case !uncommitted || c.mode == absentMode:
		return c.entry, true, nil
	case !was.isFile() || !c.isFile() || !c.old.isFile():
		return own, false, nil
	}
	own.path = c.path
	own.mode, _ = lines.MergeWhole(was.mode, c.old.mode, c.mode) // A file has only two modes, so they cannot conflict.
	own.object, ok = lines.MergeWhole(was.object, c.old.object, c.object)
	if !ok {
		own.object, ok, err = x.mergeBlobs(ctx, was.object, c.old.object, c.object)
	}
	return own, ok, err
}

// mergeBlobs stores the merge of two texts, as an apply to a directory would make it.
func (g Git) mergeBlobs(ctx context.Context, base, ours, theirs string) (merged string, ok bool, err error) {
	var texts [3]bytes.Buffer
	for i, blob := range []string{base, ours, theirs} {
		said, err := g.Run(ctx, "cat-file", "-s", blob)
		if size, _ := strconv.Atoi(said); err != nil || size > lines.MaxSize {
			return "", false, err
		}
		if err := g.stream(ctx, "", &texts[i], "cat-file", "blob", blob); err != nil || lines.IsBinary(texts[i].Bytes()) {
			return "", false, err
		}
	}
	text, ok := lines.Merge(texts[0].Bytes(), texts[1].Bytes(), texts[2].Bytes())
	if !ok {
		return "", false, nil
	}
	merged, err = g.feed(ctx, string(text), "hash-object", "-w", "--stdin", "--no-filters")
	return merged, err == nil, err
}

// recommit gives commits, of which parents come first, the trees that replace theirs. It returns the commit that replaces each one
// that had to change. A commit that held nothing but the source's work is dropped.
func (s signer) recommit(ctx context.Context, commits []commitObject, trees map[string]string) (copies map[string]string, err error) {
	copies = map[string]string{}
	for _, original := range commits {
		wanted := original
		wanted.tree, wanted.parents = trees[original.tree], withNew(nil, replaced(original.parents, copies)...)
		if wanted.content() == original.content() {
			continue
		}
		if len(wanted.parents) == 1 {
			parents, err := s.readCommits(ctx, original.parents[0], wanted.parents[0])
			if err != nil {
				return nil, err
			}
			if parents[0].tree != original.tree && parents[1].tree == wanted.tree {
				copies[original.name] = wanted.parents[0]
				continue
			}
		}
		copies[original.name], err = s.commitAs(ctx, wanted)
		if err != nil {
			return nil, err
		}
	}
	return copies, nil
}
