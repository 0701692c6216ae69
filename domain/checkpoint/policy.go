package checkpoint

import (
	"path"
	"strings"

	"agentsctl/domain/document"
)

// Policy says what a workspace's checkpoints hold.
type Policy struct {
	// Off keeps no file contents, so nothing can be undone.
	Off bool `json:"off,omitempty"`
	// Exclude holds patterns in gitignore syntax.
	Exclude []string `json:"exclude,omitempty"`
}

// ReadPolicy reads a `checkpoint` setting.
func ReadPolicy(v document.Value) Policy {
	if v.IsScalar() {
		return Policy{Off: !v.Bool()}
	}
	var policy Policy
	v.Read(document.Fields{"exclude": func(v document.Value) { policy.Exclude = document.List(v, ReadPattern) }})
	return policy
}

// ReadPattern reads a gitignore pattern, and refuses one that would silently match nothing.
func ReadPattern(v document.Value) string {
	pattern := v.NonBlankText()
	_, err := path.Match(pattern, "")
	switch bare := strings.TrimPrefix(pattern, "!"); {
	case err != nil || strings.Contains(pattern, "\n"):
		v.Failf("%q is not a gitignore pattern; give one an entry, and close each `[`", pattern)
	case strings.HasPrefix(bare, "./") || strings.HasPrefix(bare, "../"):
		v.Failf("%q matches nothing in gitignore syntax; for the top of the sandbox, start it with `/`", pattern)
	}
	return pattern
}
