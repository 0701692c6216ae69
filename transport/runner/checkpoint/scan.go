package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// scan hashes a workspace, in parallel, reading only the files that the cache does
// not vouch for. It works through directory handles, so it follows no link and
// meets no limit on the length of a path.
type scan struct {
	ctx     context.Context
	root    string
	exclude exclusions
	// pack takes the directories, and the files too if contents is set. It may be nil.
	pack     *packWriter
	contents bool
	// began is on the file system's clock. A file that is not older could change
	// again with no change to its stamp, so the next scan reads it again.
	began uint64

	idle     chan struct{}
	readSome atomic.Bool
}

// run returns the root, and whether the cache needs rewriting.
func (s *scan) run(cached *node) (root *node, stale bool, err error) {
	s.idle = make(chan struct{}, workers()-1)
	var stat unix.Stat_t
	if err := unix.Lstat(s.root, &stat); err != nil {
		return nil, false, s.unreadable("", err)
	}
	root = &node{entry: entry{name: rootName, kind: directory, mode: permissions(&stat)}}
	if err := s.directory(unix.AT_FDCWD, s.root, "", root, cached); err != nil {
		return nil, false, err
	}
	return root, cached == nil || cached.entry != root.entry || s.readSome.Load(), nil
}

func permissions(stat *unix.Stat_t) uint32 { return uint32(stat.Mode) & 0o7777 } //nolint:unconvert // It is narrower on macOS.

func (s *scan) unreadable(rel string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot read %q: %w; make it readable, or remove it", path.Join(s.root, rel), err)
}

func openAt(dir int, name string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

func (s *scan) directory(parent int, name, rel string, n, cached *node) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	dir, err := openAt(parent, name, unix.O_DIRECTORY)
	if err != nil {
		return s.unreadable(rel, err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return s.unreadable(rel, err)
	}
	slices.Sort(names)

	work := crew{idle: s.idle}
	for _, name := range names {
		work.fail(s.visit(int(dir.Fd()), name, rel, n, cached.child(name), &work))
	}
	if err := work.wait(); err != nil {
		return err
	}
	var listing []byte
	for _, child := range n.children {
		listing = child.entry.append(listing)
		n.sheltering = n.sheltering || child.sheltering
		n.littered = n.littered || child.littered
	}
	n.hash = hashOf(listing)
	if s.pack == nil {
		return nil
	}
	return s.pack.put(n.hash, listing)
}

// visit adds one name to parent, and leaves to work whatever must be read for it.
func (s *scan) visit(dir int, name, parentRel string, parent, cached *node, work *crew) error {
	rel := func() string { return path.Join(parentRel, name) }
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return s.unreadable(rel(), err)
	}
	format := stat.Mode & unix.S_IFMT
	if len(s.exclude) > 0 && s.exclude.match(rel(), format == unix.S_IFDIR) {
		parent.excluded, parent.sheltering = append(parent.excluded, name), true
		return nil
	}
	n := &node{entry: entry{name: name}}
	switch format {
	case unix.S_IFDIR:
		n.kind, n.mode = directory, permissions(&stat)
		work.do(func() error { return s.directory(dir, name, rel(), n, cached) })
	case unix.S_IFREG:
		n.kind, n.mode = file, permissions(&stat)
		found := stamp{uint64(stat.Mtim.Nano()), uint64(stat.Ctim.Nano()), stat.Ino}
		if found.ctime < s.began {
			n.stamp = found
		}
		if cached != nil && cached.stamp == found && cached.size == stat.Size && (!s.contents || s.pack.store.has(cached.hash)) {
			n.size, n.hash = cached.size, cached.hash
		} else {
			work.do(func() error { return s.file(dir, rel(), n) })
		}
	case unix.S_IFLNK:
		var target [unix.PathMax]byte
		length, err := unix.Readlinkat(dir, name, target[:])
		if err != nil {
			return s.unreadable(rel(), err)
		}
		n.kind, n.target = symlink, string(target[:length])
	default:
		parent.special, parent.littered = append(parent.special, name), true
		return nil
	}
	parent.children = append(parent.children, n)
	return nil
}

func (s *scan) file(dir int, rel string, n *node) error {
	s.readSome.Store(true)
	in, err := openAt(dir, n.name, 0)
	if err != nil {
		return s.unreadable(rel, err)
	}
	defer in.Close()
	buffer := takeBuffer()
	defer buffers.Put(buffer)

	var chunks []byte
	for length := chunkSize; length == chunkSize; {
		if length, err = io.ReadFull(in, buffer[:]); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return s.unreadable(rel, err)
		}
		if length == 0 && n.size > 0 {
			break
		}
		if n.hash, err = s.keep(buffer[:length]); err != nil {
			return err
		}
		n.size += int64(length)
		chunks = append(chunks, n.hash[:]...)
	}
	if n.size > chunkSize {
		n.hash, err = s.keep(chunks)
		return err
	}
	return nil
}

func (s *scan) keep(data []byte) (hash, error) {
	name := hashOf(data)
	if err := s.ctx.Err(); err != nil || !s.contents {
		return name, err
	}
	return name, s.pack.put(name, data)
}

// crew runs one directory's tasks on idle workers, or on the caller if there are
// none, so a deep tree can neither deadlock nor start a goroutine for each file.
type crew struct {
	idle    chan struct{}
	running sync.WaitGroup
	first   atomic.Pointer[error]
}

func (c *crew) do(task func() error) {
	if c.first.Load() != nil {
		return
	}
	select {
	case c.idle <- struct{}{}:
		c.running.Go(func() {
			c.fail(task())
			<-c.idle
		})
	default:
		c.fail(task())
	}
}

func (c *crew) fail(err error) {
	if err != nil {
		c.first.CompareAndSwap(nil, new(err))
	}
}

func (c *crew) wait() error {
	c.running.Wait()
	if err := c.first.Load(); err != nil {
		return *err
	}
	return nil
}
