package checkpoint

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

var (
	// globPart matches what git and doublestar read differently: an escaped character, a set, stars, or a brace.
	globPart = regexp.MustCompile(`(?s)\\.|\[[!^]?\]?(?:\[:[a-z]*:\]|\\.|[^\]])*\]|\*+|[{}]`)
	// namedClasses spells out what git knows by name and doublestar does not.
	namedClasses = strings.NewReplacer(
		"[:alnum:]", "0-9A-Za-z", "[:alpha:]", "A-Za-z", "[:blank:]", " \t", "[:cntrl:]", "\x01-\x1f\x7f",
		"[:digit:]", "0-9", "[:graph:]", "0-~!-.", "[:lower:]", "a-z", "[:print:]", "0-~ -.",
		"[:punct:]", ":-@!-.\\[-`{-~", "[:space:]", " \t\n\r", "[:upper:]", "A-Z", "[:xdigit:]", "0-9A-Fa-f",
	)
)

// glob is a git pattern translated to doublestar's syntax. It is empty if the pattern is malformed.
type glob string

func parseGlob(written string) glob {
	written = byteByByte(written)
	var translated strings.Builder
	done := 0
	for _, span := range globPart.FindAllStringIndex(written, -1) {
		before, part, after := written[:span[0]], written[span[0]:span[1]], written[span[1]:]
		wholeName := (before == "" || strings.HasSuffix(before, "/")) && (after == "" || strings.HasPrefix(after, "/"))
		switch {
		case part == "{" || part == "}":
			part = `\` + part
		case part[0] == '[':
			part = translateSet(part)
		case part[0] != '*':
		case len(part) == 1 || !wholeName:
			part = "*"
		case after == "" && before != "":
			part = "**/*" // What is inside, not the directory itself.
		default:
			part = "**"
		}
		translated.WriteString(written[done:span[0]] + part)
		done = span[1]
	}
	translated.WriteString(written[done:])
	if !doublestar.ValidatePattern(translated.String()) {
		return ""
	}
	return glob(translated.String())
}

// translateSet keeps a negated set from matching a slash, and treats a leading `]` as a member of the set.
func translateSet(set string) string {
	opening, members := "[", set[1:]
	if members[0] == '!' || members[0] == '^' {
		opening, members = `[!\/`, members[1:]
	}
	if members[0] == ']' || members[0] == '-' {
		members = `\` + members
	}
	return opening + namedClasses.Replace(members)
}

func (g glob) matches(path string) bool {
	return doublestar.MatchUnvalidated(string(g), byteByByte(path))
}

// byteByByte turns each byte into a rune of its own, since git's `?` and sets match single bytes.
func byteByByte(text string) string {
	if !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return text
	}
	characters := make([]rune, len(text))
	for i := range len(text) {
		characters[i] = rune(text[i])
	}
	return string(characters)
}
