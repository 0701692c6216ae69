package cluster

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

const checksumSize = 4

func withChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// verified undoes withChecksum.
func verified(sealed []byte) (data []byte, ok bool) {
	end := len(sealed) - checksumSize
	if end < 0 {
		return nil, false
	}
	return sealed[:end], crc32.Checksum(sealed[:end], castagnoli) == binary.BigEndian.Uint32(sealed[end:])
}

const markSize = 16

// mark notes, outside the log, how far the log has come. So an older copy of the log is not taken for the log. The mark is
// written after the log is synced, and is not synced itself: one that is behind, or lost, only proves less.
type mark struct {
	mu            sync.Mutex
	file          *os.File
	applied, term uint64
}

func openMark(dir string) (*mark, error) {
	file, err := os.OpenFile(filepath.Join(dir, "mark"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	m, content := &mark{file: file}, make([]byte, markSize+checksumSize)
	_, err = file.ReadAt(content, 0)
	if data, ok := verified(content); ok && err == nil {
		m.applied, m.term = binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])
	}
	return m, nil
}

func (m *mark) noteApplied(index uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if index > m.applied { // A state that is being rebuilt passes through lower ones.
		m.applied = index
		m.write()
	}
}

func (m *mark) lastApplied() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.applied
}

func (m *mark) noteTerm(term uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.term = term
	m.write()
}

func (m *mark) write() {
	content := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, m.applied), m.term)
	_, _ = m.file.WriteAt(withChecksum(content), 0)
}

func (m *mark) close() error {
	if err := m.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}
