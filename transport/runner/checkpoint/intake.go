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
	// incomingFile lists the trees that a workspace is being sent. A sweep keeps whatever of them has
	// arrived, so a transfer that is cut short goes on from there.
	incomingFile = "incoming"
	// Objects wait in memory up to these limits, or each level of a tree would make a pack.
	maxWaiting  = 4 << 20
	longestWait = 2 * time.Second
	maxWants    = 1 << 14
	// maxListing is far past any real directory's.
	maxListing = 256 << 20
)

// intake is what a store knows of the trees that it is being sent. Losing it costs only work.
type intake struct {
	sync.Mutex
	waiting map[hash]object
	bytes   int
	since   time.Time
	// complete holds the bytes in each directory that has all arrived. A sweep voids it.
	complete map[entry]int64
	sweeps   int64
}

// Wanted is what a store lacks of some trees.
type Wanted struct {
	// List is empty once they are whole, durable and pinned. More may be wanted when these have come.
	List []byte `json:"list"`
	// Present counts the bytes of the files that are there.
	Present int64 `json:"present"`
}

// Lacks says what to send next, from the top of the trees down. With listings, no file's content is wanted.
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
		search := &gaps{store: w.Store, waiting: in.waiting, complete: in.complete, listings: listings, wanted: map[hash]bool{}}
		if listings {
			search.complete = map[entry]int64{}
		}
		for _, top := range tops {
			search.tree(top)
		}
		if wanted = (Wanted{search.list, search.present}); search.failure != nil {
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
			in.complete, in.sweeps = map[entry]int64{}, sweeps
		}
		return use(in)
	})
}

// expect does not sync: without the file, a sweep only makes more be sent again.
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

// Take takes in a parcel, if each of its objects matches its hash.
func (w Workspace) Take(parcel []byte) error {
	objects, err := unpack(parcel)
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
		if in.bytes += len(parcel); in.bytes < maxWaiting && time.Since(in.since) < longestWait {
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
	if clear(in.waiting); err != nil {
		clear(in.complete)
	}
	in.bytes = 0
	return err
}

// gaps walks as much of a tree as has arrived.
type gaps struct {
	store    *Store
	waiting  map[hash]object
	complete map[entry]int64
	listings bool
	// found, if it is set, is told of each object that is there, and nothing is wanted.
	found func(hash)

	wanted  map[hash]bool
	list    []byte
	present int64
	failure error
}

func (g *gaps) want(name hash, most int64) {
	if g.found == nil && !g.wanted[name] && len(g.wanted) < maxWants {
		g.wanted[name], g.list = true, want{name, most}.append(g.list)
	}
}

func (g *gaps) has(name hash, most int64) bool {
	if _, waits := g.waiting[name]; !waits && !g.store.has(name) {
		g.want(name, most)
		return false
	}
	if g.found != nil {
		g.found(name)
	}
	return true
}

// read wants again an object that is damaged.
func (g *gaps) read(name hash, most int64) (data []byte, ok bool) {
	if !g.has(name, most) {
		return nil, false
	}
	var err error
	if o, waits := g.waiting[name]; waits {
		data, err = o.open()
	} else {
		data, err = g.store.get(name)
	}
	if err != nil {
		g.want(name, most)
	}
	return data, err == nil
}

func (g *gaps) refuse(name hash) {
	g.failure = fmt.Errorf("the tree that was sent is refused: object %.12s is %w, or has a name that would lead out of its directory", name, errMalformed)
}

func (g *gaps) tree(top hash) {
	const mostOfTop = 128
	if data, ok := g.read(top, mostOfTop); ok {
		if root, err := decodeTree(data); err != nil || len(root) != 1 || root[0].kind != directory {
			g.refuse(top)
		} else {
			g.directory(root[0].entry)
		}
	}
}

// content returns an entry's chunks, and whether all are there.
func (g *gaps) content(e entry) (chunks []hash, whole bool) {
	if e.size <= smallChunk {
		return []hash{e.hash}, g.has(e.hash, e.size)
	}
	list, ok := g.read(e.hash, (min(e.size, fineSpan)/leastChunk+e.size/largeChunk+2)*int64(len(hash{})))
	if ok && len(list)%len(hash{}) != 0 {
		g.refuse(e.hash)
		return nil, false
	}
	most, there := int64(smallChunk), int64(0)
	if e.size > fineSpan {
		most = largeChunk
	}
	for name := range slices.Chunk(list, len(hash{})) {
		if chunks = append(chunks, hash(name)); g.has(hash(name), most) {
			there++
		}
	}
	if whole = ok && there == int64(len(chunks)); ok && !whole && e.kind == file {
		g.present += e.size / int64(len(chunks)) * there
	}
	return chunks, whole
}

func (g *gaps) directory(e entry) (whole bool) {
	e.name, e.mode = "", 0
	if size, known := g.complete[e]; known {
		g.present += size
		return true
	}
	children, whole := g.children(e)
	before := g.present
	for _, child := range children {
		switch {
		case len(g.wanted) >= maxWants || g.failure != nil:
			return false
		case child.kind == directory:
			whole = g.directory(child.entry) && whole
		case child.kind == file && !g.listings:
			if _, there := g.content(child.entry); there {
				g.present += child.size
			} else {
				whole = false
			}
		}
	}
	if whole {
		g.complete[e] = g.present - before
	}
	return whole
}

func (g *gaps) children(e entry) ([]*node, bool) {
	chunks, whole := g.content(e)
	if !whole {
		return nil, false
	}
	var listing []byte
	for _, name := range chunks {
		data, ok := g.read(name, largeChunk)
		if !ok {
			return nil, false
		}
		if listing = append(listing, data...); len(listing) > maxListing {
			break
		}
	}
	children, err := decodeTree(listing)
	if err != nil || int64(len(listing)) != e.size {
		g.refuse(e.hash)
		return nil, false
	}
	return children, true
}

// incoming marks what a workspace has been sent so far.
func (m marker) incoming(w Workspace) {
	list, _ := disk.ReadFile(filepath.Join(w.Scratch(), incomingFile))
	search := &gaps{store: m.store, complete: map[entry]int64{}, found: func(name hash) { m.live[name] = true }}
	for top := range slices.Chunk(list[:len(list)-len(list)%len(hash{})], len(hash{})) {
		search.tree(hash(top))
	}
}
