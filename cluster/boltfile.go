package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// Bolt has no checksums on its pages, and follows whatever they say through a memory map. On a damaged file it panics, faults or
// loops, also in goroutines of its own and in its own check. So the file is read here first, with every number checked.

const (
	boltMagic               = 0xED0CDAED
	branchPage, leafPage    = 1, 2
	bucketElement           = 1
	pageHeaderSize          = 16
	elementSize, bucketSize = 16, 16
	metaSize, metaSumAt     = 64, 56
)

var boltOrder = binary.NativeEndian

type boltMeta struct{ pageSize, root, pages, transaction uint64 }

// boltFile reads a file of bolt's whose buckets hold no further buckets.
type boltFile struct {
	io.ReaderAt
	boltMeta
	seen map[uint64]bool
	// flaw is the first thing that was found wrong. Reading goes on past it, to save what can be saved.
	flaw error
}

// readBolt calls visit with each key that it can reach, and returns the first flaw in the file.
func readBolt(file *os.File, visit func(bucket string, key, value []byte)) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f := &boltFile{ReaderAt: file, seen: map[uint64]bool{}}
	first, firstOK := f.readMeta(0)
	if !firstOK {
		first.pageSize = uint64(os.Getpagesize())
	}
	second, secondOK := f.readMeta(int64(first.pageSize))
	// Bolt would take the other one, and so quietly drop the last write.
	f.require(firstOK && secondOK, "a page at its start is missing or fails its checksum")
	f.boltMeta = first
	if second.transaction > first.transaction {
		f.boltMeta = second
	}
	present := uint64(info.Size()) / f.pageSize
	f.require(present >= f.pages, "it is cut short, at %d of %d bytes", info.Size(), f.pages*f.pageSize)
	f.pages = min(f.pages, present)
	f.walk(f.page(f.root), &keyOrder{}, func(flags uint32, name, bucket []byte) {
		if !f.require(flags == bucketElement && len(bucket) >= bucketSize, "%q is not a bucket", name) {
			return
		}
		top := bucket[bucketSize:] // A small bucket's page lies within its value.
		if root := boltOrder.Uint64(bucket); root != 0 {
			top = f.page(root)
		}
		f.walk(top, &keyOrder{}, func(flags uint32, key, value []byte) {
			if f.require(flags == 0, "a key has the flags %#x", flags) {
				visit(string(name), key, value)
			}
		})
	})
	return f.flaw
}

func (f *boltFile) require(holds bool, format string, args ...any) bool {
	if !holds && f.flaw == nil {
		f.flaw = fmt.Errorf(format, args...)
	}
	return holds
}

func (f *boltFile) readMeta(at int64) (boltMeta, bool) {
	meta := make([]byte, metaSize)
	_, err := f.ReadAt(meta, at+pageHeaderSize)
	sum := fnv.New64a()
	_, _ = sum.Write(meta[:metaSumAt])
	if err != nil || boltOrder.Uint32(meta) != boltMagic || sum.Sum64() != boltOrder.Uint64(meta[metaSumAt:]) {
		return boltMeta{}, false
	}
	return boltMeta{
		pageSize: uint64(boltOrder.Uint32(meta[8:])), root: boltOrder.Uint64(meta[16:]),
		pages: boltOrder.Uint64(meta[40:]), transaction: boltOrder.Uint64(meta[48:]),
	}, true
}

// page returns a page with those that continue it, or nil.
func (f *boltFile) page(id uint64) []byte {
	if !f.require(id > 1 && id < f.pages, "it refers to page %d, which it lacks", id) {
		return nil
	}
	page := f.read(id, 1)
	last := id + uint64(boltOrder.Uint32(page[12:]))
	if !f.require(boltOrder.Uint64(page) == id && last < f.pages, "page %d has a wrong header", id) {
		return nil
	}
	for each := id; each <= last; each++ {
		if !f.require(!f.seen[each], "page %d is used twice", each) {
			return nil
		}
		f.seen[each] = true
	}
	return append(page, f.read(id+1, last-id)...)
}

func (f *boltFile) read(first, count uint64) []byte {
	pages := make([]byte, count*f.pageSize)
	_, err := f.ReadAt(pages, int64(first*f.pageSize))
	f.require(err == nil || errors.Is(err, io.EOF) && count == 0, "page %d cannot be read: %v", first, err)
	return pages
}

// keyOrder holds what the next key of a bucket must follow: the last key, and the key by which a branch leads to it.
type keyOrder struct{ last, floor []byte }

func (f *boltFile) walk(page []byte, order *keyOrder, visit func(flags uint32, key, value []byte)) {
	if !f.require(len(page) >= pageHeaderSize, "a page is too short") {
		return
	}
	kind, count := boltOrder.Uint16(page[8:]), int(boltOrder.Uint16(page[10:]))
	known := kind == leafPage || kind == branchPage && count > 0
	if !f.require(known && pageHeaderSize+count*elementSize <= len(page), "page %d has a wrong header", boltOrder.Uint64(page)) {
		return
	}
	for n := range count {
		element := page[pageHeaderSize+n*elementSize:]
		word := func(i int) uint64 { return uint64(boltOrder.Uint32(element[4*i:])) }
		at, keySize, valueSize := word(0), word(1), uint64(0)
		if kind == leafPage {
			at, keySize, valueSize = word(1), word(2), word(3)
		}
		if !f.require(at+keySize+valueSize <= uint64(len(element)), "a key lies outside page %d", boltOrder.Uint64(page)) {
			continue
		}
		key := element[at : at+keySize]
		f.require(bytes.Compare(key, order.last) > 0 && bytes.Compare(key, order.floor) >= 0, "the keys of page %d are out of order", boltOrder.Uint64(page))
		if kind == branchPage {
			order.floor = key
			f.walk(f.page(boltOrder.Uint64(element[8:])), order, visit)
		} else {
			order.last = key
			visit(uint32(word(0)), key, element[at+keySize:at+keySize+valueSize])
		}
	}
}
