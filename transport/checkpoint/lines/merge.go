// Package lines merges two edits of a text, line by line. It needs no git, which a terminal may lack, and its time is bounded
// whatever the text.
//
// A line includes its ending, so no byte is ever converted: a change from LF to CRLF, or a newline that is added at the end of a
// file, is an edit like any other.
package lines

import (
	"bytes"
	"slices"
)

const (
	// MaxSize is the size of the largest file that is compared or merged line by line. It bounds the memory that those take.
	MaxSize = 4 << 20
	// binaryProbe is how many bytes are searched for a NUL, as in git.
	binaryProbe = 8000
)

// IsBinary reports whether content is not made of lines.
func IsBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), binaryProbe)], 0) >= 0 }

// MergeWhole merges a value that has no lines, such as a mode. It reports false if both sides have changed it, to different values.
func MergeWhole[T comparable](base, ours, theirs T) (T, bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

// Merge returns base with the edits that ours and theirs each made to it. It reports false for a conflict: as in git, that is when
// the two have changed the same or neighbouring lines, and not in the same way.
func Merge(base, ours, theirs []byte) (merged []byte, ok bool) {
	numbers := numbering{of: map[string]int{}}
	old := numbers.split(base)
	sides := [2]side{{lines: numbers.split(ours)}, {lines: numbers.split(theirs)}}
	for i := range sides {
		sides[i].hunks = compare(old, sides[i].lines, len(numbers.text))
	}
	done := 0
	for len(sides[0].hunks)+len(sides[1].hunks) > 0 {
		stretch := nextStretch(sides[0].hunks, sides[1].hunks)
		first, firstChanged := sides[0].take(stretch)
		second, secondChanged := sides[1].take(stretch)
		if firstChanged && secondChanged && !slices.Equal(first, second) {
			return nil, false
		}
		if !firstChanged {
			first = second
		}
		merged = numbers.join(numbers.join(merged, old[done:stretch.start]), first)
		done = stretch.end
	}
	return numbers.join(merged, old[done:]), true
}

// numbering gives equal lines the same number, which is quicker to compare.
type numbering struct {
	of   map[string]int
	text [][]byte
}

func (n *numbering) split(text []byte) (lines []int) {
	for line := range bytes.Lines(text) {
		number, known := n.of[string(line)]
		if !known {
			number = len(n.text)
			n.of[string(line)] = number
			n.text = append(n.text, line)
		}
		lines = append(lines, number)
	}
	return lines
}

func (n *numbering) join(to []byte, lines []int) []byte {
	for _, number := range lines {
		to = append(to, n.text[number]...)
	}
	return to
}

// side is one of the edited texts, with those of its hunks that are yet to be merged.
type side struct {
	lines []int
	hunks []hunk
}

// nextStretch returns the first lines of the base that are changed, up to a line that neither side has changed.
func nextStretch(a, b []hunk) span {
	var stretch span
	for begun := false; len(a)+len(b) > 0; begun = true {
		if len(a) == 0 || len(b) > 0 && b[0].old.start < a[0].old.start {
			a, b = b, a
		}
		next := a[0].old
		if !begun {
			stretch = next
		} else if next.start > stretch.end {
			break
		}
		stretch.end = max(stretch.end, next.end)
		a = a[1:]
	}
	return stretch
}

// take removes the side's hunks within a stretch of the base. If it had any, take returns what the side has in the stretch's place.
func (s *side) take(stretch span) (lines []int, changed bool) {
	n := 0
	for n < len(s.hunks) && s.hunks[n].old.start <= stretch.end {
		n++
	}
	if n == 0 {
		return nil, false
	}
	first, last := s.hunks[0], s.hunks[n-1]
	s.hunks = s.hunks[n:]
	return s.lines[first.new.start-(first.old.start-stretch.start) : last.new.end+(stretch.end-last.old.end)], true
}
