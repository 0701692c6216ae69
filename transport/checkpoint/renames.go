package checkpoint

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"path"
	"slices"

	"agentsctl/transport/checkpoint/lines"
)

const (
	// leastSimilarity is how much of a file, in percent, must be left for it to count as renamed. It is git's figure.
	leastSimilarity = 50
	// maxCompared and maxComparedBytes bound the removed files, and the added ones, that are compared each with each. Any number
	// of files that were renamed unchanged are found, since their hashes show it.
	maxCompared      = 400
	maxComparedBytes = 16 << 20
)

// rename says which removed file an added file came from.
type rename struct {
	from       leaf
	similarity int
}

// renames maps the new path of each renamed file to where it came from. No file is the origin of two.
func (p patcher) renames(leaves []leaf) map[string]rename {
	var removed, added []leaf
	for _, l := range leaves {
		// Empty files are all alike, which says nothing about where one came from.
		if l.old.kind == file && l.old.size > 0 && l.new.kind == absent {
			removed = append(removed, l)
		} else if l.new.kind == file && l.new.size > 0 && l.old.kind == absent {
			added = append(added, l)
		}
	}
	pairs := pairing{to: map[string]rename{}, taken: map[string]bool{}}
	pairs.identical(removed, added, path.Base)
	pairs.identical(removed, added, func(string) string { return "" })
	removed = slices.DeleteFunc(removed, func(l leaf) bool { return pairs.taken[l.at] })
	added = slices.DeleteFunc(added, func(l leaf) bool { return pairs.taken[l.at] })
	if len(removed) > 0 && len(added) > 0 && max(len(removed), len(added)) <= maxCompared {
		for _, match := range p.similar(removed, added) {
			pairs.join(match.to, match.rename)
		}
	}
	return pairs.to
}

type pairing struct {
	to map[string]rename
	// taken has both paths of each rename.
	taken map[string]bool
}

func (p pairing) join(to string, r rename) {
	if !p.taken[to] && !p.taken[r.from.at] {
		p.to[to] = r
		p.taken[to], p.taken[r.from.at] = true, true
	}
}

// identical pairs the files that have the same content, and whose paths give the same name.
func (p pairing) identical(removed, added []leaf, name func(at string) string) {
	type key struct {
		content hash
		name    string
	}
	waiting := map[key][]leaf{}
	for _, l := range removed {
		if k := (key{l.old.hash, name(l.at)}); !p.taken[l.at] {
			waiting[k] = append(waiting[k], l)
		}
	}
	for _, l := range added {
		if k := (key{l.new.hash, name(l.at)}); !p.taken[l.at] && len(waiting[k]) > 0 {
			p.join(l.at, rename{waiting[k][0], 100})
			waiting[k] = waiting[k][1:]
		}
	}
}

type likeness struct {
	to string
	rename
}

// similar returns the pairs of text files that share enough lines, the most similar first.
func (p patcher) similar(removed, added []leaf) (found []likeness) {
	type share struct{ file, bytes int }
	seed, holders := maphash.MakeSeed(), map[uint64][]share{}
	room := int64(maxComparedBytes)
	for i, l := range removed {
		for line, size := range p.bytesByLine(seed, p.oldDir, l.at, l.old, &room) {
			holders[line] = append(holders[line], share{i, size})
		}
	}
	room = maxComparedBytes
	for _, l := range added {
		common := make([]int64, len(removed))
		for line, size := range p.bytesByLine(seed, p.newDir, l.at, l.new, &room) {
			for _, held := range holders[line] {
				common[held.file] += int64(min(size, held.bytes))
			}
		}
		for i, from := range removed {
			// The same lines in another order are not the same file.
			if similarity := min(int(100*common[i]/max(from.old.size, l.new.size)), 99); similarity >= leastSimilarity {
				found = append(found, likeness{l.at, rename{from, similarity}})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b likeness) int { return cmp.Compare(b.similarity, a.similarity) })
	return found
}

// bytesByLine returns how many bytes of a text file each distinct line makes up, and takes the file's size from room. It returns
// nothing for a file that cannot be read, since the patch itself will say so.
func (p patcher) bytesByLine(seed maphash.Seed, dir, at string, e entry, room *int64) map[uint64]int {
	if e.size > min(lines.MaxSize, *room) {
		return nil
	}
	*room -= e.size
	content, err := p.content(dir, at, e)
	if err != nil || lines.IsBinary(content) {
		return nil
	}
	sizes := map[uint64]int{}
	for line := range bytes.Lines(content) {
		sizes[maphash.Bytes(seed, line)] += len(line)
	}
	return sizes
}
