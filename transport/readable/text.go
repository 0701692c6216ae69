// Package readable turns what a controller answers into text for people. The command line and the dashboard share it.
package readable

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapes matches whole colour, cursor and title sequences. Dropping control characters
// is what makes text safe; this only keeps their remains from littering it.
var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`)

// Text keeps an agent's or a tool's text from driving the reader's terminal, or reordering a line.
func Text(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapes.ReplaceAllString(text, "")
	}
	return strings.Map(func(c rune) rune {
		if drivesTerminal(c) {
			return -1
		}
		return c
	}, text)
}

func drivesTerminal(c rune) bool {
	return c != '\n' && c != '\t' && unicode.IsControl(c) || c > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, c)
}

// Clip cuts text to a number of characters, and shows that it did.
func Clip(text string, most int) string {
	if utf8.RuneCountInString(text) > most {
		return string([]rune(text)[:most-1]) + "…"
	}
	return text
}
