package checkpoint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// patterns are in gitignore syntax, as globs over a whole relative path.
type patterns []pattern

type pattern struct {
	written, glob string
	// base is set if the pattern is about a path's last name alone, which is quicker to match.
	base             string
	negated, dirOnly bool
}

// Braces mean nothing in gitignore.
var plainBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

var (
	// bracket also matches an escaped character, so that `\[` opens nothing.
	bracket = regexp.MustCompile(`\\.|\[(?:\[:[a-z]+:\]|\\.|[^\]])+\]`)
	// namedClasses spells out what git knows by name and doublestar does not.
	namedClasses = strings.NewReplacer(
		"[:alnum:]", "0-9A-Za-z", "[:alpha:]", "A-Za-z", "[:blank:]", " \t", "[:cntrl:]", "\x01-\x1f\x7f",
		"[:digit:]", "0-9", "[:graph:]", "0-~!-.", "[:lower:]", "a-z", "[:print:]", "0-~ -.",
		"[:punct:]", ":-@!-.\\[-`{-~", "[:space:]", " \t\n\r", "[:upper:]", "A-Z", "[:xdigit:]", "0-9A-Fa-f",
	)
)

func spellClasses(line string) string {
	return bracket.ReplaceAllStringFunc(line, func(set string) string { return set[:1] + namedClasses.Replace(set[1:]) })
}

// trimSpaces drops trailing spaces, but for one that is escaped.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

func parsePatterns(lines []string) patterns {
	var rules patterns
	for _, line := range lines {
		line = trimSpaces(line)
		if line == "" || line[0] == '#' {
			continue
		}
		rule := pattern{written: line}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if strings.HasSuffix(line, "/**") {
			line += "/*" // What is inside, not the directory itself.
		}
		rule.glob = foldCase(plainBraces.Replace(spellClasses(strings.TrimPrefix(line, "/"))))
		if base, anywhere := strings.CutPrefix(rule.glob, "**/"); anywhere && !strings.Contains(base, "/") {
			rule.base = base
		}
		rules = append(rules, rule)
	}
	return rules
}

func (p pattern) applies(path string, isDir bool) bool {
	glob := p.glob
	if p.base != "" {
		glob, path = p.base, path[strings.LastIndexByte(path, '/')+1:]
	}
	return (isDir || !p.dirOnly) && doublestar.MatchUnvalidated(glob, foldCase(path))
}

// covers reports whether the pattern applies to a path, or to a directory above it.
func (p pattern) covers(names []string, isDir bool) bool {
	for i := range names {
		if p.applies(strings.Join(names[:i+1], "/"), isDir || i < len(names)-1) {
			return true
		}
	}
	return false
}

// match lets the last pattern that applies decide.
func (rules patterns) match(path string, isDir bool) bool {
	return Patterns(rules).Match(path, isDir, false)
}

// Patterns is a list in gitignore syntax.
type Patterns patterns

// ParsePatterns skips blank lines and comments.
func ParsePatterns(lines []string) Patterns { return Patterns(parsePatterns(lines)) }

// Match lets the last pattern that applies to the path itself decide. If none does, it returns otherwise.
func (rules Patterns) Match(path string, isDir, otherwise bool) bool {
	for _, rule := range slices.Backward(rules) {
		if rule.applies(path, isDir) {
			return !rule.negated
		}
	}
	return otherwise
}

// Literal returns the pattern that matches a path and no other.
func Literal(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `).Replace(path)
}
