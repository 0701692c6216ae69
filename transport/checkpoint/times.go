package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"time"
)

// A tree holds no times, so that equal content has one hash. When a directory is sent to another machine, its modification times
// go with it as a second tree, in the file timesName. That file has a varint for each entry for which hasTime is true, depth
// first. Each varint is the difference from the previous time.
const timesName = "times"

// noteName is a second file of that tree, which an upload may add.
const noteName = "note"

// hasTime is false for links and .git, whose times no build tool uses.
func (e entry) hasTime() bool { return e.kind != symlink && !isGit(e.name) }

// timeList encodes a scanned tree's times.
func (n *node) timeList() []byte {
	var list []byte
	var last int64
	var add func(dir *node)
	add = func(dir *node) {
		for _, child := range dir.children {
			if child.hasTime() {
				list, last = binary.AppendVarint(list, child.modified-last), child.modified
				add(child)
			}
		}
	}
	add(n)
	return list
}

// times builds the tree that holds a scanned tree's times, passes its objects to keep, and returns its hash.
func (n *node) times(keep objectSink, note []byte) (hash, error) {
	top := &node{entry: entry{kind: directory, mode: ownerAll}}
	add := func(name string, data []byte) error {
		size, content, err := keep.digest(bytes.NewReader(data))
		top.children = append(top.children, &node{entry: entry{name: name, kind: file, mode: 0o600, size: size, hash: content}})
		return err
	}
	if len(note) > 0 {
		if err := add(noteName, note); err != nil {
			return hash{}, err
		}
	}
	if err := add(timesName, n.timeList()); err != nil {
		return hash{}, err
	}
	if err := keep.listing(top); err != nil {
		return hash{}, err
	}
	return keep.top(top)
}

// SetTimes gives the files that CheckOut wrote to dir the modification times that they had on the sending machine.
func (s *Store) SetTimes(tree, times, dir string) error {
	return withRoot(dir, func(root *os.Root) error {
		return s.use(func() error {
			top, err := s.root(tree)
			if err != nil {
				return err
			}
			list, err := s.readTimes(times)
			if err != nil {
				return err
			}
			made, err := root.Stat(topName) // This is by the disk's clock, which also stamps later writes.
			if err != nil {
				return err
			}
			keepBefore(list, made.ModTime().UnixNano())
			return s.setTimes(root, top, &list)
		})
	})
}

func (s *Store) readTimes(tree string) (list []int64, err error) {
	stored, err := s.open(tree)
	if err != nil {
		return nil, err
	}
	data, err := stored.Read(timesName)
	if err != nil {
		return nil, err
	}
	return decodeTimes(data)
}

// NoteIn returns the note that a tree of times was made with, if any.
func (s *Store) NoteIn(times string) (note []byte, err error) {
	err = s.use(func() error {
		stored, err := s.open(times)
		if err != nil {
			return err
		}
		if has, err := stored.Has(noteName); !has {
			return err
		}
		note, err = stored.Read(noteName)
		return err
	})
	return note, err
}

func decodeTimes(data []byte) (list []int64, err error) {
	for last := int64(0); len(data) > 0; {
		step, length := binary.Varint(data)
		if length <= 0 {
			return nil, fmt.Errorf("the list of times is %w", errMalformed)
		}
		last, data = last+step, data[length:]
		list = append(list, last)
	}
	return list, err
}

// keepBefore moves future times, which come from a faster clock, to just before now, and keeps their order. Otherwise a step's
// edit could look older than an output that was built before the edit.
func keepBefore(times []int64, now int64) {
	newestFirst := slices.Compact(slices.SortedFunc(slices.Values(times), func(a, b int64) int { return cmp.Compare(b, a) }))
	moved := map[int64]int64{}
	for _, at := range newestFirst {
		if at < now {
			break
		}
		now -= int64(time.Microsecond)
		moved[at] = now
	}
	for i, at := range times {
		if earlier, found := moved[at]; found {
			times[i] = earlier
		}
	}
}

func (s *Store) setTimes(dir *os.Root, n *node, times *[]int64) error {
	children, err := s.children(n)
	if err != nil {
		return err
	}
	for _, child := range children {
		if !child.hasTime() {
			continue
		}
		if len(*times) == 0 {
			return fmt.Errorf("the list of times is %w", errMalformed)
		}
		modified := time.Unix(0, (*times)[0])
		*times = (*times)[1:]
		if err := dir.Chtimes(child.name, modified, modified); err != nil {
			return err
		}
		if child.kind == directory && child.size > 0 {
			if err := s.setTimesWithin(dir, child, times); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) setTimesWithin(parent *os.Root, n *node, times *[]int64) error {
	dir, err := parent.OpenRoot(n.name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return s.setTimes(dir, n, times)
}
