package git

import (
	"context"
	"slices"
	"strings"
)

// settings is the config that the user's own git would use in a sandbox, with each `includeIf` applied.
type settings struct {
	// flags pass to the scratch repository the settings that decide a commit's content and authorship.
	flags []string
	// terminalFilters holds the filters that the terminal's own config defines. The value says whether the
	// filter has a clean step.
	terminalFilters map[string]bool
	// sandboxFilters holds the filters that the sandbox's config defines, which are never run.
	sandboxFilters map[string]bool
}

// inertKeys name no program, so they are taken from the sandbox's config too.
var inertKeys = []string{
	"user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
	"commit.gpgsign", "user.signingkey", "gpg.format",
	"core.autocrlf", "core.eol", "core.excludesfile", "core.attributesfile",
}

func (b Branch) readSettings(ctx context.Context) (settings, error) {
	s := settings{terminalFilters: map[string]bool{}, sandboxFilters: map[string]bool{}}
	listed, err := b.own().Run(ctx, "config", "-z", "--show-scope", "--list")
	for pair := range slices.Chunk(fields(listed), 2) {
		key, value, valued := strings.Cut(pair[len(pair)-1], "\n")
		if !valued {
			value = "true"
		}
		inSandbox := pair[0] == "local" || pair[0] == "worktree"
		if slices.Contains(inertKeys, key) || !inSandbox && strings.HasPrefix(key, "gpg.") {
			s.flags = append(s.flags, "-c", key+"="+value)
		}
		s.noteFilter(key, inSandbox)
	}
	return s, err
}

func (s settings) noteFilter(key string, inSandbox bool) {
	rest, isFilter := strings.CutPrefix(key, "filter.")
	dot := strings.LastIndex(rest, ".")
	if !isFilter || dot < 0 {
		return
	}
	name, variable := rest[:dot], rest[dot+1:]
	switch {
	case variable == "required":
	case inSandbox:
		s.sandboxFilters[name] = true
	default:
		s.terminalFilters[name] = s.terminalFilters[name] || variable != "smudge"
	}
}
