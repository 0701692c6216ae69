package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentsctl/transport/runner/disk"
)

// Store holds the objects that all workspaces under one root share. Several processes may use it at once, each with a shared
// lock. Only a sweep removes anything.
type Store struct {
	dir, packs string
	caches     caches
	intake     intake

	// loading is held while the index is brought up to date.
	loading sync.Mutex
	// sweeps is the number of sweeps that had run when the index was last reset.
	sweeps int64

	mu      sync.RWMutex
	loaded  map[string]bool
	objects map[hash]location
	// spares holds additional copies of an object. One may have been stored to replace a damaged first copy.
	spares map[hash][]location
	// whole holds the chunk lists whose chunks are all known to be in the store.
	whole map[hash]bool
}

// NewStore returns the store in dir. It is created, and read, at first use.
func NewStore(dir string) *Store {
	return &Store{dir: dir, packs: filepath.Join(dir, "packs"), sweeps: -1}
}

// lock takes the store's lock, and makes sure that the index names nothing that has
// been swept. The lock file's size counts the sweeps, which works on a full disk too.
func (s *Store) lock(how int) (*os.File, error) {
	if err := disk.MakeDir(s.packs); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(s.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	var sweeps int64
	if err = disk.Flock(lock, how); err == nil {
		sweeps, err = lock.Seek(0, io.SeekEnd)
	}
	if err == nil {
		err = s.startAfter(sweeps)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// use calls do under the shared lock, so that no sweep runs meanwhile.
func (s *Store) use(do func() error) error {
	lock, err := s.lock(disk.Shared)
	if err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

func (s *Store) sweepsSoFar() int64 {
	s.loading.Lock()
	defer s.loading.Unlock()
	return s.sweeps
}

func (s *Store) startAfter(sweeps int64) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.sweeps == sweeps {
		return nil
	}
	s.mu.Lock()
	s.loaded = map[string]bool{}
	s.objects = map[hash]location{}
	s.spares = map[hash][]location{}
	s.whole = map[hash]bool{}
	s.mu.Unlock()
	err := s.refresh()
	if err == nil {
		s.sweeps = sweeps
	}
	return err
}

// refresh loads the packs that other processes have added.
func (s *Store) refresh() error {
	packs, err := os.ReadDir(s.packs)
	if err != nil {
		return err
	}
	s.mu.RLock()
	packs = slices.DeleteFunc(packs, func(p os.DirEntry) bool { return s.loaded[p.Name()] || !strings.HasSuffix(p.Name(), packSuffix) })
	s.mu.RUnlock()
	if len(packs) == 0 {
		return nil
	}
	// New checkpoints will depend on these packs, and their writer may have died before syncing.
	if err := disk.Sync(s.packs); err != nil {
		return err
	}
	for _, pack := range packs {
		index, err := readIndex(filepath.Join(s.packs, pack.Name()))
		if err == nil {
			err = s.add(pack.Name(), index)
		}
		// A damaged pack's objects count as missing. They are stored again when a scan finds them, and
		// reported when they are needed.
		if err != nil && !errors.Is(err, errMalformed) {
			return err
		}
	}
	return nil
}

func (s *Store) add(pack string, index []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loaded[pack] {
		return nil
	}
	s.loaded[pack] = true
	offset := int64(headerSize)
	for d := (decoder{data: index}); len(d.data) > 0; {
		name := hash(d.take(uint64(len(hash{}))))
		at := location{pack: pack, offset: offset, stored: uint32(d.number()), size: uint32(d.number())}
		if d.failed {
			return errMalformed
		}
		if _, again := s.objects[name]; again {
			s.spares[name] = append(s.spares[name], at)
		} else {
			s.objects[name] = at
		}
		offset += int64(at.stored)
	}
	return nil
}

func (s *Store) copies(name hash) []location {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if first, found := s.objects[name]; found {
		return append([]location{first}, s.spares[name]...)
	}
	return nil
}

func (s *Store) has(name hash) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, found := s.objects[name]
	return found
}

// holds reports whether the store has all of an entry's content. A chunk list may be present without its chunks.
func (s *Store) holds(e entry) bool {
	if e.size <= smallChunk || !s.has(e.hash) {
		return s.has(e.hash)
	}
	s.mu.RLock()
	whole := s.whole[e.hash]
	s.mu.RUnlock()
	if whole {
		return true
	}
	chunks, err := s.chunks(e)
	if err != nil || slices.ContainsFunc(chunks, func(chunk hash) bool { return !s.has(chunk) }) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.whole[e.hash] = true
	return true
}

// errDamaged is wrapped by every error that says stored content is missing or wrong.
var errDamaged = errors.New("the checkpoint store is damaged")

// get returns an object's bytes, checked against its hash.
func (s *Store) get(name hash) ([]byte, error) {
	err := fmt.Errorf("%w: no sound pack in %s holds object %.12s", errDamaged, s.packs, name)
	for _, at := range s.copies(name) {
		var data []byte
		if data, err = s.read(name, at); err == nil {
			return data, nil
		}
	}
	return nil, err
}

// fetch is get for an object that another process may have stored.
func (s *Store) fetch(name hash) ([]byte, error) {
	if data, err := s.get(name); err == nil {
		return data, nil
	}
	if err := s.refresh(); err != nil {
		return nil, err
	}
	return s.get(name)
}

func (s *Store) readStored(at location) ([]byte, error) {
	pack, err := disk.OpenFile(filepath.Join(s.packs, at.pack), os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer pack.Close()
	stored := make([]byte, at.stored)
	_, err = pack.ReadAt(stored, at.offset)
	return stored, err
}

func (s *Store) read(name hash, at location) ([]byte, error) {
	data, err := s.readStored(at)
	if err != nil {
		return nil, fmt.Errorf("%w: object %.12s cannot be read: %w", errDamaged, name, err)
	}
	if at.stored < at.size {
		data, err = decompress(data, at.size)
	}
	if err != nil || hashOf(data) != name {
		return nil, fmt.Errorf("%w: object %.12s in %s does not match its hash", errDamaged, name, filepath.Join(s.packs, at.pack))
	}
	return data, nil
}

func decompress(stored []byte, size uint32) ([]byte, error) {
	decoder, err := decompressor()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(stored, make([]byte, 0, size))
}

// chunks returns the objects that, in order, make an entry's content.
func (s *Store) chunks(e entry) ([]hash, error) {
	if e.size <= smallChunk {
		return []hash{e.hash}, nil
	}
	list, err := s.fetch(e.hash)
	if err != nil {
		return nil, err
	}
	if len(list)%len(hash{}) != 0 {
		return nil, fmt.Errorf("the list of chunks %.12s is %w", e.hash, errMalformed)
	}
	var chunks []hash
	for name := range slices.Chunk(list, len(hash{})) {
		chunks = append(chunks, hash(name))
	}
	return chunks, nil
}

// copyContent writes an entry's content to out, a chunk at a time.
func (s *Store) copyContent(out io.Writer, e entry) error {
	chunks, err := s.chunks(e)
	if err != nil {
		return err
	}
	for _, name := range chunks {
		data, err := s.fetch(name)
		if err != nil {
			return err
		}
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// children returns the entries of a directory, and nil for anything else.
func (s *Store) children(n *node) ([]*node, error) {
	if n.kind != directory || n.size == 0 || n.children != nil {
		return n.children, nil
	}
	var listing bytes.Buffer
	if err := s.copyContent(&listing, n.entry); err != nil {
		return nil, err
	}
	children, err := decodeTree(listing.Bytes())
	if err != nil {
		return nil, fmt.Errorf("the directory %.12s is %w", n.hash, err)
	}
	return children, nil
}

// root returns the top directory of a stored tree.
func (s *Store) root(tree string) (*node, error) {
	name, err := parseHash(tree)
	if err != nil {
		return nil, err
	}
	data, err := s.fetch(name)
	if err != nil {
		return nil, err
	}
	top, err := decodeTree(data)
	if err != nil || len(top) != 1 || top[0].kind != directory {
		return nil, fmt.Errorf("%s is not the top of a checkpoint", tree)
	}
	top[0].name = rootName
	return top[0], nil
}
