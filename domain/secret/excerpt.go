package secret

import "bytes"

// eventContext is how far back the start of an event is looked for. A short secret that lies further into a line is masked wherever it stands.
const eventContext = 16 << 10

// Excerpts masks a log for a reader that asks for its parts by offset. So each byte of a secret becomes one asterisk.
type Excerpts struct {
	Mask Mask
	// Events says that the log is an agent's output. As in Mask.Events, a short secret is then masked only where it is text.
	Events bool
}

// Reach is how much of the log is needed on each side of an excerpt.
func (e Excerpts) Reach() (reach int) {
	if e.Mask.index == nil {
		return 0
	}
	for _, forms := range e.Mask.index.byFirst {
		for _, form := range forms {
			reach = max(reach, len(form))
			if e.Events && len(form) < shortestGuess {
				reach = max(reach, eventContext)
			}
		}
	}
	return reach
}

// Of masks text[from:to]. The text must have Reach bytes on each side, where there are any. If more text may follow, the result
// stops before what may be the start of a secret.
func (e Excerpts) Of(text []byte, from, to int, mayGrow bool) []byte {
	if e.Mask.index == nil {
		return text[from:to]
	}
	s := Stream{mask: e.Mask, held: text, covers: make([]cover, len(text))}
	settled := s.search()
	if mayGrow {
		to = max(from, min(to, settled))
	}
	if e.Events {
		uncoverProtocol(text, s.covers)
	}
	masked := bytes.Clone(text[from:to])
	for i := range masked {
		if s.covers[from+i] != uncovered {
			masked[i] = '*'
		}
	}
	return masked
}

// uncoverProtocol leaves the syntax, keys and numbers of events alone where they match only a short secret.
func uncoverProtocol(text []byte, covers []cover) {
	var events eventWriter
	var discarded []byte
	read := 0
	for at, c := range covers {
		if c != coveredByShort {
			continue
		}
		discarded = events.append(discarded[:0], text[read:at], uncovered)
		read = at
		if !events.isText(text[at]) {
			covers[at] = uncovered
		}
	}
}
