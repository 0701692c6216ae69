package markdown

import (
	"html"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// longestReference bounds the look ahead from each keyword.
const longestReference = 500

var (
	// keyword has GitHub's, and those that Gitea has unless its operator has chosen others.
	keyword = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?`)
	})
	// reference takes in any link, whose address may be defined elsewhere.
	reference = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(?:[\w./-]*[#!]\d|gh-\d|\S*/(?:issues|pulls?)/\d|\[)`)
	})
	entity = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^&#?\w{1,32};`) })
)

// disarm parts each keyword that would close or reopen an issue, and leaves the reference to link as before.
// It does so in code too: a merge may copy the text into a commit's message, where nothing is code.
func disarm(text, following string) string {
	plain, ends := reading(text + "\n" + following)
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

// reading is roughly what a source renders as. For each of its bytes, ends has where that ends in the source.
func reading(source string) (plain string, ends []int) {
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
