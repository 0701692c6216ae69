package checkpoint

import (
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

// Store is the objects that all workspaces under one root share. Packs are only
// ever added, so several processes may use a store at once.
type Store struct {
	packs string

	mu      sync.RWMutex
	loaded  map[string]bool
	objects map[hash]location
}

// Open reads the indexes of the store in dir, creating it if need be.
func Open(dir string) (*Store, error) {
	s := &Store{packs: filepath.Join(dir, "packs"), loaded: map[string]bool{}, objects: map[hash]location{}}
	if err := disk.MakeDir(s.packs); err != nil {
		return nil, err
	}
	return s, s.refresh()
}

// refresh takes in packs that another process added.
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
	// New checkpoints will lean on these packs, and their writer may have died before syncing.
	if err := disk.Sync(s.packs); err != nil {
		return err
	}
	for _, pack := range packs {
		index, err := readIndex(filepath.Join(s.packs, pack.Name()))
		if err == nil {
			err = s.add(pack.Name(), index)
		}
		// A damaged pack's objects count as missing: saved again when met, reported when needed.
		if err != nil && !errors.Is(err, errMalformed) {
			return err
		}
	}
	return nil
}

func (s *Store) add(pack string, index []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded[pack] = true
	offset := int64(headerSize)
	for d := (decoder{data: index}); len(d.data) > 0; {
		name := hash(d.take(uint64(len(hash{}))))
		at := location{pack: pack, offset: offset, stored: uint32(d.number()), size: uint32(d.number())}
		if d.failed {
			return errMalformed
		}
		s.objects[name] = at
		offset += int64(at.stored)
	}
	return nil
}

func (s *Store) locate(name hash) (location, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	at, found := s.objects[name]
	return at, found
}

func (s *Store) has(name hash) bool {
	_, found := s.locate(name)
	return found
}

// get returns an object's bytes, checked against its hash.
func (s *Store) get(name hash) ([]byte, error) {
	if !s.has(name) {
		if err := s.refresh(); err != nil {
			return nil, err
		}
	}
	at, found := s.locate(name)
	if !found {
		return nil, fmt.Errorf("the checkpoint store is damaged: no sound pack in %s holds object %.12s", s.packs, name)
	}
	pack, err := os.Open(filepath.Join(s.packs, at.pack))
	if err != nil {
		return nil, err
	}
	defer pack.Close()
	data := make([]byte, at.stored)
	if _, err = pack.ReadAt(data, at.offset); err == nil && at.stored < at.size {
		data, err = decompress(data, at.size)
	}
	if err != nil || hashOf(data) != name {
		return nil, errors.Join(fmt.Errorf("the checkpoint store is damaged: object %.12s in %s does not match its hash", name, pack.Name()), err)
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

func (s *Store) tree(name hash) ([]entry, error) {
	data, err := s.get(name)
	if err != nil {
		return nil, err
	}
	entries, err := decodeTree(data)
	if err != nil {
		return nil, fmt.Errorf("tree %.12s is %w", name, err)
	}
	return entries, nil
}

// copyFile writes a file's content to out, a chunk at a time.
func (s *Store) copyFile(out io.Writer, e entry) error {
	chunks := e.hash[:]
	if e.size > chunkSize {
		var err error
		if chunks, err = s.get(e.hash); err != nil {
			return err
		}
	}
	if len(chunks)%len(hash{}) != 0 {
		return fmt.Errorf("the list of chunks %.12s is %w", e.hash, errMalformed)
	}
	for name := range slices.Chunk(chunks, len(hash{})) {
		data, err := s.get(hash(name))
		if err != nil {
			return err
		}
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	return nil
}
