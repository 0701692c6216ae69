package cli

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

// printable keeps an agent's or a tool's text from driving the reader's terminal. Bytes that are not
// UTF-8 become U+FFFD, since a terminal may take a lone one for a C1 code.
func printable(text string) string {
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

// printableJSON escapes the control codes that encoding/json leaves bare: DEL, C1 and those that reorder
// text. They can only be within strings, so the value stays the same.
func printableJSON(encoded string) string {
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

// passThrough gives a pipe or a file the exact bytes, and a person's terminal no control codes.
func passThrough(to *os.File) io.Writer {
	if term.IsTerminal(int(to.Fd())) {
		return &printableStream{to: to}
	}
	return to
}

// printableStream is printable for text that comes in pieces. A character or a sequence that
// is cut waits for its rest, and is never shown if none comes.
type printableStream struct {
	to   io.Writer
	held string
}

func (s *printableStream) Write(piece []byte) (int, error) {
	text := s.held + string(piece)
	end := finishedLength(text)
	s.held = text[end:]
	_, err := io.WriteString(s.to, printable(text[:end]))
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
