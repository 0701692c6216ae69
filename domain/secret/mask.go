package secret

import (
	"bytes"
	"slices"
)

// Placeholder stands where a secret was.
const Placeholder = "***"

// Mask replaces secrets in text. The zero Mask replaces nothing.
type Mask struct{ index *index }

// index finds the forms that may begin at a place in a text, so that the cost of a search hardly depends on their number.
type index struct {
	// begins says, for two bytes, whether any form begins with them.
	begins  [256][256]bool
	byFirst [256][][]byte
}

func (x *index) add(form []byte) {
	x.byFirst[form[0]] = append(x.byFirst[form[0]], form)
	for second := range x.begins[form[0]] {
		if len(form) == 1 || byte(second) == form[1] {
			x.begins[form[0]][second] = true
		}
	}
}

// NewMask returns the Mask for some values.
func NewMask(values []string) (m Mask) {
	var forms []string
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		forms = append(forms, formsOf(value)...)
	}
	if len(forms) == 0 {
		return m
	}
	m.index = &index{}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		m.index.add([]byte(form))
	}
	return m
}

// Text masks a whole text.
func (m Mask) Text(text string) string {
	s := m.Stream()
	return string(s.End(s.Append(nil, []byte(text))))
}

// Stream returns a Stream for plain text.
func (m Mask) Stream() *Stream { return &Stream{mask: m, writer: &plainWriter{}} }

// Events returns a Stream for an agent's output, in which a line that was valid JSON stays so.
func (m Mask) Events() *Stream { return &Stream{mask: m, writer: &eventWriter{}} }

// cover says whether a byte belongs to a secret.
type cover byte

const (
	uncovered cover = iota
	// coveredByShort is part of a secret so short that other text may equal it by chance.
	coveredByShort
	covered
)

// writer turns text whose secrets have been found into output.
type writer interface {
	// append adds text, all of which has the same cover, to out.
	append(out, text []byte, c cover) []byte
	end(out []byte) []byte
}

// Stream masks text that arrives in parts. The result does not depend on where the parts are cut. A Stream holds back only an
// ending that may yet turn out to be a secret, so never more than the longest secret.
type Stream struct {
	mask   Mask
	writer writer
	held   []byte
	// covers has an element for each byte of held.
	covers []cover
}

// Append takes the next part of the text, and adds to out what can now be shown.
func (s *Stream) Append(out, part []byte) []byte {
	if s.mask.index == nil {
		return append(out, part...)
	}
	s.held = append(s.held, part...)
	s.covers = append(s.covers, make([]cover, len(part))...)
	return s.release(out, s.search())
}

// End adds to out what was held back.
func (s *Stream) End(out []byte) []byte { return s.writer.end(s.release(out, len(s.held))) }

// search covers every form in what is held, including those that overlap. It returns where the first form may begin that is not
// yet finished.
func (s *Stream) search() (settled int) {
	x, text := s.mask.index, s.held
	settled = len(text)
	for at, first := range text {
		if at+1 < len(text) && !x.begins[first][text[at+1]] {
			continue
		}
		for _, form := range x.byFirst[first] {
			if bytes.HasPrefix(text[at:], form) {
				raise(s.covers[at : at+len(form)])
			} else if bytes.HasPrefix(form, text[at:]) {
				settled = min(settled, at)
			}
		}
	}
	return settled
}

// raise covers the bytes of one form.
func raise(covers []cover) {
	c := covered
	if len(covers) < shortestGuess {
		c = coveredByShort
	}
	for i := range covers {
		covers[i] = max(covers[i], c)
	}
}

// release writes the first count bytes that are held.
func (s *Stream) release(out []byte, count int) []byte {
	for from, covers := 0, s.covers[:count]; from < len(covers); {
		c, end := covers[from], from+1
		for end < len(covers) && covers[end] == c {
			end++
		}
		out = s.writer.append(out, s.held[from:end], c)
		from = end
	}
	s.held = append(s.held[:0], s.held[count:]...)
	s.covers = append(s.covers[:0], s.covers[count:]...)
	return out
}

// plainWriter writes one Placeholder for each stretch of covered bytes.
type plainWriter struct{ masking bool }

func (w *plainWriter) append(out, text []byte, c cover) []byte {
	if c == uncovered {
		w.masking = false
		return append(out, text...)
	}
	return w.replace(out, Placeholder)
}

// replace writes a replacement, unless the last thing written was one.
func (w *plainWriter) replace(out []byte, replacement string) []byte {
	if w.masking {
		return out
	}
	w.masking = true
	return append(out, replacement...)
}

func (*plainWriter) end(out []byte) []byte { return out }
