package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// scan hashes a workspace, in parallel, reading only the files that the cache does
// not vouch for. It works through directory handles, so it follows no link and
// meets no limit on the length of a path.
type scan struct {
	ctx     context.Context
	root    string
	exclude patterns
	// listings is given the directories, and contents the files.
	listings, contents keeper
	// listed and kept report whether they can do without one that has not changed.
	listed func(entry) bool
	kept   func(entry) bool
	// began is on the file system's clock. A file that is not older could change
	// again with no change to its stamp, so the next scan reads it again.
	began uint64

	busy chan struct{}
	// seen counts the names, and read the bytes of the files that the cache did not vouch for.
	seen, read atomic.Int64
}

func (s *scan) run(cached *node) (*node, error) {
	s.busy = make(chan struct{}, workers())
	s.busy <- struct{}{}
	var stat unix.Stat_t
	if err := unix.Lstat(s.root, &stat); err != nil {
		return nil, unreadable(s.root, err)
	}
	root := &node{entry: entry{name: rootName, kind: directory, mode: permissions(&stat)}}
	if err := s.directory(unix.AT_FDCWD, s.root, "", root, cached); err != nil {
		return nil, err
	}
	if root.kind == absent {
		return nil, unreadable(s.root, fs.ErrNotExist)
	}
	return root, nil
}

func permissions(stat *unix.Stat_t) uint32 { return uint32(stat.Mode) & 0o7777 } //nolint:unconvert // It is narrower on macOS.

func unreadable(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot read %q: %w; make it readable, or remove it", name, err)
}

// failed lets pass a path that has gone since its directory was read, as when a
// step is running.
func (s *scan) failed(n *node, rel string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		n.kind = absent
		return nil
	}
	return unreadable(path.Join(s.root, rel), err)
}

// openAt does not wait, in case a pipe has just taken a file's place.
func openAt(dir int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// descriptor reads a file with none of an os.File's calls to the poller, which for
// small files are a third of all calls.
type descriptor int

func (fd descriptor) Read(into []byte) (int, error) {
	for {
		switch n, err := unix.Read(int(fd), into); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

func (fd descriptor) names() (names []string, err error) {
	var buffer [8 << 10]byte
	for {
		switch n, err := unix.ReadDirent(int(fd), buffer[:]); {
		case errors.Is(err, unix.EINTR):
		case err != nil || n == 0:
			slices.Sort(names)
			return names, err
		default:
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		}
	}
}

func (s *scan) directory(parent int, name, rel string, n, cached *node) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	dir, err := openAt(parent, name, unix.O_DIRECTORY)
	if err != nil {
		return s.failed(n, rel, err)
	}
	defer unix.Close(dir)
	names, err := descriptor(dir).names()
	if err != nil {
		return s.failed(n, rel, err)
	}

	work, found := crew{busy: s.busy}, make([]node, len(names))
	s.seen.Add(int64(len(names)))
	for i, name := range names {
		found[i].name = name
		work.fail(s.visit(dir, rel, &found[i], named(cached.children, name), &work))
	}
	if err := work.wait(); err != nil {
		return err
	}
	n.children = make([]*node, 0, len(found))
	for i := range found {
		if child := &found[i]; child.kind == special {
			n.litter = append(n.litter, child.name)
		} else if child.kind != absent {
			n.children = append(n.children, child)
		}
	}
	if cached.kind == directory && slices.EqualFunc(n.children, cached.children, func(a, b *node) bool { return a.entry == b.entry }) && s.listed(cached.entry) {
		n.size, n.hash = cached.size, cached.hash
		return nil
	}
	return s.listings.listing(n)
}

// visit fills in n, and leaves to work whatever must be read for it. What is excluded stays absent.
func (s *scan) visit(dir int, parentRel string, n, cached *node, work *crew) error {
	name := n.name
	rel := func() string { return path.Join(parentRel, name) }
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return s.failed(n, rel(), err)
	}
	format := stat.Mode & unix.S_IFMT
	if len(s.exclude) > 0 && s.exclude.match(rel(), format == unix.S_IFDIR) {
		return nil
	}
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
		if cached.stamp == found && cached.size == stat.Size && s.kept(cached.entry) {
			n.size, n.hash = cached.size, cached.hash
		} else {
			work.do(func() error { return s.file(dir, rel(), n) })
		}
	case unix.S_IFLNK:
		var target [unix.PathMax]byte
		length, err := unix.Readlinkat(dir, name, target[:])
		if err != nil {
			return s.failed(n, rel(), err)
		}
		n.kind, n.target = symlink, string(target[:length])
	default:
		n.kind = special
	}
	return nil
}

func (s *scan) file(dir int, rel string, n *node) error {
	in, err := openAt(dir, n.name, 0)
	if err != nil {
		return s.failed(n, rel, err)
	}
	defer unix.Close(in)
	n.size, n.hash, err = s.contents.digest(descriptor(in))
	s.read.Add(n.size + costOfOpening)
	if _, reading := errors.AsType[readError](err); reading {
		return s.failed(n, rel, err)
	}
	return err
}
