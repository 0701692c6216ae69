package markdown

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Description is the body of a pull request. It is written as a Comment is, closes no issue
// when it is merged, and has a digest in its marker that tells whether anyone has edited it.
type Description Comment

// String returns the body to send.
func (d Description) String() string {
	comment := Comment(d)
	comment.disarms, comment.Limit = true, d.Limit-len(" "+digest(""))
	text := strings.TrimSuffix(comment.String(), markerStart+d.Key+markerEnd)
	return text + markerStart + d.Key + " " + digest(text) + markerEnd
}

// digest ignores what a browser or a server does to a text that is saved unchanged.
func digest(text string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")))))
}

var descriptionMarker = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(markerStart + `([^\s>]+) ([0-9a-f]+)` + markerEnd)
})

// ReadDescription finds the key wherever an edit has left it. A body with no marker has none, and counts as edited.
func ReadDescription(body string) (key string, edited bool) {
	match := descriptionMarker().FindStringSubmatch(body)
	if match == nil {
		return "", true
	}
	before, after, _ := strings.Cut(body, match[0])
	return match[1], digest(before) != match[2] || strings.TrimSpace(after) != ""
}

// liveInTitle ends where a gap has to go: in a mention, or in the prefix by which Gitea knows a draft.
var liveInTitle = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\B@+|^\[?WIP\b`) })

// Title returns one line of at most limit characters. Neither product reads it as Markdown,
// but both put it in the message of a merge's commit, perhaps just before the body.
func Title(text, body string, limit int) string {
	words := strings.FieldsFunc(normalize(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := liveInTitle().ReplaceAllString(disarm(strings.Join(words, " "), body), "${0}"+gap)
	if utf8.RuneCountInString(line) > limit {
		return head(line, limit-1) + "…"
	}
	return line
}
