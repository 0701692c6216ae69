package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	record "agentsctl/domain/checkpoint"
)

// Scanned is a directory as a scan found it. It supplies the tree's objects from the files themselves, so
// nothing is stored twice.
type Scanned struct {
	record.Content
	// Times names the tree that says when its files were last changed.
	Times string
	dir   string
	root  *node

	mu sync.Mutex
	// made holds the listings and the chunk lists in memory. places says where in the files every other object is.
	made   map[hash][]byte
	places map[hash]place
	// large holds the files that have yet to be cut into chunks.
	large map[hash]place
}

type place struct {
	dir, name    string
	offset, size int64
}

func (p place) path() string { return path.Join(p.dir, p.name) }

// ErrChanged means that the directory has to be scanned again.
var ErrChanged = errors.New("changed while it was being sent")

// Scan hashes the workspace, and stores nothing but its stat cache.
func (w Workspace) Scan(ctx context.Context) (*Scanned, error) {
	root, err := w.scan(ctx, nil)
	if err != nil {
		return nil, err
	}
	o := &Scanned{dir: w.Dir, root: root, made: map[hash][]byte{}, places: map[hash]place{}, large: map[hash]place{}}
	top, err := objectSink(o.remember).top(root)
	o.Tree = top.String()
	times, errTimes := root.times(o.remember, w.Note)
	o.Times, err = times.String(), errors.Join(err, errTimes)
	root.tally("", &o.Content)
	root.walk("", func(at string, dir *node) {
		err = errors.Join(err, objectSink(o.remember).listing(new(*dir)))
		for _, child := range dir.children {
			if found := (place{dir: at, name: child.name, size: child.size}); child.kind == file && child.size <= smallChunk {
				o.places[child.hash] = found
			} else if child.kind == file {
				o.large[child.hash] = found
			}
		}
	})
	return o, err
}

func (o *Scanned) remember(name hash, data []byte) error {
	o.made[name] = slices.Clone(data)
	return nil
}

// Named returns the paths of all entries with the given name.
func (o *Scanned) Named(name string) (paths []string) {
	o.root.walk("", func(at string, dir *node) {
		if named(dir.children, name) != nothing {
			paths = append(paths, path.Join(at, name))
		}
	})
	return paths
}

// Supply is Store.Supply for the directory.
func (o *Scanned) Supply(ctx context.Context, list []byte) (objects []byte, err error) {
	wants, err := readWants(list)
	if err != nil {
		return nil, err
	}
	files := &reading{Scanned: o}
	defer files.close()
	objects = make([]byte, 0, min(mostOf(wants), largeBatch)/2) // Most content shrinks to that.
	var compressed []byte
	total := 0
	for _, w := range wants {
		data, err := o.read(ctx, w.name, files)
		total += len(data)
		if total > maxObjectBatch {
			return nil, errTooManyWants
		}
		var sent object
		if err == nil {
			sent, err = packed(w.name, data, &compressed)
		}
		if err != nil {
			return nil, err
		}
		objects = sent.append(objects)
	}
	return objects, nil
}

func (o *Scanned) read(ctx context.Context, name hash, files *reading) ([]byte, error) {
	for ctx.Err() == nil {
		o.mu.Lock()
		data, made := o.made[name]
		at, placed := o.places[name]
		whole, isLarge := o.large[name]
		uncut := name
		if !made && !placed && !isLarge { // The object is a chunk of a file whose chunk list an earlier attempt sent.
			for uncut, whole = range o.large {
				isLarge = true
				break
			}
		}
		o.mu.Unlock()
		switch {
		case made:
			return data, nil
		case placed:
			return files.readAt(at, name)
		case !isLarge:
			return nil, fmt.Errorf("object %.12s was asked for, which is no part of %s", name, o.dir)
		}
		if err := o.cut(whole, uncut); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func (o *Scanned) open(at place) (*os.File, error) {
	in, err := os.OpenFile(path.Join(o.dir, at.path()), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, o.changed(at)
	}
	return in, nil
}

func (o *Scanned) changed(at place) error {
	return fmt.Errorf("%q %w", path.Join(o.dir, at.path()), ErrChanged)
}

// reading is the state of one Supply call. Objects are requested a directory at a time, so it keeps the last directory open.
type reading struct {
	*Scanned
	at     string
	folder *descriptor
	room   []byte
}

func (r *reading) close() {
	if r.folder != nil {
		r.folder.close()
		r.folder = nil
	}
}

// readAt returns only content that matches its hash, so a link that has replaced the file cannot leak another file.
func (r *reading) readAt(at place, name hash) ([]byte, error) {
	r.room = slices.Grow(r.room[:0], int(at.size))[:at.size]
	fill := r.fillFromStart
	if at.offset > 0 {
		fill = r.fillFromOffset
	}
	if err := fill(at); err != nil || hashOf(r.room) != name {
		return nil, r.changed(at)
	}
	return r.room, nil
}

func (r *reading) fillFromStart(at place) error {
	if r.folder == nil || r.at != at.dir {
		r.close()
		folder, err := anywhere.openDir(filepath.Join(r.dir, at.dir))
		if err != nil {
			return err
		}
		r.at, r.folder = at.dir, &folder
	}
	in, err := r.folder.openFile(at.name)
	if err != nil {
		return err
	}
	defer in.close()
	_, err = io.ReadFull(in, r.room)
	return err
}

func (r *reading) fillFromOffset(at place) error {
	in, err := r.open(at)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = in.ReadAt(r.room, at.offset)
	return err
}

func (o *Scanned) cut(whole place, name hash) error {
	in, err := o.open(whole)
	if err != nil {
		return err
	}
	defer in.Close()
	chunks, list, next := map[hash]place{}, []byte(nil), whole
	_, found, err := objectSink(func(name hash, data []byte) error {
		if next.offset < whole.size {
			next.size = int64(len(data))
			chunks[name], next.offset = next, next.offset+next.size
		} else {
			list = slices.Clone(data)
		}
		return nil
	}).digest(io.LimitReader(in, whole.size))
	if err != nil || found != name {
		return o.changed(whole)
	}
	if len(list) > maxObject {
		return fmt.Errorf("%q passes the limit of 200 GB for a file that is sent; leave it on the terminal", whole.path())
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for chunk, at := range chunks {
		o.places[chunk] = at
	}
	o.made[name] = list
	delete(o.large, name)
	return nil
}
