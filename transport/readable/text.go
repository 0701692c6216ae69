// Package readable turns what a controller answers into text for people. The command line and the dashboard share it.
package readable

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentsctl/domain/lazy"

	"golang.org/x/term"
)

// These match the escape sequences that set colours, move the cursor, choose character sets and set titles, each without its
// terminator. The first and the last can also begin with a single C1 code.
const (
	openControl = `(\x1b\[|\x{9b})[0-?]*[ -/]*`
	openCharset = `\x1b[(-+]`
	openCommand = `(\x1b\]|\x{9d})[^\a\x1b\x{9c}\n]*`
)

// Dropping control characters is what makes text safe. Whole sequences are matched only so that their printable parts do not
// clutter the text.
var (
	escapes          = lazy.Regexp(openControl + `[@-~]|` + openCharset + `[0-~]|` + openCommand + `(\a|\x1b\\|\x{9c})`)
	unfinishedEscape = lazy.Regexp(`(` + openControl + `|` + openCharset + `|` + openCommand + `\x1b?|\x1b)$`)
)

// Text removes control codes, so that an agent's or a tool's text cannot control the reader's TTY. Bytes that are not UTF-8
// become U+FFFD, since a TTY may take a lone byte for a C1 code.
func Text(text string) string {
	if mayHoldEscape(text) {
		text = escapes().ReplaceAllString(text, "")
	}
	return strings.Map(func(c rune) rune {
		if controlsTTY(c) {
			return -1
		}
		return c
	}, text)
}

func mayHoldEscape(text string) bool {
	return strings.Contains(text, "\x1b") || strings.Contains(text, "\u009b") || strings.Contains(text, "\u009d")
}

func controlsTTY(c rune) bool {
	return c != '\n' && c != '\t' && unicode.IsControl(c) || c > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, c)
}

// JSON escapes the control codes that encoding/json leaves bare: DEL, C1 and those that reorder
// text. They can only be within strings, so the value stays the same.
func JSON(encoded string) string {
	var escaped strings.Builder
	done := 0
	for at, c := range encoded {
		if c > '~' && controlsTTY(c) {
			fmt.Fprintf(&escaped, `%s\u%04x`, encoded[done:at], c)
			done = at + utf8.RuneLen(c)
		}
	}
	return escaped.String() + encoded[done:]
}

// PassThrough returns a writer that passes the exact bytes to a pipe or a file, but removes control codes for a TTY.
func PassThrough(to *os.File) io.Writer {
	if term.IsTerminal(int(to.Fd())) {
		return &textStream{to: to}
	}
	return to
}

// textStream applies Text to text that comes in pieces. An incomplete character or escape sequence is held back until the rest
// arrives, and is never shown if the rest does not arrive.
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

// finishedLength returns the length of the prefix of text whose meaning cannot be changed by what follows.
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

// Clip cuts text to at most the given number of characters, and marks a cut with an ellipsis.
func Clip(text string, most int) string {
	if utf8.RuneCountInString(text) > most {
		return string([]rune(text)[:most-1]) + "…"
	}
	return text
}
