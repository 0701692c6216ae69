package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"agentsctl/transport/runner/disk"
)

// A pack is rewritten without its dead objects once they make up this share of it.
const worthRepacking = 10 // Percent.

// Sweep removes the objects that no workspace has pinned. It can be interrupted at any point without damage to a pinned tree. If
// it cannot read a pinned tree, it removes nothing.
func (s *Store) Sweep() error {
	lock, err := s.lock(disk.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := errors.Join(s.refresh(), lock.Truncate(s.sweeps+1)); err != nil {
		return err
	}
	m := marker{store: s, live: map[hash]bool{}, visited: map[entry]bool{}}
	if err := m.pinned(); err != nil {
		return err
	}
	packs := s.sortOut(m.live)
	// Remove the packs with no live object first, since that needs no space and frees some.
	for name, pack := range packs {
		if len(pack.live) == 0 {
			err = errors.Join(err, s.removePack(name))
		}
	}
	for name, pack := range packs {
		if err == nil && len(pack.live) > 0 && pack.dead > 0 && pack.dead*100 >= pack.total*worthRepacking {
			err = s.repack(name, pack.live)
		}
	}
	s.newPack(s.dir).close()
	return err
}

// marker finds the objects that pinned trees need.
type marker struct {
	store   *Store
	live    map[hash]bool
	visited map[entry]bool
}

func (m marker) pinned() error {
	owners, err := os.ReadDir(filepath.Join(m.store.dir, scratchDir))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, owner := range owners {
		if !owner.IsDir() {
			continue
		}
		if err := m.owner(Workspace{Store: m.store, Owner: owner.Name()}); err != nil {
			return fmt.Errorf("no space was freed, because the checkpoints of %s cannot be read: %w; delete the damaged ones, or that plan", owner.Name(), err)
		}
	}
	return err
}

func (m marker) owner(w Workspace) error {
	m.incoming(w)
	pins, err := readPins(w.pinsPath())
	for _, pin := range pins {
		root, err := m.store.root(hash(pin).String())
		if err == nil {
			err = m.mark(root)
		}
		if err != nil {
			return err
		}
		m.live[hash(pin)] = true
	}
	return err
}

func (m marker) mark(n *node) error {
	content := entry{kind: n.kind, size: n.size, hash: n.hash}
	// With `checkpoint: false`, a tree names files that were never stored.
	if n.kind == symlink || m.visited[content] || n.kind == file && !m.store.has(n.hash) {
		return nil
	}
	m.live[n.hash] = true
	if n.kind == file && n.size <= smallChunk {
		return nil
	}
	m.visited[content] = true
	chunks, err := m.store.chunks(n.entry)
	if err != nil {
		return err
	}
	for _, chunk := range chunks {
		m.live[chunk] = true
	}
	children, err := m.store.children(n)
	for _, child := range children {
		if err := m.mark(child); err != nil {
			return err
		}
	}
	return err
}

// packUse is how much of a pack is still needed.
type packUse struct {
	live        map[hash]location
	dead, total int64
}

// sortOut works out which objects of each pack are live. It keeps one copy of each live object, and prefers an undamaged copy.
func (s *Store) sortOut(live map[hash]bool) map[string]*packUse {
	packs := map[string]*packUse{}
	for name := range s.loaded {
		packs[name] = &packUse{live: map[hash]location{}}
	}
	for name := range s.objects {
		copies, chosen := s.copies(name), 0
		if live[name] && len(copies) > 1 {
			chosen = max(0, slices.IndexFunc(copies, func(at location) bool {
				_, err := s.read(name, at)
				return err == nil
			}))
		}
		for i, at := range copies {
			pack := packs[at.pack]
			pack.total += int64(at.stored)
			if live[name] && i == chosen {
				pack.live[name] = at
			} else {
				pack.dead += int64(at.stored)
			}
		}
	}
	return packs
}

func (s *Store) repack(old string, live map[hash]location) error {
	pack := s.newPack(s.dir)
	defer pack.close()
	inOrder := func(a, b hash) int { return cmp.Compare(live[a].offset, live[b].offset) }
	for _, name := range slices.SortedFunc(maps.Keys(live), inOrder) {
		stored, err := s.readStored(live[name])
		if err == nil {
			err = pack.write(name, stored, int(live[name].size))
		}
		if err != nil {
			return err
		}
	}
	if err := pack.commit(); err != nil {
		return err
	}
	return s.removePack(old)
}

func (s *Store) removePack(name string) error {
	return written(func() error { return os.Remove(filepath.Join(s.packs, name)) })
}
