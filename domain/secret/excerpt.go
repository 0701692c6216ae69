package secret

import "bytes"

// Reach is how much text on each side of an excerpt can belong to a secret that is partly within it.
func (m Mask) Reach() (longest int) {
	if m.index == nil {
		return 0
	}
	for _, forms := range m.index.byFirst {
		for _, form := range forms {
			longest = max(longest, len(form))
		}
	}
	return longest
}

// Excerpt masks text[from:to], for a reader that asks by offset. So each byte of a secret becomes one asterisk. The text must
// have Reach bytes on each side, where there are any. If more text may follow, the result stops before what may be the start of a secret.
func (m Mask) Excerpt(text []byte, from, to int, mayGrow bool) []byte {
	if m.index == nil {
		return text[from:to]
	}
	s := Stream{mask: m, held: text, covers: make([]cover, len(text))}
	settled := s.search()
	if mayGrow {
		to = max(from, min(to, settled))
	}
	masked := bytes.Clone(text[from:to])
	for i := range masked {
		if s.covers[from+i] != uncovered {
			masked[i] = '*'
		}
	}
	return masked
}
