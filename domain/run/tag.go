package run

import (
	"strings"
	"unicode"
)

// LeadingTag returns whichever of the tags a message begins with, in square brackets; empty if none. It also accepts a tag
// that the model has formatted as a heading, in bold or as code.
func LeadingTag[Tag ~string](message string, tags ...Tag) Tag {
	text := strings.TrimLeftFunc(message, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("\uFEFF#*_`", c) })
	text, opened := strings.CutPrefix(text, "[")
	word, _, closed := strings.Cut(text, "]")
	for _, tag := range tags {
		if opened && closed && strings.EqualFold(word, string(tag)) {
			return tag
		}
	}
	return ""
}
