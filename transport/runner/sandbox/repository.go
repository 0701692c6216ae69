package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/transport/runner/checkpoint"
	"agentsctl/transport/runner/git"
)

// repository is one that a selector has met. Git is asked about it only once that is needed.
// Its methods take and return paths from the top of the copy.
type repository struct {
	dir  string
	load func(dir string) (git.Rules, error)

	loaded bool
	err    error
	git.Rules
	parsed []checkpoint.Patterns
}

// ignoreFile is a .gitignore. It is parsed at its first use.
type ignoreFile struct {
	dir, text string
	parsed    *checkpoint.Patterns
}

func (r *repository) ask() {
	if r.loaded {
		return
	}
	r.loaded = true
	r.Rules, r.err = r.load(r.dir)
	for _, file := range r.Files {
		r.parsed = append(r.parsed, r.parse(file.Text))
	}
}

func (r *repository) fold(text string) string {
	if r.IgnoreCase {
		return strings.ToLower(text)
	}
	return text
}

func (r *repository) parse(text string) checkpoint.Patterns {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	return checkpoint.ParsePatterns(strings.Split(r.fold(text), "\n"))
}

func from(dir, at string) string {
	if dir == "." {
		return at
	}
	return strings.TrimPrefix(at, dir+"/")
}

// ignores reports whether the patterns match a path, tracked or not. If git could not be asked, every path may be ignored.
func (r *repository) ignores(inner []ignoreFile, at string, isDir bool) (ignored bool) {
	r.ask()
	for i, file := range r.Files {
		ignored = r.parsed[i].Match(r.fold(file.Prefix+from(r.dir, at)), isDir, ignored)
	}
	for _, file := range inner {
		if *file.parsed == nil {
			*file.parsed = append(checkpoint.Patterns{}, r.parse(file.text)...)
		}
		ignored = file.parsed.Match(r.fold(from(file.dir, at)), isDir, ignored)
	}
	return ignored || r.err != nil
}

func (r *repository) tracks(at string) (bool, error) {
	r.ask()
	if r.err != nil {
		return false, fmt.Errorf("asking git what it ignores: %w; mend that, or have everything sent, with `copy: {include: [\"*\"]}`", r.err)
	}
	_, found := slices.BinarySearch(r.Tracked, from(r.dir, at))
	return found, nil
}

// tracksAsFarAsKnown is for a decision that must not fail on a machine without git.
func (r *repository) tracksAsFarAsKnown(at string) bool {
	tracked, _ := r.tracks(at)
	return tracked
}

// trackedWithin returns the tracked paths that are at a path, or below it.
func (r *repository) trackedWithin(at string) []string {
	if r.tracksAsFarAsKnown(at) {
		return []string{at}
	}
	var found []string
	prefix := from(r.dir, at) + "/"
	first, _ := slices.BinarySearch(r.Tracked, prefix)
	for _, file := range r.Tracked[first:] {
		rest, within := strings.CutPrefix(file, prefix)
		if !within {
			break
		}
		found = append(found, at+"/"+rest)
	}
	return found
}
