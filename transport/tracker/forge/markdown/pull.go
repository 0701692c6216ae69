package markdown

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentsctl/domain/lazy"
)

// Description is the body of a pull request. It is sanitized like a Comment, and closes no issue when it is merged. Its marker
// includes a digest of the text, which shows whether anyone has edited it.
type Description Comment

// String returns the body to send.
func (d Description) String() string {
	comment := Comment(d)
	comment.breaksKeywords, comment.Limit = true, d.Limit-len(" "+digest(""))
	text := strings.TrimSuffix(comment.String(), markerStart+d.Key+markerEnd)
	return text + markerStart + d.Key + " " + digest(text) + markerEnd
}

// digest hashes a text. It ignores line endings and outer white space, which a browser or a server may change when the text is
// saved unedited.
func digest(text string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")))))
}

var descriptionMarker = lazy.Regexp(markerStart + `([^\s>]+) ([0-9a-f]+)` + markerEnd)

// ReadDescription returns the key in a body's marker, wherever an edit has left the marker, and whether the body was edited. A
// body with no marker has no key, and counts as edited.
func ReadDescription(body string) (key string, edited bool) {
	match := descriptionMarker().FindStringSubmatch(body)
	if match == nil {
		return "", true
	}
	before, after, _ := strings.Cut(body, match[0])
	return match[1], digest(before) != match[2] || strings.TrimSpace(after) != ""
}

// liveInTitle matches the places in a title after which a gap is needed: a mention's "@", and the prefix that marks a draft on
// Gitea.
var liveInTitle = lazy.Regexp(`(?i)\B@+|^\[?WIP\b`)

// Title returns a safe title: one line of at most limit characters. Neither product reads a title as Markdown, but both put it
// in the message of a merge commit, perhaps just before the body.
func Title(text, body string, limit int) string {
	words := strings.FieldsFunc(normalize(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := liveInTitle().ReplaceAllString(breakKeywords(strings.Join(words, " "), body), "${0}"+gap)
	if utf8.RuneCountInString(line) > limit {
		return head(line, limit-1) + "…"
	}
	return line
}
