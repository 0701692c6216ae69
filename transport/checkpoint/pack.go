package checkpoint

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/klauspost/compress/zstd"

	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
)

// A pack is packMagic, a format byte, the objects, their index, and the index's length in 8 bytes. An index entry is a hash,
// followed by the object's stored length and its size as varints. The object is compressed with zstd if its stored length is less
// than its size. A pack is named after the hash of its index. A later format must use another naming scheme: a pack whose name
// matches its index is read whatever its header says, since an unknown format byte may be a flipped bit.
const (
	packMagic  = "agentsctl pack\n"
	packFormat = 1
	headerSize = len(packMagic) + 1
	footerSize = 8
	packSuffix = ".pack"
	// maxRatio is the most that zstd can compress by: a block of 128 KiB takes 4 bytes or more.
	maxRatio = 32 << 10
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
			zstd.WithWindowSize(largeChunk), zstd.WithEncoderConcurrency(workers()))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
	})
	buffers = sync.Pool{New: func() any { return new([]byte) }}
)

// packWriter collects objects into one new pack. It creates no file until it is given an object. It is safe for concurrent use.
type packWriter struct {
	store *Store
	// path is the same for each pack of a workspace, so a crash leaves at most one temporary file.
	path string

	mu    sync.Mutex
	taken map[hash]bool
	file  *os.File
	out   *bufio.Writer
	index []byte
}

func (s *Store) newPack(dir string) *packWriter {
	return &packWriter{store: s, path: filepath.Join(dir, "pack.tmp"), taken: map[hash]bool{}}
}

// put is an objectSink that adds an object unless the store has an undamaged copy. It verifies the stored copy, so saving the
// same content again repairs any damage.
func (w *packWriter) put(name hash, data []byte) error {
	for _, at := range w.store.copies(name) {
		if _, err := w.store.read(name, at); err == nil {
			return nil
		}
	}
	return w.add(name, data)
}

func (w *packWriter) add(name hash, data []byte) error {
	if !w.take(name) {
		return nil
	}
	encoder, err := compressor()
	if err != nil {
		return err
	}
	buffer, _ := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = encoder.EncodeAll(data, (*buffer)[:0])
	if len(*buffer) >= len(data) {
		return w.write(name, data, len(data))
	}
	return w.write(name, *buffer, len(data))
}

func (w *packWriter) take(name hash) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.taken[name]
	w.taken[name] = true
	return !taken
}

func (w *packWriter) write(name hash, stored []byte, size int) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		w.file, err = disk.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		w.out = bufio.NewWriterSize(faulty{w.file}, 256<<10)
		_, _ = w.out.Write(append([]byte(packMagic), packFormat)) // A bufio.Writer repeats its error.
	}
	w.index = binary.AppendUvarint(binary.AppendUvarint(append(w.index, name[:]...), uint64(len(stored))), uint64(size))
	_, err = w.out.Write(stored)
	return err
}

// faulty lets a test fail a write, or kill the process at it.
type faulty struct{ io.Writer }

func (w faulty) Write(data []byte) (int, error) {
	if err := failpoint.Write(); err != nil {
		return 0, err
	}
	return w.Writer.Write(data)
}

// commit makes the pack durable, and only then adds it to the store.
func (w *packWriter) commit() error {
	if w.file == nil {
		return nil
	}
	_, _ = w.out.Write(w.index)
	_, _ = w.out.Write(binary.BigEndian.AppendUint64(nil, uint64(len(w.index))))
	if err := errors.Join(w.out.Flush(), w.file.Sync(), failpoint.Write()); err != nil {
		return err
	}
	failpoint.Reach("before-pack")
	name := hashOf(w.index).String() + packSuffix
	if err := disk.Publish(w.path, filepath.Join(w.store.packs, name)); err != nil {
		return err
	}
	err := errors.Join(w.store.add(name, w.index), w.file.Close())
	w.file, w.index = nil, nil
	return err
}

// close removes the temporary file, which is either this pack if it was not committed, or an earlier pack that a crash left.
func (w *packWriter) close() {
	if w.file != nil {
		_ = w.file.Close()
	}
	_ = os.Remove(w.path)
}

// readIndex returns a pack's index, checked against the pack's name.
func readIndex(path string) ([]byte, error) {
	pack, err := disk.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer pack.Close()
	size, err := pack.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	index, err := findIndex(pack, size)
	if err != nil {
		return nil, err
	}
	if hashOf(index).String()+packSuffix == filepath.Base(path) {
		return index, checkSizes(index, size)
	}
	var header [headerSize]byte
	_, _ = pack.ReadAt(header[:], 0) // A pack that is too short counts as damaged.
	if version := header[headerSize-1]; string(header[:headerSize-1]) == packMagic && version > packFormat {
		return nil, fmt.Errorf("%s has format %d, and this runner reads up to %d; upgrade agentsctl", path, version, packFormat)
	}
	return nil, errMalformed
}

// checkSizes refuses sizes that the pack could not hold, since reads allocate buffers of those sizes.
func checkSizes(index []byte, packSize int64) error {
	for d := (decoder{data: index}); len(d.data) > 0; {
		d.take(uint64(len(hash{})))
		if stored, size := d.number(), d.number(); d.failed || stored > uint64(packSize) || size > min(stored*maxRatio, math.MaxUint32) {
			return errMalformed
		}
	}
	return nil
}

// findIndex reads the index that the footer points to. It returns nil if the footer is invalid.
func findIndex(pack *os.File, size int64) ([]byte, error) {
	end := size - footerSize
	if end < int64(headerSize) {
		return nil, nil
	}
	var footer [footerSize]byte
	if _, err := pack.ReadAt(footer[:], end); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint64(footer[:])
	if length > uint64(end) {
		return nil, nil
	}
	index := make([]byte, length)
	_, err := pack.ReadAt(index, end-int64(length))
	return index, err
}
