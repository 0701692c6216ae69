package sandbox

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/git"
)

// files is a directory on a disk, or a stored tree. Its top is ".".
type files interface {
	List(dir string) ([]checkpoint.Entry, error)
	Read(file string) ([]byte, error)
}

// selector decides which paths of a directory go into a copy of it.
type selector struct {
	files files
	// rulesOf is called for the top directory, and for each directory with a .git.
	rulesOf          func(dir string) (git.Rules, error)
	include, exclude checkpoint.Patterns
	// named holds the patterns of include that end in a plain name.
	named checkpoint.Patterns
	// leaves says that the copy is for another machine, which does not get what git ignores.
	leaves bool
	// ofSource says that the files are a source, and not yet a sandbox. Only then can a tracked file be excluded.
	ofSource bool
	// settled, if it is set, reports whether a path that the sandbox began with was copied or left out.
	settled func(at string) (fate, error)

	Selection
}

// fate says whether a path of a sandbox's first checkpoint was copied to another terminal or left out.
type fate int

const (
	unknown fate = iota
	went
	stayed
)

// Selection is how a copy differs from its original.
type Selection struct {
	Omitted []record.Omission
	// links holds the links that are copied. missing holds the tracked files that are not copied.
	links, missing []trackable
	// repositories holds the top directory, and each copied directory that has a .git.
	repositories []string
}

// trackable is a path, and the innermost repository that holds it.
type trackable struct {
	at         string
	repository *repository
}

// Paths returns the omitted paths, without trailing slashes.
func (s Selection) Paths() map[string]bool {
	paths := map[string]bool{}
	for _, o := range s.Omitted {
		paths[strings.TrimSuffix(string(o.Path), "/")] = true
	}
	return paths
}

func newSelector(from files, rules record.Copy) *selector {
	return &selector{
		files: from, include: checkpoint.ParsePatterns(rules.Include), exclude: checkpoint.ParsePatterns(rules.Exclude),
		named: checkpoint.NamedIn(rules.Include),
	}
}

// scope is the state that a directory's entries inherit from it.
type scope struct {
	repository *repository
	// ignoreFiles are the .gitignore files from the top of the copy, or of a submodule, down to here.
	ignoreFiles []ignoreFile
	// barred is a reason to omit the entries, which only a tracked file overrides. ignored is also overridden by included.
	barred            record.Reason
	ignored, included bool
}

func (s scope) reason() record.Reason {
	if s.barred == "" && s.ignored && !s.included {
		return record.GitIgnored
	}
	return s.barred
}

func (s *selector) run() (Selection, error) {
	entries, err := s.files.List(".")
	if err == nil {
		_, err = s.directory(".", entries, scope{})
	}
	return s.Selection, err
}

// directory selects among a directory's entries, and reports whether any of them is copied.
func (s *selector) directory(dir string, entries []checkpoint.Entry, within scope) (some bool, err error) {
	if dir == "." || has(entries, ".git") && within.reason() == "" {
		within.repository = &repository{dir: dir, load: s.rulesOf, outer: within.repository, filesAbove: len(within.ignoreFiles)}
		s.repositories = append(s.repositories, dir)
	}
	if s.leaves && slices.Contains(entries, checkpoint.Entry{Name: ".gitignore"}) {
		text, err := s.files.Read(path.Join(dir, ".gitignore"))
		if err != nil {
			return false, err
		}
		within.ignoreFiles = append(slices.Clip(within.ignoreFiles), ignoreFile{dir: dir, text: string(text), parsed: new(checkpoint.Patterns)})
	}
	environmentAtTop := dir == "." && has(entries, pythonMarker) && !within.repository.tracksAsFarAsKnown(pythonMarker)
	configured := s.configuredInPlace(dir, entries, within)
	for _, entry := range entries {
		own := within
		if slices.Contains(configured, entry.Name) && !s.named.Match(path.Join(dir, entry.Name), entry.Type.IsDir(), false) {
			own.barred = record.CMakeBuild
		}
		if environmentAtTop && slices.Contains(pythonParts, entry.Name) {
			own.barred = record.Virtualenv
		}
		goes, err := s.entry(path.Join(dir, entry.Name), entry, own)
		if err != nil {
			return false, err
		}
		some = some || goes
	}
	return some, nil
}

// configuredInPlace returns the names that `cmake .` has put among a project's own files.
func (s *selector) configuredInPlace(dir string, entries []checkpoint.Entry, within scope) []string {
	if within.barred != "" || !has(entries, checkpoint.CMakeFiles) || !has(entries, "CMakeLists.txt") {
		return nil
	}
	inside, _ := s.files.List(path.Join(dir, checkpoint.CMakeFiles)) // CMakeFiles is left out even if it cannot be read.
	return checkpoint.CMakeParts(func(name string) bool { return has(inside, name) })
}

func has(entries []checkpoint.Entry, name string) bool {
	return slices.ContainsFunc(entries, func(e checkpoint.Entry) bool { return e.Name == name })
}

// entry decides about one path, and reports whether it or anything below it is copied.
func (s *selector) entry(at string, entry checkpoint.Entry, own scope) (bool, error) {
	isDir, isGit := entry.Type.IsDir(), entry.Name == ".git"
	if s.exclude.Match(at, isDir, false) && (s.ofSource || !isGit) { // A sandbox's repository holds its work.
		own.barred = record.Excluded
	}
	if own.barred == record.Excluded && s.ofSource {
		s.missing = append(s.missing, own.repository.trackedWithin(at)...)
		s.omit(at, isDir, record.Excluded)
		return false, nil
	}
	own.included = s.include.Match(at, isDir, own.included)
	if s.leaves && !own.ignored && !isGit {
		own.ignored = own.repository.ignores(own.ignoreFiles, at, isDir)
	}
	var below []checkpoint.Entry
	var unlisted error
	if isDir && !isGit {
		below, unlisted = s.files.List(at)
	}
	if own.barred == "" {
		own.barred = s.tie(at, entry, below, own.repository)
	}
	before, err := s.fateOf(at)
	if err != nil {
		return false, err
	}
	reason, tracked := own.reason(), false
	if before == stayed && reason == "" { // A step must not cause a secret to be sent by rewriting .gitignore.
		reason = record.GitIgnored
	}
	if reason != "" {
		if tracked, err = own.repository.tracks(at); err != nil && reason == record.GitIgnored {
			return false, err
		}
	}
	goes := reason == "" || tracked || before == went
	if isDir && !isGit {
		if tracked && has(below, ".git") { // A submodule has rules of its own.
			own = scope{included: own.included}
		}
		mayHold := goes || own.reason() == "" || own.barred == "" && len(s.include) > 0 || len(own.repository.trackedWithin(at)) > 0
		switch {
		case errors.Is(unlisted, fs.ErrNotExist):
			return false, nil
		case unlisted != nil && (goes || !errors.Is(unlisted, fs.ErrPermission)):
			return false, unlisted
		case mayHold:
			omittedBefore := len(s.Omitted)
			some, err := s.directory(at, below, own)
			if err != nil || goes || some {
				return true, err
			}
			s.Omitted = s.Omitted[:omittedBefore] // Report only the directory, not its contents.
		}
	}
	if !goes {
		s.omit(at, isDir, reason)
	} else if entry.Type == fs.ModeSymlink && !isGit {
		s.links = append(s.links, trackable{at, own.repository})
	}
	return goes, nil
}

func (s *selector) fateOf(at string) (fate, error) {
	if s.settled == nil {
		return unknown, nil
	}
	return s.settled(at)
}

func (s *selector) omit(at string, isDir bool, reason record.Reason) {
	if isDir {
		at += "/"
	}
	s.Omitted = append(s.Omitted, record.Omission{Path: record.Path(at), Reason: reason})
}

const pythonMarker = "pyvenv.cfg"

// pythonParts are what `python -m venv .` adds to a directory.
var pythonParts = []string{pythonMarker, "bin", "include", "lib", "lib64", "Include", "Lib", "Scripts"}

// markers are the file names that show that a directory works only at its original path.
var markers = map[string]record.Reason{
	pythonMarker: record.Virtualenv, "conda-meta": record.CondaEnv, "CMakeCache.txt": record.CMakeBuild, "meson-private": record.MesonBuild,
}

// tie returns the reason why a copy of an entry would still refer to the original, or "" if it would not. An entry that is
// committed, or that `copy.include` lists by name, is assumed to be wanted.
func (s *selector) tie(at string, entry checkpoint.Entry, below []checkpoint.Entry, in *repository) record.Reason {
	if entry.Type == fs.ModeSymlink { // An environment is often kept elsewhere, behind a link.
		if _, err := s.files.Read(path.Join(at, pythonMarker)); err == nil && !s.named.Match(at, true, false) {
			return record.Virtualenv
		}
	}
	for _, inside := range below {
		reason := markers[inside.Name]
		inPlace := reason == record.CMakeBuild && has(below, "CMakeLists.txt") // It is the project's own directory too.
		if reason != "" && !inPlace && !has(below, ".git") && !s.named.Match(at, true, false) && !in.tracksAsFarAsKnown(path.Join(at, inside.Name)) {
			return reason
		}
	}
	return ""
}
