package secret

import (
	"bytes"
	"slices"
	"strings"
)

// place is where in a line an eventWriter is.
type place byte

const (
	atLineStart place = iota
	inPlainLine
	betweenStrings
	inString
)

// longestKey is how much of a key is kept to compare with protocolKeys.
const longestKey = 32

// protocolKeys are the keys whose values a CLI chooses and a driver acts on. So are those that end in _id or Id.
var protocolKeys = []string{"type", "subtype", "status", "role", "id", "kind", "method", "sessionUpdate", "stopReason"}

// eventWriter writes lines of JSON without breaking them. It never removes punctuation or half of an escape. It also leaves keys,
// numbers and the values of protocolKeys alone if they match only a short secret: the password "text" must not hide every answer.
// Any other line is written as plain text.
type eventWriter struct {
	plain plainWriter
	place place
	// objects has a bit for each open bracket, the innermost lowest. It is set for an object.
	objects uint64
	// isKey says that the current string, or else the next one, is a key.
	isKey bool
	key   []byte
	// escape is the unfinished escape in a string, and escapeCover is the highest cover of its bytes.
	escape      []byte
	escapeCover cover
}

func (w *eventWriter) append(out, text []byte, c cover) []byte {
	for len(text) > 0 {
		length := 1
		switch {
		case text[0] == '\n':
			out = w.plain.append(w.end(out), text[:1], c)
			w.place = atLineStart
		case w.place == atLineStart && text[0] == '{':
			out = w.appendBetweenStrings(out, text[:1], c)
		case w.place == atLineStart || w.place == inPlainLine:
			length = lengthBefore(text, "\n")
			out = w.plain.append(out, text[:length], c)
			w.place = inPlainLine
		case w.place == betweenStrings:
			out = w.appendBetweenStrings(out, text[:1], c)
		case len(w.escape) > 0 || text[0] == '\\':
			out = w.appendToEscape(out, text[0], c)
		case text[0] == '"':
			out = w.plain.append(out, text[:1], uncovered)
			w.place = betweenStrings
		default:
			length = lengthBefore(text, "\n\\\"")
			out = w.appendToString(out, text[:length], c)
		}
		text = text[length:]
	}
	return out
}

func lengthBefore(text []byte, stops string) int {
	if i := bytes.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

// appendBetweenStrings writes one byte.
func (w *eventWriter) appendBetweenStrings(out, text []byte, c cover) []byte {
	w.place = betweenStrings
	switch b := text[0]; {
	case b == '"':
		w.place = inString
		if w.isKey {
			w.key = w.key[:0]
		}
	case b == '{':
		w.objects = w.objects<<1 | 1
		w.isKey = true
	case b == '[':
		w.objects <<= 1
	case b == '}' || b == ']':
		w.objects >>= 1
	case b == ',':
		w.isKey = w.objects&1 == 1
	case b == ':':
		w.isKey = false
	case b == ' ' || b == '\t' || b == '\r':
	case b >= '0' && b <= '9' && !w.isKey:
		if c == covered {
			return w.plain.replace(out, "1") // It is valid wherever digits are.
		}
	case w.isKey || !strings.ContainsRune("truefalsn+-.E", rune(b)):
		w.place = inPlainLine
		return w.plain.append(out, text, c)
	}
	return w.plain.append(out, text, uncovered)
}

func (w *eventWriter) appendToEscape(out []byte, b byte, c cover) []byte {
	w.escape = append(w.escape, b)
	w.escapeCover = max(w.escapeCover, c)
	if len(w.escape) < len(`\n`) || w.escape[1] == 'u' && len(w.escape) < len(`\u0000`) {
		return out
	}
	return w.end(out)
}

func (w *eventWriter) appendToString(out, text []byte, c cover) []byte {
	if w.isKey {
		w.key = append(w.key, text[:min(len(text), longestKey-len(w.key))]...)
	}
	if c == coveredByShort && w.inProtocol() {
		c = uncovered
	}
	return w.plain.append(out, text, c)
}

// isText reports whether the next byte belongs to what an event says, or to a line that is no event.
func (w *eventWriter) isText(next byte) bool {
	switch w.place {
	case atLineStart:
		return next != '{'
	case inPlainLine:
		return true
	case inString:
		return !w.inProtocol() && len(w.escape) == 0 && next != '"' && next != '\\'
	default:
		return false
	}
}

func (w *eventWriter) inProtocol() bool {
	key := string(w.key)
	return w.isKey || w.objects&1 == 1 && (slices.Contains(protocolKeys, key) || strings.HasSuffix(key, "_id") || strings.HasSuffix(key, "Id"))
}

// end writes the escape that is held, if there is one.
func (w *eventWriter) end(out []byte) []byte {
	if len(w.escape) > 0 {
		out = w.appendToString(out, w.escape, w.escapeCover)
	}
	w.escape = w.escape[:0]
	w.escapeCover = uncovered
	return out
}
