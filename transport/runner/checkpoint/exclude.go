package checkpoint

import (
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

func parseExclusions(patterns []string) exclusions {
	var rules exclusions
	for _, pattern := range patterns {
		if !strings.HasSuffix(pattern, `\ `) {
			pattern = strings.TrimRight(pattern, " ")
		}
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
		rule.glob = plainBraces.Replace(strings.TrimPrefix(pattern, "/"))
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
