package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"path/filepath"
	"slices"

	"agentsctl/transport/runner/git"
)

// Origin holds the ignore rules that applied to a source but are stored outside it, and so are not in its copy. It moves with the
// sandbox to any other terminal.
type Origin struct {
	// Outer has the rules of the repository that the source was a part of, if it was.
	Outer *git.Rules
	// Excludes has each repository's core.excludesFile, by its directory.
	Excludes map[string]git.RuleFile
}

// OriginOf reads the Origin of the source for which s was made. The source's path must have no link in it.
func (m Maker) OriginOf(ctx context.Context, source string, s Selection) Origin {
	g, origin := git.Git{Env: m.Env}, Origin{Excludes: map[string]git.RuleFile{}}
	if git.WithinRepository(source) {
		// If git fails, only the copy's own .gitignore files apply.
		if rules, err := g.RulesOf(ctx, source); err == nil {
			origin.Outer = &rules
		}
	}
	for _, dir := range s.repositories {
		if file := g.ExcludesOf(ctx, filepath.Join(source, dir)); file.Text != "" {
			origin.Excludes[dir] = file
		}
	}
	return origin
}

// IsZero reports whether it has no rules.
func (o Origin) IsZero() bool { return o.Outer == nil && len(o.Excludes) == 0 }

// Encode uses gob, since JSON would mangle a name that is not UTF-8. It returns nothing if there are no rules.
func (o Origin) Encode() ([]byte, error) {
	if o.IsZero() {
		return nil, nil
	}
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(o)
	return data.Bytes(), err
}

// DecodeOrigin undoes Encode.
func DecodeOrigin(data []byte) (o Origin, err error) {
	if len(data) == 0 {
		return o, nil
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&o); err != nil {
		return o, fmt.Errorf("the source's ignore rules cannot be read: %w; start the plan again", err)
	}
	return o, nil
}

// over adds the Origin's rules for a directory to the rules that git reports for the copy. They take precedence only over this
// machine's own global rules.
func (o Origin) over(rules git.Rules, dir string, live git.RuleFile) git.Rules {
	files := []git.RuleFile{live, o.Excludes[dir]}
	if dir == "." && o.Outer != nil { // These apply even after a step has made the copy a repository.
		files = append(files, o.Outer.Files...)
		rules.IgnoreCase = rules.IgnoreCase || o.Outer.IgnoreCase
		rules.Tracked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rules.Tracked, o.Outer.Tracked))))
	}
	rules.Files = slices.Concat(rules.Files[:1], files, rules.Files[1:])
	return rules
}
