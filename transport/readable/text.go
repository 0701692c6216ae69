// Package readable turns what a controller answers into text for people. The command line and the dashboard share it.
package readable

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// The sequences that set colours, move the cursor, choose characters and set titles, each but for its end.
// The first and the last can also begin with one C1 code.
const (
	openControl = `(\x1b\[|\x{9b})[0-?]*[ -/]*`
	openCharset = `\x1b[(-+]`
	openCommand = `(\x1b\]|\x{9d})[^\a\x1b\x{9c}\n]*`
)

// Dropping control characters is what makes text safe. Matching whole sequences only keeps their remains from littering it.
var (
	escapes          = onFirstUse(openControl + `[@-~]|` + openCharset + `[0-~]|` + openCommand + `(\a|\x1b\\|\x{9c})`)
	unfinishedEscape = onFirstUse(`(` + openControl + `|` + openCharset + `|` + openCommand + `\x1b?|\x1b)$`)
)

// onFirstUse spares every other command the compiling of a pattern.
func onFirstUse(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Text keeps an agent's or a tool's text from driving the reader's terminal. Bytes that are not
// UTF-8 become U+FFFD, since a terminal may take a lone one for a C1 code.
func Text(text string) string {
	if mayHoldEscape(text) {
		text = escapes().ReplaceAllString(text, "")
	}
	return strings.Map(func(c rune) rune {
		if drivesTerminal(c) {
			return -1
		}
		return c
	}, text)
}

func mayHoldEscape(text string) bool {
	return strings.Contains(text, "\x1b") || strings.Contains(text, "\u009b") || strings.Contains(text, "\u009d")
}

func drivesTerminal(c rune) bool {
	return c != '\n' && c != '\t' && unicode.IsControl(c) || c > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, c)
}

// JSON escapes the control codes that encoding/json leaves bare: DEL, C1 and those that reorder
// text. They can only be within strings, so the value stays the same.
func JSON(encoded string) string {
	var escaped strings.Builder
	done := 0
	for at, c := range encoded {
		if c > '~' && drivesTerminal(c) {
			fmt.Fprintf(&escaped, `%s\u%04x`, encoded[done:at], c)
			done = at + utf8.RuneLen(c)
		}
	}
	return escaped.String() + encoded[done:]
}

// PassThrough gives a pipe or a file the exact bytes, and a person's terminal no control codes.
func PassThrough(to *os.File) io.Writer {
	if term.IsTerminal(int(to.Fd())) {
		return &textStream{to: to}
	}
	return to
}

// textStream is Text for text that comes in pieces. A character or a sequence that
// is cut waits for its rest, and is never shown if none comes.
type textStream struct {
	to   io.Writer
	held string
}

func (s *textStream) Write(piece []byte) (int, error) {
	text := s.held + string(piece)
	end := finishedLength(text)
	s.held = text[end:]
	_, err := io.WriteString(s.to, Text(text[:end]))
	return len(piece), err
}

// finishedLength is how much of text reads the same whatever follows it.
func finishedLength(text string) int {
	const longestEscape = 1 << 10
	end := len(text)
	for at := max(0, end-utf8.UTFMax+1); at < end; at++ {
		if !utf8.FullRuneInString(text[at:]) {
			end = at
		}
	}
	tail := text[max(0, end-longestEscape):end]
	return end - len(unfinishedEscape().FindString(tail))
}

// Clip cuts text to a number of characters, and shows that it did.
func Clip(text string, most int) string {
	if utf8.RuneCountInString(text) > most {
		return string([]rune(text)[:most-1]) + "…"
	}
	return text
}
