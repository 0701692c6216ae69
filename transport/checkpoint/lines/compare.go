package lines

// maxSteps bounds the search for the fewest edits, which can take quadratic time. It is spent only if many thousands of lines were
// moved, or replaced by lines that the text has elsewhere. What is left to compare then counts as replaced, so a merge stays
// right, and is more likely to conflict.
const maxSteps = 32 << 20

// span is the lines from start up to, but without, end.
type span struct{ start, end int }

// hunk replaces some lines of the old text with some of the new. Either span may be empty.
type hunk struct{ old, new span }

// compare returns the hunks that lead from one text to another, with an unchanged line between any two. Each line's number is
// less than distinct.
func compare(before, after []int, distinct int) (hunks []hunk) {
	removed, added := make([]bool, len(before)), make([]bool, len(after))
	s := search{stepsLeft: maxSteps}
	s.mark(candidates(before, after, removed, distinct), candidates(after, before, added, distinct))
	slide(before, removed, added)
	slide(after, added, removed)
	for x, y := 0, 0; x < len(before) || y < len(after); {
		h := hunk{span{x, endOfRun(removed, x)}, span{y, endOfRun(added, y)}}
		if h.old.end > x || h.new.end > y {
			hunks = append(hunks, h)
		}
		x, y = h.old.end+1, h.new.end+1
	}
	return hunks
}

func endOfRun(changed []bool, at int) int {
	for at < len(changed) && changed[at] {
		at++
	}
	return at
}

// excerpt is some of a text's lines.
type excerpt struct {
	lines []int
	// places has the index of each line in the whole text, for which changed has a flag.
	places  []int
	changed []bool
}

func (e excerpt) cut(start, end int) excerpt {
	return excerpt{e.lines[start:end], e.places[start:end], e.changed}
}

// candidates marks as changed the lines that the other text lacks, and returns the rest. That leaves little to search in most edits.
func candidates(text, other []int, changed []bool, distinct int) excerpt {
	inOther := make([]bool, distinct)
	for _, line := range other {
		inOther[line] = true
	}
	e := excerpt{changed: changed}
	for at, line := range text {
		if inOther[line] {
			e.lines, e.places = append(e.lines, line), append(e.places, at)
		} else {
			changed[at] = true
		}
	}
	return e
}

// search finds the fewest lines to remove and to add, by Myers's algorithm in linear space.
type search struct{ stepsLeft int }

func (s *search) mark(a, b excerpt) {
	start, endA, endB := 0, len(a.lines), len(b.lines)
	for start < min(endA, endB) && a.lines[start] == b.lines[start] {
		start++
	}
	for start < min(endA, endB) && a.lines[endA-1] == b.lines[endB-1] {
		endA--
		endB--
	}
	a, b = a.cut(start, endA), b.cut(start, endB)
	if x, y, found := s.middle(a.lines, b.lines); found {
		s.mark(a.cut(0, x), b.cut(0, y))
		s.mark(a.cut(x, len(a.lines)), b.cut(y, len(b.lines)))
		return
	}
	for _, e := range []excerpt{a, b} {
		for _, at := range e.places {
			e.changed[at] = true
		}
	}
}

// middle returns a point that a shortest edit passes half way. It searches from both ends until the two searches meet. A point is
// x lines into a and y lines into b, and lies on the diagonal x-y.
func (s *search) middle(a, b []int) (x, y int, found bool) {
	n, m := len(a), len(b)
	if n == 0 || m == 0 || s.stepsLeft <= 0 {
		return 0, 0, false
	}
	// For each diagonal, these hold the greatest x that has been reached, counted from the start and from the end.
	most := (n + m + 1) / 2
	reached := [2][]int{make([]int, 2*most+3), make([]int, 2*most+3)}
	zero := most + 1
	for edits := 0; edits <= most; edits++ {
		for direction, own := range reached {
			backward := direction == 1
			for k := edits; k >= -edits; k -= 2 {
				x = own[zero+k+1]
				if k == edits && k > 0 || k > -edits && own[zero+k-1] >= x {
					x = own[zero+k-1] + 1
				}
				same := alike(a, b, x, x-k, backward)
				x += same
				own[zero+k] = x
				s.stepsLeft -= same + 1
				// The other search calls this diagonal n-m-k. It has been there if it has made enough edits, of the right parity.
				facing, othersEdits := n-m-k, edits-1+direction
				met := max(facing, -facing) <= othersEdits && (facing+othersEdits)%2 == 0 && x+reached[1-direction][zero+facing] >= n
				switch {
				case met && backward:
					return n - x, m - (x - k), true
				case met:
					return x, x - k, true
				case s.stepsLeft <= 0:
					return 0, 0, false
				}
			}
		}
	}
	return 0, 0, false
}

// alike counts the equal lines from a point on. With backward, the point and the count are from the ends.
func alike(a, b []int, x, y int, backward bool) (count int) {
	for ; x < len(a) && y < len(b); x, y = x+1, y+1 {
		if backward && a[len(a)-1-x] != b[len(b)-1-y] || !backward && a[x] != b[y] {
			break
		}
		count++
	}
	return count
}
