package checkpoint

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"agentsctl/transport/runner/disk"
)

const (
	// incomingFile lists the trees that a workspace is receiving. A sweep keeps the parts that have arrived,
	// so an interrupted transfer can resume.
	incomingFile = "incoming"
	// Received objects are buffered in memory up to these limits. Otherwise each level of a tree would make a pack of its own.
	maxWaiting  = 4 << 20
	longestWait = 2 * time.Second
	maxWants    = 1 << 14
	// These limits are far above any real tree. They are needed because a few objects that refer to each
	// other can expand to any number of paths.
	maxListing = 256 << 20
	maxPaths   = 1 << 24
	maxDepth   = 1 << 12
)

// intake is a store's in-memory state for the trees that it is receiving. If it is lost, some work is only repeated.
type intake struct {
	sync.Mutex
	waiting map[hash]object
	bytes   int
	since   time.Time
	// complete holds the directories that have arrived in full. A sweep invalidates it.
	complete map[entry]extent
	sweeps   int64
}

// Wanted is what a store lacks of some trees.
type Wanted struct {
	// List names the objects to send next. More may be wanted once they have arrived. It is empty when the
	// trees are complete, durable and pinned.
	List []byte `json:"list"`
	// Present counts the bytes of the files that are there.
	Present int64 `json:"present"`
}

// Lacks returns the objects to send next, from the top of the trees down. If listings is set, it asks only
// for directory listings.
func (w Workspace) Lacks(trees []string, listings bool) (wanted Wanted, err error) {
	var tops []hash
	for _, tree := range trees {
		top, err := parseHash(tree)
		if err != nil {
			return wanted, err
		}
		tops = append(tops, top)
	}
	err = w.receiving(func(in *intake) error {
		if err := w.Store.refresh(); err != nil {
			return err
		}
		search := newGaps(w.Store)
		search.waiting, search.listings = in.waiting, listings
		if !listings {
			search.complete = in.complete
		}
		for _, top := range tops {
			wanted.Present += search.tree(top).bytes
		}
		wanted.List = search.list
		if search.failure != nil {
			return search.failure
		}
		if len(wanted.List) > 0 {
			return w.expect(tops)
		}
		if err := w.flush(in); err != nil {
			return err
		}
		if err := w.pin(tops); err != nil {
			return err
		}
		return disk.RemoveAll(filepath.Join(w.Scratch(), incomingFile))
	})
	return wanted, err
}

func (w Workspace) receiving(use func(*intake) error) error {
	return w.Store.use(func() error {
		in := &w.Store.intake
		in.Lock()
		defer in.Unlock()
		if in.waiting == nil {
			in.waiting = map[hash]object{}
		}
		if sweeps := w.Store.sweepsSoFar(); in.complete == nil || in.sweeps != sweeps || len(in.complete) > maxRemembered {
			in.complete, in.sweeps = map[entry]extent{}, sweeps
		}
		return use(in)
	})
}

// expect records the trees in incomingFile. It does not sync: if the file is lost, a sweep only causes some
// objects to be sent again.
func (w Workspace) expect(tops []hash) error {
	var list []byte
	for _, top := range tops {
		list = append(list, top[:]...)
	}
	path := filepath.Join(w.Scratch(), incomingFile)
	if known, _ := disk.ReadFile(path); bytes.Equal(known, list) {
		return nil
	}
	_ = os.Remove(path) // Truncating a file would make ext4 flush it.
	return os.WriteFile(path, list, 0o600)
}

// Take accepts a batch of objects, provided that every object matches its hash.
func (w Workspace) Take(packed []byte) error {
	objects, err := unpack(packed)
	if err != nil {
		return err
	}
	return w.receiving(func(in *intake) error {
		if len(in.waiting) == 0 {
			in.since = time.Now()
		}
		for _, o := range objects {
			in.waiting[o.name] = o
		}
		in.bytes += len(packed)
		if in.bytes < maxWaiting && time.Since(in.since) < longestWait {
			return nil
		}
		return w.flush(in)
	})
}

func (w Workspace) flush(in *intake) (err error) {
	pack := w.Store.newPack(w.Scratch())
	defer pack.close()
	for _, o := range in.waiting {
		if err == nil {
			err = pack.write(o.name, o.stored, int(o.size))
		}
	}
	if err == nil {
		err = pack.commit()
	}
	clear(in.waiting)
	if err != nil {
		clear(in.complete)
	}
	in.bytes = 0
	return err
}

// extent measures how much of a file or a directory has arrived.
type extent struct {
	bytes, paths int64
	depth        int
	whole        bool
}

// gaps finds the missing objects of a tree. It walks the part that has arrived, and visits each distinct directory once.
type gaps struct {
	store             *Store
	waiting           map[hash]object
	complete, partial map[entry]extent
	listings          bool
	// found, if it is set, is called for each object that is present, and missing objects are not listed.
	found func(hash)

	wanted  map[hash]bool
	list    []byte
	failure error
}

func newGaps(store *Store) *gaps {
	return &gaps{store: store, complete: map[entry]extent{}, partial: map[entry]extent{}, wanted: map[hash]bool{}}
}

func (g *gaps) want(name hash, most int64) {
	if g.found == nil && !g.wanted[name] && len(g.wanted) < maxWants {
		g.wanted[name] = true
		g.list = want{name, most}.append(g.list)
	}
}

// has returns the size of an object that is present. It adds a missing object to the wanted list.
func (g *gaps) has(name hash, most int64) (size int64, there bool) {
	if o, waits := g.waiting[name]; waits {
		size = int64(o.size)
	} else if copies := g.store.copies(name); len(copies) > 0 {
		size = int64(copies[0].size)
	} else {
		g.want(name, most)
		return 0, false
	}
	if g.found != nil {
		g.found(name)
	}
	return size, true
}

// read returns an object's content. It adds a missing or damaged object to the wanted list.
func (g *gaps) read(name hash, most int64) (data []byte, ok bool) {
	if _, there := g.has(name, most); !there {
		return nil, false
	}
	var err error
	if o, waits := g.waiting[name]; waits {
		data, err = o.open(new([]byte))
	} else {
		data, err = g.store.get(name)
	}
	if err != nil {
		g.want(name, most)
	}
	return data, err == nil
}

func (g *gaps) refuse(name hash, why string) {
	if g.failure == nil {
		g.failure = fmt.Errorf("the tree that was sent is refused: object %.12s %s", name, why)
	}
}

const (
	misnamed = "is malformed, or has a name that would lead out of its directory"
	missized = "is not of the size that its directory gives"
)

func (g *gaps) tree(top hash) extent {
	const mostOfTop = 128
	data, ok := g.read(top, mostOfTop)
	if !ok {
		return extent{}
	}
	root, err := decodeTree(data)
	if err != nil || len(root) != 1 || root[0].kind != directory {
		g.refuse(top, misnamed)
		return extent{}
	}
	return g.directory(root[0].entry, 0)
}

// content returns an entry's chunks. It checks their total against the entry's size, because other code trusts that size when it
// decides what to read into memory.
func (g *gaps) content(e entry) (chunks []hash, here extent) {
	chunks, most := []hash{e.hash}, max(e.size, 0)
	if e.size > smallChunk {
		list, ok := g.read(e.hash, (min(e.size, fineSpan)/leastChunk+e.size/largeChunk+2)*int64(len(hash{})))
		if !ok {
			return nil, here
		}
		if len(list)%len(hash{}) != 0 {
			g.refuse(e.hash, missized)
			return nil, here
		}
		chunks = nil
		for name := range slices.Chunk(list, len(hash{})) {
			chunks = append(chunks, hash(name))
		}
		most = smallChunk
		if e.size > fineSpan {
			most = largeChunk
		}
	}
	here.whole = true
	for _, name := range chunks {
		size, there := g.has(name, most)
		here.bytes, here.whole = here.bytes+size, here.whole && there
	}
	if here.bytes > e.size || here.whole && here.bytes < e.size {
		g.refuse(e.hash, missized)
		return nil, extent{}
	}
	return chunks, here
}

func (g *gaps) directory(e entry, depth int) extent {
	e.name, e.mode = "", 0
	here, known := g.complete[e]
	if !known {
		here, known = g.partial[e]
	}
	if !known && depth <= maxDepth {
		here = g.below(e, depth)
		if here.whole {
			g.complete[e] = here
		} else {
			g.partial[e] = here
		}
	}
	if here.paths > maxPaths || depth+here.depth > maxDepth {
		g.refuse(e.hash, fmt.Sprintf("passes the limit of %d paths, or of %d levels", maxPaths, maxDepth))
		return extent{}
	}
	return here
}

func (g *gaps) below(e entry, depth int) (here extent) {
	children, whole := g.children(e)
	for _, child := range children {
		part := extent{whole: true}
		switch {
		case len(g.wanted) >= maxWants || g.failure != nil:
			return here
		case child.kind == directory:
			part = g.directory(child.entry, depth+1)
		case child.kind == file && !g.listings:
			_, part = g.content(child.entry)
		}
		here.bytes, here.paths, here.depth = here.bytes+part.bytes, here.paths+part.paths+1, max(here.depth, part.depth+1)
		whole = whole && part.whole
	}
	here.whole = whole
	return here
}

func (g *gaps) children(e entry) ([]*node, bool) {
	if e.size > maxListing {
		g.refuse(e.hash, misnamed)
		return nil, false
	}
	chunks, here := g.content(e)
	if !here.whole {
		return nil, false
	}
	var listing []byte
	for _, name := range chunks {
		data, ok := g.read(name, largeChunk)
		if !ok {
			return nil, false
		}
		listing = append(listing, data...)
	}
	children, err := decodeTree(listing)
	if err != nil {
		g.refuse(e.hash, misnamed)
	}
	return children, err == nil
}

// incoming marks as live the objects that a workspace has received so far.
func (m marker) incoming(w Workspace) {
	list, _ := disk.ReadFile(filepath.Join(w.Scratch(), incomingFile))
	search := newGaps(m.store)
	search.found = func(name hash) { m.live[name] = true }
	for top := range slices.Chunk(list[:len(list)-len(list)%len(hash{})], len(hash{})) {
		search.tree(hash(top))
	}
}
