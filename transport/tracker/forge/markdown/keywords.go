package markdown

import (
	"html"
	"strings"
	"unicode"

	"agentsctl/domain/lazy"
)

// longestReference bounds the look ahead from each keyword.
const longestReference = 500

var (
	// keyword matches the words that close or reopen an issue: GitHub's, and Gitea's defaults.
	keyword = lazy.Regexp(`(?i)close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?`)
	// reference matches a reference to an issue. It also matches any link, because a link's address may be defined elsewhere.
	reference = lazy.Regexp(`(?i)^(?:[\w./-]*[#!]\d|gh-\d|\S*/(?:issues|pulls?)/\d|\[)`)
	entity    = lazy.Regexp(`^&#?\w{1,32};`)
)

// breakKeywords inserts a gap into each keyword that would close or reopen an issue. The reference after the keyword still
// links. It edits code too, because a merge may copy the text into a commit message, where nothing counts as code.
func breakKeywords(text, following string) string {
	plain, ends := renderedText(text + "\n" + following)
	var edits []edit
	for _, at := range keyword().FindAllStringIndex(plain, -1) {
		rest := strings.TrimLeftFunc(plain[at[1]:], func(r rune) bool { return unicode.IsSpace(r) || r == ':' || r == '>' })
		apart := len(rest) < len(plain[at[1]:]) || strings.HasPrefix(rest, "#")
		if ends[at[0]] <= len(text) && apart && reference().MatchString(head(rest, longestReference)) {
			edits = append(edits, insert(ends[at[0]], gap))
		}
	}
	return apply(text, edits)
}

// renderedText returns roughly the text that a source renders as. For each byte of that text, ends has the offset in the source
// at which the byte's spelling ends.
func renderedText(source string) (plain string, ends []int) {
	var read strings.Builder
	for at := 0; at < len(source); {
		written := source[at : at+1]
		if written == "&" && entity().MatchString(source[at:]) {
			written = entity().FindString(source[at:])
		}
		at += len(written)
		if strings.Contains("*_~`\\<", written) {
			continue
		}
		for read.WriteString(html.UnescapeString(written)); len(ends) < read.Len(); {
			ends = append(ends, at)
		}
	}
	return read.String(), ends
}
