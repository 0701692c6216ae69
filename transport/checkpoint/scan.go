package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync/atomic"
)

// scan hashes a workspace in parallel, and reads only the files that the stat cache does not show to be unchanged. It works
// through directory handles, so it follows no link and has no limit on the length of a path.
type scan struct {
	ctx      context.Context
	root     string
	exclude  patterns
	skip     map[string]bool
	isSource bool
	acls     *aclFinder
	// listings receives the objects of directories, and contents receives the objects of files.
	listings, contents objectSink
	// listed and kept report whether an unchanged directory or file can be skipped, because its sink does not need it again.
	listed func(entry) bool
	kept   func(entry) bool
	// began is the start of the scan, by the file system's clock. A file that is not older than began could change again without
	// a change to its stamp, so the next scan reads that file again.
	began uint64

	busy chan struct{}
	// seen counts the names. read counts the bytes of the files that were not in the cache.
	seen, read atomic.Int64
}

// status is the result of descriptor.stat, which follows no link.
type status struct {
	kind kind
	mode uint32
	size int64
	stamp
	modified int64
}

func (s *scan) run(cached *node) (*node, error) {
	s.busy = make(chan struct{}, workers())
	s.busy <- struct{}{}
	stat, err := anywhere.stat(s.root)
	if err != nil {
		return nil, unreadable(s.root, err)
	}
	root := &node{entry: entry{name: rootName, kind: directory, mode: stat.mode}}
	if err := s.directory(anywhere, s.root, "", root, cached); err != nil {
		return nil, err
	}
	if root.kind == absent {
		return nil, unreadable(s.root, fs.ErrNotExist)
	}
	return root, nil
}

func unreadable(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot read %q: %w; make it readable, or remove it", name, err)
}

// failed handles an error at a path. It ignores a path that has vanished since its directory was read, as
// happens while a step runs.
func (s *scan) failed(n *node, rel string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		n.kind = absent
		return nil
	}
	return unreadable(path.Join(s.root, rel), err)
}

func (s *scan) directory(parent descriptor, name, rel string, n, cached *node) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	dir, err := parent.openDir(name)
	if err != nil {
		return s.failed(n, rel, err)
	}
	defer dir.close()
	s.acls.look(dir, rel, n.entry)
	names, err := dir.names()
	if err != nil {
		return s.failed(n, rel, err)
	}

	work, found := workerPool{busy: s.busy}, make([]node, len(names))
	defer work.running.Wait() // The runner survives a panic here, and no worker may outlast dir or the locks.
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
			n.unstorable = append(n.unstorable, child.name)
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

// visit fills in n, and hands any reading to the worker pool. An excluded entry keeps the kind absent.
func (s *scan) visit(dir descriptor, parentRel string, n, cached *node, work *workerPool) error {
	name := n.name
	rel := func() string { return path.Join(parentRel, name) }
	if len(s.skip) > 0 && s.skip[rel()] {
		return nil
	}
	stat, err := dir.stat(name)
	if err != nil {
		return s.failed(n, rel(), err)
	}
	if len(s.exclude) > 0 && s.exclude.match(rel(), stat.kind == directory) {
		return nil
	}
	if s.isSource && (stat.kind == file || stat.kind == directory) {
		stat.mode = plainMode(path.Join(s.root, rel()), stat.mode)
	}
	n.modified = stat.modified
	switch stat.kind {
	case directory:
		n.kind, n.mode = directory, stat.mode
		work.do(func() error { return s.directory(dir, name, rel(), n, cached) })
	case file:
		n.kind, n.mode = file, stat.mode
		if stat.ctime < s.began {
			n.stamp = stat.stamp
		}
		if cached.stamp == stat.stamp && cached.size == stat.size && s.kept(cached.entry) {
			n.size, n.hash = cached.size, cached.hash
		} else {
			work.do(func() error { return s.file(dir, rel(), n) })
		}
	case symlink:
		target, err := dir.readLink(name)
		if err != nil {
			return s.failed(n, rel(), err)
		}
		n.kind, n.target = symlink, target
	default:
		n.kind = special
	}
	return nil
}

func (s *scan) file(dir descriptor, rel string, n *node) error {
	in, err := dir.openFile(n.name)
	if err != nil {
		return s.failed(n, rel, err)
	}
	defer in.close()
	n.size, n.hash, err = s.contents.digest(in)
	s.acls.look(in, rel, n.entry)
	s.read.Add(n.size + costOfOpening)
	if _, reading := errors.AsType[readError](err); reading {
		return s.failed(n, rel, err)
	}
	return err
}
