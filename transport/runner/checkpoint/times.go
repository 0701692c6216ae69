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

// A tree holds no times, so that equal content has one hash. When a directory travels, its times go with it as a
// second tree, of one file: a varint for each entry that hasTime, depth first, less the one before it.
const timesName = "times"

// hasTime leaves out what no build tool goes by.
func (e entry) hasTime() bool { return e.kind != symlink && !isGit(e.name) }

// times returns the tree of a scanned one's times, and gives its objects to keep.
func (n *node) times(keep keeper) (hash, error) {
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
	size, content, err := keep.digest(bytes.NewReader(list))
	if err != nil {
		return hash{}, err
	}
	top := &node{entry: entry{kind: directory, mode: ownerAll}}
	top.children = []*node{{entry: entry{name: timesName, kind: file, mode: 0o600, size: size, hash: content}}}
	if err := keep.listing(top); err != nil {
		return hash{}, err
	}
	return keep.top(top)
}

// SetTimes gives what CheckOut made of a tree the times that it had where it came from.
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
			made, err := root.Stat(topName) // By the disk's clock, which is the one that later writes get.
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
	for last := int64(0); len(data) > 0 && err == nil; {
		step, length := binary.Varint(data)
		if length <= 0 {
			return nil, fmt.Errorf("the list of times is %w", errMalformed)
		}
		last, data = last+step, data[length:]
		list = append(list, last)
	}
	return list, err
}

// keepBefore moves back the times that a faster clock gave, and keeps their order. An edit
// that a step makes would otherwise be older than what was built before it.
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
