// Package markdown writes comments and pull requests out of Markdown that anyone may have written.
// Ordinary text is kept as it is and still renders; HTML is shown as text, nobody is mentioned and no image loads.
//
// It edits the source, parses the result in each dialect that a server may use, and shows
// a text as a block of code if any of them leaves a doubt.
package markdown

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	markerStart = "<!-- agentsctl:"
	markerEnd   = " -->"
	// gap is invisible, and parts what would otherwise be read as one.
	gap = "\u200b"
	// partition renders as nothing, and ends any list or paragraph.
	partition = "<!-- -->"
)

// Comment is one that is about to be posted.
type Comment struct {
	Parts []string
	// Key goes into a marker at the very end, which is not rendered.
	Key string
	// Limit is in characters. The longest parts are cut to meet it, and are followed by CutNote.
	Limit   int
	CutNote string
	// disarms is set for a Description.
	disarms bool
}

// String returns the body to post.
func (c Comment) String() string {
	var parts []string
	longest := 0
	for _, part := range c.Parts {
		part = normalize(part)
		if part != "" {
			parts, longest = append(parts, part), max(longest, utf8.RuneCountInString(part))
		}
	}
	// Escaping adds to a text, so only trying tells how much of it fits.
	for keep := min(longest, c.Limit); ; {
		body := c.join(parts, keep)
		length := utf8.RuneCountInString(body)
		if length <= c.Limit || keep == 0 {
			return body
		}
		keep = max(0, keep*c.Limit/length-utf8.RuneCountInString(c.CutNote)-1)
	}
}

// join writes the body with no more than keep characters of each part.
func (c Comment) join(whole []string, keep int) string {
	parts := make([]string, len(whole))
	for i, part := range whole {
		parts[i] = head(part, keep)
	}
	var blocks []string
	for i, part := range parts {
		text, following := part, strings.Join(parts[i+1:], "\n")
		if c.disarms {
			text = disarm(text, following)
		}
		safe := defuse(text, strings.Join(parts[:i], "\n")+following)
		// Indented, it would go on with a list of the part before; a colon would define that part's last line.
		if i > 0 && strings.IndexAny(safe, " \t:") == 0 {
			blocks = append(blocks, partition)
		}
		blocks = append(blocks, safe)
		if part != whole[i] {
			blocks = append(blocks, c.CutNote)
		}
	}
	return strings.Join(append(blocks, markerStart+c.Key+markerEnd), "\n\n")
}

func head(text string, characters int) string {
	for i := range text {
		characters--
		if characters < 0 {
			return text[:i]
		}
	}
	return text
}

var finalMarker = regexp.MustCompile(`(?:^|\s+)` + markerStart + `([^\s>]+)` + markerEnd + `\s*$`)

// CutKey takes the marker off the end of a body. With none there, the key is empty.
func CutKey(body string) (text, key string) {
	match := finalMarker.FindStringSubmatch(body)
	if match == nil {
		return body, ""
	}
	return strings.TrimSuffix(body, match[0]), match[1]
}

var (
	// Parsers disagree on whether a lone carriage return ends a line, and on a byte order mark.
	oddCharacters = strings.NewReplacer("\x00", "␀", "\r\n", "\n", "\r", "\n", "\ufeff", "")
	leadingLines  = regexp.MustCompile(`^\s*\n`)
	markerLike    = regexp.MustCompile(`(?i)<!--\s*agentsctl`)
	// GitHub's parser stops counting at these lengths, and would pair longer runs in its own way.
	longRun = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("`{78}|~{250}") })
)

// normalize makes the changes that hold in code too.
func normalize(text string) string {
	text = oddCharacters.Replace(strings.ToValidUTF8(text, "\ufffd"))
	text = strings.TrimRight(leadingLines.ReplaceAllString(text, ""), " \t\n")
	return longRun().ReplaceAllString(markerLike.ReplaceAllString(text, "${0}"+gap), "${0}"+gap)
}
