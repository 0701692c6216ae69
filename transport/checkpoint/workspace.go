package checkpoint

import (
	"context"
	"path"
	"path/filepath"

	record "agentsctl/domain/checkpoint"
)

// maxSkipped bounds the report on sockets and devices.
const maxSkipped = 10

// Workspace is a directory that is checkpointed. The caller lets one operation at a
// time use it.
type Workspace struct {
	Store *Store
	Dir   string
	// Owner names the workspace among those that share the store.
	Owner  string
	Policy record.Policy
	// Skip holds paths that a scan passes over, with all below them.
	Skip map[string]bool
	// Note is sent along with the times of a Scan.
	Note []byte
	// IsSource makes a scan record each mode as WithoutACL returns it, as a copy does.
	IsSource bool
	// Outputs, if it is set, makes a Restore set modification times so that a stale build output stays stale. That can include
	// files that the Restore did not rewrite.
	Outputs *Outputs
	// Era marks the pins of what is saved now. See Release.
	Era uint64
}

const scratchDir = "workspaces"

// Scratch is a directory of this workspace's own, outside it. The caller creates it.
func (w Workspace) Scratch() string { return filepath.Join(w.Store.dir, scratchDir, w.Owner) }

// Save stores the workspace as it is, and changes nothing in it. work is a digest of all
// but its top-level .git.
func (w Workspace) Save(ctx context.Context) (content record.Content, work string, err error) {
	err = w.storing(func(batch *batch) error {
		root, err := w.scan(ctx, batch.packWriter)
		if err == nil {
			work = root.work().String()
			content, err = batch.tree(root)
		}
		if err == nil {
			w.noteOrder(content.Tree, root)
		}
		return err
	})
	return content, work, err
}

// work hashes the tree without its top-level .git. It needs only the top listing, whose entries' hashes cover
// everything below them.
func (n *node) work() hash {
	var listing []byte
	for _, child := range n.children {
		if child.name != ".git" {
			listing = child.entry.append(listing)
		}
	}
	return hashOf(listing)
}

// batch is one pack, and the trees to pin once it is durable.
type batch struct {
	*packWriter
	trees   []hash
	aliases Aliases
}

// storing calls fill, and then stores everything that fill added to the batch. If fill fails, nothing is stored.
func (w Workspace) storing(fill func(*batch) error) error {
	return w.Store.use(func() error {
		aliases, err := w.Aliases()
		if err != nil {
			return err
		}
		b := &batch{packWriter: w.Store.newPack(w.Scratch()), aliases: aliases}
		defer b.close()
		if err := fill(b); err != nil {
			return err
		}
		if err := b.commit(); err != nil {
			return err
		}
		return w.pin(b.trees)
	})
}

// tree adds a tree whose listings and contents the batch has been given.
func (b *batch) tree(root *node) (record.Content, error) {
	top, err := objectSink(b.put).top(root)
	// Steps can recreate exactly the paths that a move to this terminal left out. The tree's hash would then be an alias for the
	// smaller tree, so vary the root's name until the hash has no alias.
	for name := rootName + "+"; err == nil && b.aliases.Of(top.String()) != top.String(); name += "+" {
		top, err = objectSink(b.put).topNamed(root, name)
	}
	b.trees = append(b.trees, top)
	content := record.Content{Tree: top.String()}
	root.tally("", &content)
	return content, err
}

// scan scans the workspace, and stores nothing if pack is nil. The cache may therefore name objects that the store never had, so
// a scan that stores contents checks the store as well as the cache.
func (w Workspace) scan(ctx context.Context, pack *packWriter) (*node, error) {
	began, err := w.now()
	if err != nil {
		return nil, err
	}
	s := &scan{ctx: ctx, root: w.Dir, exclude: parsePatterns(w.Policy.Exclude), skip: w.Skip, began: began, isSource: w.IsSource}
	always := func(entry) bool { return true }
	s.listings = keepNothing
	s.listed = always
	s.contents = keepNothing
	s.kept = always
	if pack != nil {
		s.listings, s.listed = pack.put, w.Store.holds
	}
	if pack != nil && !w.Policy.Off {
		s.contents, s.kept = pack.put, w.Store.holds
	}
	if !w.IsSource && !w.Policy.Off {
		s.acls = &aclFinder{found: aclNotes{}}
	}
	c := w.Store.caches.take(filepath.Join(w.Scratch(), "cache"))
	root, err := s.run(c.root)
	if err == nil {
		err = w.noteACLs(s.acls) // This comes first, since a file that is in the cache is not looked at again.
	}
	if err == nil {
		c.root, c.names, c.unsaved = root, s.seen.Load(), c.unsaved+s.read.Load()
	}
	w.Store.caches.keep(c)
	return root, err
}

// walk calls visit for a scanned directory, and each below it.
func (n *node) walk(at string, visit func(at string, dir *node)) {
	visit(at, n)
	for _, child := range n.children {
		if child.kind == directory {
			child.walk(path.Join(at, child.name), visit)
		}
	}
}

func (n *node) tally(at string, content *record.Content) {
	n.walk(at, func(at string, dir *node) {
		for _, name := range dir.unstorable {
			if len(content.Skipped) < maxSkipped {
				content.Skipped = append(content.Skipped, record.Path(path.Join(at, name)))
			}
		}
		for _, child := range dir.children {
			if child.kind != directory {
				content.Files++
				content.Bytes += child.size
			}
		}
	})
}
