package shim

import (
	"bytes"
	"io"
	"os"
	"syscall"

	"agentsctl/transport/agent"
	"agentsctl/transport/runner/disk"
)

// longestRead limits one read of a file, since a run can make its files any size. The end is what matters.
const longestRead = 256 << 20

// tail reads the lines that are added to a file.
type tail struct {
	path   string
	offset int64
	lines  lines
}

// read calls use with each line that has been completed since the last call.
func (t *tail) read(use func(line []byte)) {
	info, err := os.Stat(t.path)
	if err != nil || !info.Mode().IsRegular() || info.Size() <= t.offset {
		return
	}
	file, err := disk.OpenFile(t.path, os.O_RDONLY|syscall.O_NONBLOCK) // It may have become a pipe.
	if err != nil {
		return
	}
	defer file.Close()
	t.offset = max(t.offset, info.Size()-longestRead)
	t.lines.use = use
	copied, _ := io.Copy(&t.lines, io.NewSectionReader(file, t.offset, info.Size()-t.offset)) // The next call reads the rest.
	t.offset += copied
}

// lines is a writer that calls use with each whole line, except those that are too long to be an event.
type lines struct {
	use     func(line []byte)
	pending []byte
}

func (l *lines) Write(text []byte) (int, error) {
	for part := range bytes.Lines(text) {
		if len(l.pending) <= agent.MaxEvent {
			l.pending = append(l.pending, part...)
		}
		if part[len(part)-1] != '\n' {
			continue
		}
		if len(l.pending) <= agent.MaxEvent {
			l.use(l.pending)
		}
		l.pending = l.pending[:0]
	}
	return len(text), nil
}
