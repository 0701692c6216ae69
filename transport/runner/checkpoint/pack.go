package checkpoint

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/klauspost/compress/zstd"

	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
)

// A pack is packMagic, a format byte, the objects, their index, and the index's
// length in 8 bytes. An index entry is a hash, then as varints the object's stored
// length and its size; it is zstd if the first is smaller. A pack is named for the
// hash of its index.
const (
	packMagic  = "agentsctl pack\n"
	packFormat = 1
	headerSize = len(packMagic) + 1
	footerSize = 8
	packSuffix = ".pack"
)

// location is where an object is.
type location struct {
	pack         string
	offset       int64
	stored, size uint32
}

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(chunkSize), zstd.WithEncoderConcurrency(workers()))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
	})
	buffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}
)

func takeBuffer() *[chunkSize]byte {
	buffer, _ := buffers.Get().(*[chunkSize]byte)
	return buffer
}

// packWriter collects the objects that a store lacks. With none, it touches no file.
type packWriter struct {
	store *Store
	// path is the same for each pack of a workspace, so a crash leaves one leftover at most.
	path string

	mu    sync.Mutex
	taken map[hash]bool
	file  *os.File
	out   *bufio.Writer
	index []byte
}

// put is safe for concurrent use.
func (w *packWriter) put(name hash, data []byte) error {
	if w.store.has(name) || !w.take(name) {
		return nil
	}
	encoder, err := compressor()
	if err != nil {
		return err
	}
	buffer := takeBuffer()
	defer buffers.Put(buffer)
	stored := encoder.EncodeAll(data, buffer[:0])
	if len(stored) >= len(data) {
		stored = data
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		if w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
		w.out = bufio.NewWriterSize(w.file, 256<<10)
		_, _ = w.out.Write(append([]byte(packMagic), packFormat)) // A bufio.Writer repeats its error.
	}
	w.index = binary.AppendUvarint(binary.AppendUvarint(append(w.index, name[:]...), uint64(len(stored))), uint64(len(data)))
	_, err = w.out.Write(stored)
	return err
}

func (w *packWriter) take(name hash) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.taken[name]
	w.taken[name] = true
	return !taken
}

// commit makes the pack durable, and only then a part of the store.
func (w *packWriter) commit() error {
	if w.file == nil {
		return nil
	}
	_, _ = w.out.Write(w.index)
	_, _ = w.out.Write(binary.BigEndian.AppendUint64(nil, uint64(len(w.index))))
	if err := errors.Join(w.out.Flush(), w.file.Sync()); err != nil {
		return err
	}
	failpoint.Reach("before-pack")
	name := hashOf(w.index).String() + packSuffix
	if err := disk.Publish(w.path, filepath.Join(w.store.packs, name)); err != nil {
		return err
	}
	return w.store.add(name, w.index)
}

// close removes the pack if it was not committed.
func (w *packWriter) close() {
	if w.file != nil {
		_ = w.file.Close()
		_ = os.Remove(w.path)
	}
}

// readIndex returns a pack's index, checked against the pack's name.
func readIndex(path string) ([]byte, error) {
	pack, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer pack.Close()
	info, err := pack.Stat()
	if err != nil {
		return nil, err
	}
	end := info.Size() - footerSize
	if end < int64(headerSize) {
		return nil, errMalformed
	}
	var header [headerSize]byte
	var footer [footerSize]byte
	if _, err := pack.ReadAt(header[:], 0); err != nil {
		return nil, err
	}
	if version := header[headerSize-1]; string(header[:headerSize-1]) == packMagic && version > packFormat {
		return nil, fmt.Errorf("%s has format %d, and this runner reads up to %d; upgrade agentsctl", path, version, packFormat)
	}
	if _, err := pack.ReadAt(footer[:], end); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint64(footer[:])
	if length > uint64(end) {
		return nil, errMalformed
	}
	index := make([]byte, length)
	if _, err := pack.ReadAt(index, end-int64(length)); err != nil {
		return nil, err
	}
	if hashOf(index).String()+packSuffix != filepath.Base(path) {
		return nil, errMalformed
	}
	return index, nil
}
