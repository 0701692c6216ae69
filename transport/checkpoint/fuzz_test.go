//go:build unix

package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
)

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func indexEntry(name hash, stored, size uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(name[:], stored), size)
}

// FuzzPack names its pack for the index, so that the index is believed whatever it says.
func FuzzPack(f *testing.F) {
	plain, compressed := mustPack(f, []byte("plain")), mustPack(f, bytes.Repeat([]byte("again and "), 100))
	index := slices.Concat(indexEntry(plain.name, 5, 5), indexEntry(compressed.name, uint64(len(compressed.stored)), uint64(compressed.size)))
	body := slices.Concat(plain.stored, compressed.stored)
	f.Add(body, index, 0)
	f.Add(body, index, 3)
	f.Add(body[1:], index, 0)
	f.Add(body, index[:len(index)-1], 0)
	f.Add(body, indexEntry(plain.name, 1<<30, 1<<30), 0)
	f.Add(body, indexEntry(plain.name, 5, 1<<30), 0)
	f.Add(body, indexEntry(plain.name, math.MaxUint32+6, math.MaxUint32+6), 0)
	f.Fuzz(func(t *testing.T, body, index []byte, cut int) {
		dir := t.TempDir()
		pack := binary.BigEndian.AppendUint64(slices.Concat([]byte(packMagic), []byte{packFormat}, body, index), uint64(len(index)))
		writeFile(t, dir, "packs/"+hashOf(index).String()+packSuffix, string(pack[:len(pack)-min(max(cut, 0), len(pack))]))

		s := NewStore(dir)
		if err := s.use(func() error {
			for name := range s.objects {
				for _, at := range s.copies(name) {
					before := allocated()
					data, err := s.read(name, at)
					if err != nil && !errors.Is(err, errDamaged) || err == nil && hashOf(data) != name {
						t.Errorf("object %s was read as %q, with %v", name, data, err)
					}
					if used := allocated() - before; used > uint64(maxObjectBatch+len(pack)*(maxRatio+1)) {
						t.Fatalf("a pack of %d bytes took %d of memory", len(pack), used)
					}
				}
			}
			w := s.newPack(dir)
			defer w.close()
			return cmp.Or(w.put(plain.name, plain.stored), w.put(hashOf(body), body), w.commit())
		}); err != nil {
			t.Fatalf("one pack stops the whole store: %v", err)
		}

		s = NewStore(dir)
		for _, want := range [][]byte{plain.stored, body} {
			var got []byte
			if err := s.use(func() (err error) { got, err = s.get(hashOf(want)); return err }); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%q was saved beside it, and read back as %q, with %v", want, got, err)
			}
		}
	})
}

func TestTheMostCompressibleObjectIsBelieved(t *testing.T) {
	dir, zeros := t.TempDir(), make([]byte, 8*largeChunk)
	s := NewStore(dir)
	if err := s.use(func() error {
		w := s.newPack(dir)
		defer w.close()
		return cmp.Or(w.put(hashOf(zeros), zeros), w.commit())
	}); err != nil {
		t.Fatal(err)
	}
	s = NewStore(dir)
	if err := s.use(func() error { return s.copyContent(io.Discard, entry{hash: hashOf(zeros)}) }); err != nil {
		t.Error(err)
	}
}

func listingOf(entries ...entry) (listing []byte) {
	for _, e := range entries {
		listing = e.append(listing)
	}
	return listing
}

func FuzzTree(f *testing.F) {
	seeds := forgery{}
	text, dir := seeds.file("b", "text"), seeds.dir("c")
	f.Add(listingOf(linkEntry("a", "x"), text, dir))
	f.Add(listingOf(linkEntry("c", "x"), dir))
	f.Add(listingOf(seeds.dir(".."), seeds.file("../outside/file", "x")))
	f.Add(listingOf(seeds.dir(".git"), seeds.file("\xff\n\\", "x")))
	f.Fuzz(func(t *testing.T, listing []byte) {
		nodes, err := decodeTree(listing)
		if err != nil {
			return
		}
		var entries []entry
		for i, n := range nodes {
			if !filepath.IsLocal(n.name) || filepath.Base(n.name) != n.name || n.name == "." || i > 0 && nodes[i-1].name >= n.name {
				t.Fatalf("the name %q was accepted", n.name)
			}
			entries = append(entries, n.entry)
		}
		if back, err := decodeTree(listingOf(entries...)); err != nil || !reflect.DeepEqual(back, nodes) {
			t.Fatalf("%+v read back as %+v, with %v", entries, back, err)
		}
		checksOutInPlace(t, entries)
	})
}

// checksOutInPlace keeps the entries' names and kinds. It gives them content that is there, and points each link next door.
func checksOutInPlace(t *testing.T, entries []entry) {
	w, f, fits := receiver(t), forgery{}, true
	for i, e := range entries {
		fits = fits && len(e.name) <= 255
		switch e.kind {
		case symlink:
			entries[i] = linkEntry(e.name, outside(w))
		case directory:
			entries[i] = f.dir(e.name, f.file("file", "x"))
		default:
			entries[i] = f.file(e.name, "x")
		}
	}
	tree, sandbox := f.tree(entries...), filepath.Join(filepath.Dir(w.Dir), "sandbox")
	expectUntouched(t, w, sandbox)
	f.push(t, w)
	err := w.Store.CheckOut(t.Context(), tree, sandbox)
	if !fits || runtime.GOOS != "linux" { // Other systems fold or refuse some names.
		return
	}
	w.Dir = sandbox
	saved, _, errSave := w.Save(t.Context())
	if err = cmp.Or(err, errSave); err != nil || saved.Tree != tree {
		t.Fatalf("%+v was checked out as another tree, with %v", entries, err)
	}
}

// FuzzStatCache gives its file the right hash, so that all of it is decoded.
func FuzzStatCache(f *testing.F) {
	seeds := forgery{}
	tree := &node{entry: seeds.dir(rootName), children: []*node{
		{entry: seeds.file("a", "text"), stamp: stamp{1, 2, math.MaxUint64}},
		{entry: seeds.dir("b"), children: []*node{{entry: linkEntry("c", "../a")}}},
	}}
	whole := tree.append(nil)
	f.Add(whole, uint(0))
	f.Add(whole[:len(whole)-1], uint(300))
	f.Add(binary.AppendUvarint(append(seeds.dir(rootName).append(nil), 0, 0, 0), math.MaxUint64), uint(1))
	f.Fuzz(func(t *testing.T, body []byte, bit uint) {
		dir := t.TempDir()
		load := func(data []byte) *node {
			writeFile(t, dir, "cache", string(data))
			return loadCache(filepath.Join(dir, "cache"))
		}
		data := append([]byte(cacheMagic), body...)
		sum, before := hashOf(data), allocated()
		root := load(append(data, sum[:]...))
		if used := allocated() - before; used > uint64(1<<20+100*len(body)) {
			t.Fatalf("a cache of %d bytes took %d of memory", len(body), used)
		}
		if root == nothing {
			return
		}
		saveCache(filepath.Join(dir, "saved"), root)
		saved, err := os.ReadFile(filepath.Join(dir, "saved"))
		if back := load(saved); err != nil || !reflect.DeepEqual(back, root) {
			t.Fatalf("%+v read back as %+v, with %v", root, back, err)
		}
		at := bit / 8 % uint(len(saved))
		saved[at] ^= 1 << (bit % 8)
		if load(saved) != nothing || load(saved[:at]) != nothing {
			t.Fatalf("damage at byte %d was not seen", at)
		}
	})
}
