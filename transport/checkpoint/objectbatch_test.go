package checkpoint

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func mustPack(tb testing.TB, data []byte) object {
	tb.Helper()
	o, err := packed(hashOf(data), data, new([]byte))
	if err != nil {
		tb.Fatal(err)
	}
	return o
}

func TestABatchThatUnpacksToTooMuchIsRefused(t *testing.T) {
	largest, vast := mustPack(t, make([]byte, maxObject)), mustPack(t, make([]byte, maxObject+1))
	understated, wrong := vast, largest
	understated.size, wrong.name = uint32(len(vast.stored)+1), hash{}
	for name, c := range map[string]struct {
		packed []byte
		want   string
	}{
		"one vast object":           {vast.append(nil), "malformed"},
		"more than it says it is":   {understated.append(nil), "damaged"},
		"many that are each lawful": {bytes.Repeat(largest.append(nil), 3), "malformed"},
		// Opening the first would have found it damaged.
		"before any is opened": {slices.Concat(wrong.append(nil), bytes.Repeat(largest.append(nil), 1000)), "malformed"},
	} {
		if _, err := unpack(c.packed); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
	if _, err := unpack(largest.append(nil)); err != nil {
		t.Errorf("the largest object: %v", err)
	}
}

func TestNoListOfWantsMakesAVastBatch(t *testing.T) {
	w, data := receiver(t), make([]byte, smallChunk)
	writeFile(t, w.Dir, "zeros", string(data))
	found, err := w.Scan(t.Context())
	if err == nil {
		_, _, err = w.Save(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	list := bytes.Repeat(want{name: hashOf(data)}.append(nil), 1000)
	_, errFiles := found.Supply(t.Context(), list)
	if _, errStore := w.Store.Supply(list); errFiles == nil || errStore == nil {
		t.Errorf("got %v from the files, and %v from the store", errFiles, errStore)
	}
}

func FuzzUnpack(f *testing.F) {
	plain, compressed := mustPack(f, []byte("plain")), mustPack(f, bytes.Repeat([]byte("again and "), 100))
	both := compressed.append(plain.append(nil))
	for _, seed := range [][]byte{nil, mustPack(f, nil).append(nil), plain.append(nil), compressed.append(nil), both, both[:len(both)-1]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		counted := contentOf(packed) // It is given what has not been checked.
		objects, err := unpack(packed)
		if err != nil {
			if objects != nil {
				t.Fatalf("%d objects came with %v", len(objects), err)
			}
			return
		}
		var size int64
		for _, o := range objects {
			data := o.stored
			if len(data) < int(o.size) { // As a store would read it.
				data, err = decompress(data, o.size)
			}
			size += int64(len(data))
			if err != nil || hashOf(data) != o.name {
				t.Fatalf("object %s was accepted, and does not match its hash (%v)", o.name, err)
			}
		}
		if size != counted || size > maxObjectBatch {
			t.Fatalf("it holds %d bytes, and was counted as %d", size, counted)
		}
	})
}
