package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/git"
)

// FileFilter decides which paths of a sandbox's stored trees are sent to another terminal. Each tree is judged by its own
// .gitignore files and index, since those in the sandbox may have changed since.
type FileFilter struct {
	Env   []string
	Rules record.Copy
	// Dir is the sandbox, and Origin holds its source's rules.
	Dir    string
	Origin Origin
	// Baseline, if it is set, is the tree that changes are measured from. Stayed holds the paths of Baseline that are not sent.
	// Its other paths are sent in every tree, even once git ignores them, or they would seem to have been deleted.
	Baseline *checkpoint.Tree
	Stayed   map[string]bool

	// known caches the rules that git reported, by a digest of the git files that they came from.
	known map[string]git.Rules
	// excludes holds the core.excludesFile of the sandbox's repositories, by directory.
	excludes map[string]git.RuleFile
}

// Select decides for one tree.
func (s *FileFilter) Select(ctx context.Context, tree *checkpoint.Tree) (Selection, error) {
	selector := newSelector(tree, s.Rules)
	selector.leaves = true
	selector.rulesOf = func(dir string) (git.Rules, error) { return s.rulesOf(ctx, tree, dir) }
	if s.Baseline != nil {
		selector.settled = s.fateOf
	}
	selection, err := selector.run()
	return selection, errors.Join(err, ctx.Err())
}

func (s *FileFilter) fateOf(at string) (fate, error) {
	if there, err := s.Baseline.Has(at); !there {
		return unknown, err
	}
	for ; at != "."; at = path.Dir(at) {
		if s.Stayed[at] {
			return stayed, nil
		}
	}
	return went, nil
}

func (s *FileFilter) rulesOf(ctx context.Context, tree *checkpoint.Tree, dir string) (git.Rules, error) {
	rules, err := s.storedRules(ctx, tree, dir)
	if err != nil {
		return rules, err
	}
	if s.excludes == nil {
		s.excludes = map[string]git.RuleFile{}
	}
	// Ask in the real sandbox. The setting may be a relative path or depend on the repository's location, and
	// a stored tree has no location.
	if _, asked := s.excludes[dir]; !asked {
		s.excludes[dir] = git.Git{Env: s.Env}.ExcludesOf(ctx, filepath.Join(s.Dir, dir))
	}
	return s.Origin.over(rules, dir, s.excludes[dir]), nil
}

func (s *FileFilter) storedRules(ctx context.Context, tree *checkpoint.Tree, dir string) (git.Rules, error) {
	shown, err := gitFiles(tree, dir)
	if err != nil {
		return git.Rules{}, err
	}
	digest := sha256.New()
	for _, file := range shown {
		fmt.Fprintf(digest, "%s %x\n", file.name, sha256.Sum256(file.content))
	}
	key := string(digest.Sum(nil))
	if rules, asked := s.known[key]; asked {
		return rules, nil
	}
	rules, err := s.ask(ctx, shown)
	if err == nil {
		s.known = map[string]git.Rules{key: rules} // Keep only the last: trees come in order, and a list of tracked files can be long.
	}
	return rules, err
}

type gitFile struct {
	name    string
	content []byte
}

// gitFiles returns those of a repository's own files that say what it tracks and ignores.
func gitFiles(tree *checkpoint.Tree, dir string) (found []gitFile, err error) {
	gitDir := path.Join(dir, ".git")
	if pointer, err := tree.Read(gitDir); err == nil { // A submodule's git directory is inside its parent's.
		gitDir = path.Join(dir, strings.TrimSpace(strings.TrimPrefix(string(pointer), "gitdir:")))
	}
	entries, err := tree.List(gitDir)
	if err != nil {
		return nil, err
	}
	names := []string{"config", "index", "info/exclude"}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, "sharedindex.") && filepath.Base(entry.Name) == entry.Name {
			names = append(names, entry.Name)
		}
	}
	for _, name := range names {
		content, err := tree.Read(path.Join(gitDir, name))
		if err == nil {
			found = append(found, gitFile{name, content})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return found, nil
}

// ask builds a temporary repository from just the given files, and asks git for its rules.
func (s *FileFilter) ask(ctx context.Context, shown []gitFile) (git.Rules, error) {
	g := git.Git{Env: s.Env}
	if len(shown) == 0 {
		return g.UsersRules(ctx), nil
	}
	dir, err := os.MkdirTemp("", "agentsctl-rules-")
	if err != nil {
		return git.Rules{}, err
	}
	defer os.RemoveAll(dir)
	for _, name := range []string{"info", "objects", "refs"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, ".git", name), 0o700))
	}
	for _, file := range append(shown, gitFile{"HEAD", []byte("ref: refs/heads/none\n")}) {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, ".git", file.name), file.content, 0o600))
	}
	if err != nil {
		return git.Rules{}, err
	}
	if rules, err := g.RulesOf(ctx, dir); err == nil {
		return rules, nil
	}
	// The terminal has no git, or a step has broken the repository. It must still be possible to copy the checkpoints.
	rules := g.UsersRules(ctx)
	exclude, _ := os.ReadFile(filepath.Join(dir, ".git", "info", "exclude"))
	rules.Files = append(rules.Files, git.RuleFile{Text: string(exclude)})
	return rules, ctx.Err()
}
