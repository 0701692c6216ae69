// Package markdown builds the bodies of comments and pull requests from untrusted Markdown. Ordinary text is kept as it is and
// still renders. HTML is shown as text, nobody is mentioned and no image loads.
//
// The package edits the source, and then parses the result in each dialect that a server may use. If the result may be unsafe
// in any dialect, the whole text is shown as a code block instead.
package markdown

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"agentsctl/domain/lazy"
)

const (
	markerStart = "<!-- agentsctl:"
	markerEnd   = " -->"
	// gap is a zero-width space. It invisibly splits text that a server would otherwise act on, such as a mention.
	gap = "\u200b"
	// partition renders as nothing, and ends any list or paragraph.
	partition = "<!-- -->"
)

// Comment is a comment that is about to be posted.
type Comment struct {
	Parts []string
	// Key goes into a marker at the very end, which is not rendered.
	Key string
	// Limit is in characters. The longest parts are cut to meet it, and are followed by CutNote.
	Limit   int
	CutNote string
	// breaksKeywords is set for a Description, whose text must not close or reopen an issue.
	breaksKeywords bool
}

// String returns the body to post.
func (c Comment) String() string {
	var parts []string
	longest := 0
	for _, part := range c.Parts {
		part = normalize(part)
		if part != "" {
			parts = append(parts, part)
			longest = max(longest, utf8.RuneCountInString(part))
		}
	}
	// Escaping makes a text longer, so the only way to find how much fits is to try.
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
		if c.breaksKeywords {
			text = breakKeywords(text, following)
		}
		safe := sanitize(text, strings.Join(parts[:i], "\n")+following)
		// An indented part would continue a list in the part before. A leading colon would make it the definition of that
		// part's last line.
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

// CutKey removes the marker from the end of a body, and returns the marker's key. If there is no marker, the key is empty.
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
	// GitHub's parser stops counting backticks and tildes at these lengths, and would pair longer runs differently from ours.
	longRun = lazy.Regexp("`{78}|~{250}")
)

// normalize makes the edits that apply everywhere, including inside code.
func normalize(text string) string {
	text = oddCharacters.Replace(strings.ToValidUTF8(text, "\ufffd"))
	text = strings.TrimRight(leadingLines.ReplaceAllString(text, ""), " \t\n")
	return longRun().ReplaceAllString(markerLike.ReplaceAllString(text, "${0}"+gap), "${0}"+gap)
}
