package checkpoint

import (
	"slices"
	"strings"
)

// patterns are in gitignore syntax.
type patterns []pattern

type pattern struct {
	written string
	// lead is the pattern up to its first wildcard, and rest is the remainder.
	lead string
	rest glob
	// plain says that it has no wildcard at all.
	plain bool
	// anywhere is set if the pattern is matched against only the last element of a path.
	anywhere, negated, dirOnly bool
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
		rule.anywhere = !strings.Contains(line, "/")
		line = foldCase(strings.TrimPrefix(line, "/"))
		wildcard := strings.IndexAny(line, `*?[\`)
		rule.lead, rule.plain = line, wildcard < 0
		if !rule.plain {
			rule.lead, rule.rest = line[:wildcard], parseGlob(line[wildcard:])
		}
		rules = append(rules, rule)
	}
	return rules
}

func (p pattern) applies(path string, isDir bool) bool {
	if p.dirOnly && !isDir {
		return false
	}
	if p.anywhere {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	// Git strips the literal prefix first, so a `**` that follows the prefix counts as the start of a pattern.
	rest, found := strings.CutPrefix(foldCase(path), p.lead)
	return found && (p.plain && rest == "" || p.rest != "" && p.rest.matches(rest))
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

// Match lets the last pattern that applies to the path itself decide. If no pattern applies, Match returns
// the argument otherwise.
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
