package plan

import "slices"

// spans is a set of the indexes of steps, in order. It stays small however many steps follow one another in it.
type spans []span

// span holds the indexes from From up to, but not including, To.
type span struct {
	From int `json:"from"`
	To   int `json:"to"`
}

func (s spans) has(index int) bool {
	return slices.ContainsFunc(s, func(one span) bool { return one.From <= index && index < one.To })
}

// with adds spans that come after all of those in s.
func (s spans) with(later ...span) spans {
	for _, next := range later {
		if last := len(s) - 1; last >= 0 && s[last].To == next.From {
			s[last].To = next.To
		} else {
			s = append(s, next)
		}
	}
	return s
}

// from returns a copy without the indexes below first.
func (s spans) from(first int) (rest spans) {
	for _, one := range s {
		if one.To > first {
			rest = append(rest, span{max(one.From, first), one.To})
		}
	}
	return rest
}

// below returns a copy with only the indexes below end.
func (s spans) below(end int) (rest spans) {
	for _, one := range s {
		if one.From < end {
			rest = append(rest, span{one.From, min(one.To, end)})
		}
	}
	return rest
}
