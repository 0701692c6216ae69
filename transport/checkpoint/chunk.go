package checkpoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

// Content of up to smallChunk bytes is one object. Longer content is cut at content-defined boundaries, so
// after an edit only the chunks around it are stored again. Past fineSpan the chunks are large and of fixed
// size, which keeps the index of a huge file small.
//
// These figures decide every hash, so they are part of the format.
const (
	leastChunk = 16 << 10
	smallChunk = 64 << 10
	fineSpan   = 8 << 20
	largeChunk = 1 << 20
	// cutBits makes one position in 16 Ki the end of a chunk.
	cutBits = 14
)

// objectSink receives each object of some content. It must not retain data after it returns.
type objectSink func(name hash, data []byte) error

func keepNothing(hash, []byte) error { return nil }

func (keep objectSink) object(data []byte) (hash, error) {
	name := hashOf(data)
	return name, keep(name, data)
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, largeChunk) }}

// readError marks a failure to read content, as opposed to a failure to store it.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// digest reads content to its end, passes its objects to keep, and returns its size and hash.
func (keep objectSink) digest(content io.Reader) (size int64, name hash, err error) {
	in, _ := readers.Get().(*bufio.Reader)
	defer readers.Put(in)
	in.Reset(content)
	if whole, err := in.Peek(smallChunk + 1); errors.Is(err, io.EOF) {
		name, err = keep.object(whole)
		return int64(len(whole)), name, err
	} else if err != nil {
		return 0, name, readError{err}
	}
	var list []byte
	for {
		chunk, err := nextChunk(in, size)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, name, readError{err}
		}
		if len(chunk) == 0 {
			name, err = keep.object(list)
			return size, name, err
		}
		if name, err = keep.object(chunk); err != nil {
			return 0, name, err
		}
		list = append(list, name[:]...)
		size += int64(len(chunk))
		_, _ = in.Discard(len(chunk)) // It is in the buffer.
	}
}

// listing sets a directory's size and hash from its children.
func (keep objectSink) listing(dir *node) (err error) {
	var listing []byte
	for _, child := range dir.children {
		listing = child.entry.append(listing)
	}
	dir.size = int64(len(listing))
	if dir.size > smallChunk {
		_, dir.hash, err = keep.digest(bytes.NewReader(listing))
	} else {
		dir.hash, err = keep.object(listing)
	}
	return err
}

// top stores the object that names a whole tree.
func (keep objectSink) top(root *node) (hash, error) { return keep.topNamed(root, rootName) }

func (keep objectSink) topNamed(root *node, name string) (hash, error) {
	named := root.entry
	named.name = name
	return keep.object(named.append(nil))
}

var gear = sync.OnceValue(func() *[256]uint64 {
	var table [256]uint64
	for i := range table {
		sum := hashOf([]byte{byte(i)})
		table[i] = binary.LittleEndian.Uint64(sum[:])
	}
	return &table
})

// nextChunk uses a gear hash, whose top bits depend on the last 64 bytes.
func nextChunk(in *bufio.Reader, offset int64) ([]byte, error) {
	if offset >= fineSpan {
		return in.Peek(largeChunk)
	}
	data, err := in.Peek(smallChunk)
	table, rolling := gear(), uint64(0)
	for i := leastChunk; i < len(data); i++ {
		rolling = rolling<<1 + table[data[i]]
		if rolling>>(64-cutBits) == 0 {
			return data[:i+1], err
		}
	}
	return data, err
}
