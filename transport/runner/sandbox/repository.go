package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/git"
)

// repository is a git repository that a selector has found. Its rules are loaded from git on first use. Its methods take and
// return paths relative to the top of the copy.
type repository struct {
	dir  string
	load func(dir string) (git.Rules, error)
	// outer is the enclosing repository, if there is one.
	outer *repository
	// filesAbove counts the .gitignore files in the directories above this repository, which do not apply to it.
	filesAbove int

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

// sharedWith returns the outer repository if the files here belong to it too, and otherwise nil. Git applies the outer
// repository's rules in a directory whose files it tracks, or whose .git is not a repository.
func (r *repository) sharedWith() *repository {
	r.ask()
	if r.outer == nil || r.OwnRepository && !r.outer.tracksBelow(r.dir) {
		return nil
	}
	return r.outer
}

func (r *repository) tracksBelow(dir string) bool {
	r.ask()
	prefix := from(r.dir, dir) + "/"
	first, _ := slices.BinarySearch(r.Tracked, prefix)
	if first < len(r.Tracked) && strings.HasPrefix(r.Tracked[first], prefix) {
		return true
	}
	outer := r.sharedWith()
	return outer != nil && outer.tracksBelow(dir)
}

// ignores reports whether the ignore patterns match a path, tracked or not. If git failed, it reports true for every path.
func (r *repository) ignores(files []ignoreFile, at string, isDir bool) (ignored bool) {
	if outer := r.sharedWith(); outer != nil && outer.ignores(files, at, isDir) {
		return true
	}
	for i, file := range r.Files {
		ignored = r.parsed[i].Match(r.fold(file.Prefix+from(r.dir, at)), isDir, ignored)
	}
	for _, file := range files[r.filesAbove:] {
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
		return false, fmt.Errorf("asking git what it ignores: %w; fix that, or have everything sent, with `copy: {include: [\"*\"]}`", r.err)
	}
	if _, found := slices.BinarySearch(r.Tracked, from(r.dir, at)); found || r.sharedWith() == nil {
		return found, nil
	}
	return r.outer.tracks(at)
}

// tracksAsFarAsKnown is tracks without the error, for decisions that must not fail on a machine without git.
func (r *repository) tracksAsFarAsKnown(at string) bool {
	tracked, _ := r.tracks(at)
	return tracked
}

// trackedWithin returns the tracked paths that are at a path, or below it, each with the repository that tracks it.
func (r *repository) trackedWithin(at string) (found []trackable) {
	if outer := r.sharedWith(); outer != nil {
		found = outer.trackedWithin(at)
	}
	if _, tracked := slices.BinarySearch(r.Tracked, from(r.dir, at)); tracked {
		return append(found, trackable{at, r})
	}
	prefix := from(r.dir, at) + "/"
	first, _ := slices.BinarySearch(r.Tracked, prefix)
	for _, file := range r.Tracked[first:] {
		rest, within := strings.CutPrefix(file, prefix)
		if !within {
			break
		}
		found = append(found, trackable{at + "/" + rest, r})
	}
	return found
}
