package checkpoint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// exclusions are gitignore patterns, as globs over a whole relative path.
type exclusions []exclusion

type exclusion struct {
	glob             string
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

func spellClasses(pattern string) string {
	return bracket.ReplaceAllStringFunc(pattern, func(set string) string { return set[:1] + namedClasses.Replace(set[1:]) })
}

// trimSpaces drops trailing spaces, but for one that is escaped.
func trimSpaces(pattern string) string {
	trimmed := strings.TrimRight(pattern, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != pattern {
		return trimmed + " "
	}
	return trimmed
}

func parseExclusions(patterns []string) exclusions {
	var rules exclusions
	for _, pattern := range patterns {
		pattern = trimSpaces(pattern)
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		var rule exclusion
		pattern, rule.negated = strings.CutPrefix(pattern, "!")
		pattern, rule.dirOnly = strings.CutSuffix(pattern, "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		if strings.HasSuffix(pattern, "/**") {
			pattern += "/*" // What is inside, not the directory itself.
		}
		rule.glob = plainBraces.Replace(spellClasses(strings.TrimPrefix(pattern, "/")))
		rules = append(rules, rule)
	}
	return rules
}

// match lets the last pattern that applies decide.
func (rules exclusions) match(path string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.glob, path) {
			return !rule.negated
		}
	}
	return false
}
