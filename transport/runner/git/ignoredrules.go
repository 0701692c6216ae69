package git

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/disk"
)

// Rules is what decides which paths of a directory git ignores, besides the .gitignore files within it.
type Rules struct {
	// Files come in rising order of precedence.
	Files      []RuleFile
	IgnoreCase bool
	// Tracked is sorted. Git ignores none of these.
	Tracked []string
	// OwnRepository says that the directory is the top of a repository.
	OwnRepository bool
}

// RuleFile is a file in gitignore syntax.
type RuleFile struct {
	Text string
	// Prefix is the path from the directory that the patterns are relative to, down to the directory that was asked about.
	Prefix string
}

// inRepository returns a Git for the repository at dir, which never falls back to a repository above dir.
func (g Git) inRepository(dir string) Git {
	return Git{Env: append(slices.Clone(g.Env), "GIT_ALLOW_PROTOCOL=none"), Dir: dir, Flags: []string{"--git-dir", ".git", "--work-tree", "."}}
}

// isRepository reports whether dir is the top of a repository. A .git that is not a git directory does not count.
func (g Git) isRepository(ctx context.Context, dir string) (bool, error) {
	if !exists(dir, ".git") {
		return false, nil
	}
	g.Dir = dir
	_, err := g.Run(ctx, "rev-parse", "--resolve-git-dir", ".git")
	if Exited(err, gaveUp) {
		return false, nil
	}
	return err == nil, err
}

// mayBeRepository is a check for a .git that needs no git. A .git directory with no HEAD does not count, since git skips it.
func mayBeRepository(dir string) bool {
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err != nil || !info.IsDir() {
		return err == nil
	}
	return exists(dir, ".git/HEAD")
}

// WithinRepository reports, without git, whether a directory may be a part of a larger repository.
func WithinRepository(dir string) bool {
	if mayBeRepository(dir) {
		return false
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Dir(dir), ".git") {
			return true
		}
	}
	return false
}

// RulesOf returns the Rules for dir, which may be the top of a repository, inside one, or outside any.
func (g Git) RulesOf(ctx context.Context, dir string) (Rules, error) {
	top, err := g.isRepository(ctx, dir)
	within := false
	if WithinRepository(dir) {
		within, err = Ignores{Git: g, Source: dir}.partOfMore(ctx)
	}
	switch {
	case err != nil:
		return Rules{}, err
	case top:
		g = g.inRepository(dir)
	case within:
		g.Dir = dir
	default:
		return g.UsersRules(ctx), nil
	}
	located, err := g.Run(ctx, "rev-parse", "--git-path", "info/exclude", "--show-prefix")
	if err != nil {
		return Rules{}, err
	}
	exclude, prefix, _ := strings.Cut(located, "\n")
	// A relative core.excludesFile starts at the top.
	rules := g.in(dir + strings.Repeat("/..", strings.Count(prefix, "/"))).UsersRules(ctx)
	rules.Files[0].Prefix, rules.OwnRepository = prefix, top
	rules.Files = append(rules.Files, g.ruleFile(exclude, prefix))
	for below := prefix; below != ""; _, below, _ = strings.Cut(below, "/") {
		rules.Files = append(rules.Files, g.ruleFile(strings.Repeat("../", strings.Count(below, "/"))+".gitignore", below))
	}
	ignoreCase, _ := g.Run(ctx, "config", "--bool", "core.ignoreCase") // It is seldom set.
	rules.IgnoreCase = ignoreCase == "true"
	listed, err := g.Run(ctx, "ls-files", "-z")
	if err != nil { // Without its objects, a sparse index cannot be expanded.
		listed, err = g.Run(ctx, "ls-files", "-z", "--sparse")
	}
	rules.Tracked = fields(listed)
	slices.Sort(rules.Tracked)
	return rules, err
}

// UsersRules returns the user's global ignore rules, which apply in any directory. It works even without git.
func (g Git) UsersRules(ctx context.Context) Rules {
	file, err := g.Run(ctx, "config", "--path", "core.excludesFile")
	switch {
	case err == nil:
	case g.variable("XDG_CONFIG_HOME") != "":
		file = filepath.Join(g.variable("XDG_CONFIG_HOME"), "git", "ignore")
	default:
		file = filepath.Join(g.variable("HOME"), ".config", "git", "ignore")
	}
	return Rules{Files: []RuleFile{g.ruleFile(file, "")}}
}

func (g Git) variable(name string) string {
	for _, pair := range slices.Backward(g.Env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// ruleFile reads a file of rules. It treats an unreadable file as empty, as git does.
func (g Git) ruleFile(file, prefix string) RuleFile {
	if !filepath.IsAbs(file) {
		file = filepath.Join(g.Dir, file)
	}
	text, _ := os.ReadFile(file)
	return RuleFile{Text: string(text), Prefix: prefix}
}

// AssumeUnchanged makes the repository in dir treat some tracked paths as unchanged, so that no commit records how a copy differs from
// its source. missing are the paths that the copy lacks, and altered are the paths that the copy has changed.
func (g Git) AssumeUnchanged(ctx context.Context, dir string, missing, altered []string) error {
	g = g.inRepository(dir)
	g.Flags = append(g.Flags, "-c", "core.hooksPath="+os.DevNull)
	for option, paths := range map[string][]string{"--skip-worktree": missing, "--assume-unchanged": altered} {
		if len(paths) == 0 {
			continue
		}
		if _, err := g.feed(ctx, strings.Join(paths, "\x00")+"\x00", "update-index", option, "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// TrackedBelow returns the tracked files below dir, as paths relative to top. If git fails, it returns none.
func (g Git) TrackedBelow(ctx context.Context, top, dir string) map[string]bool {
	tracked := map[string]bool{}
	for owner := dir; ; owner = path.Dir(owner) {
		if exists(filepath.Join(top, owner), ".git") {
			below, _ := filepath.Rel(owner, dir)
			listed, _ := g.inRepository(filepath.Join(top, owner)).Run(ctx, "ls-files", "-z", "--", ":(literal)"+filepath.ToSlash(below))
			for _, file := range fields(listed) {
				tracked[path.Join(owner, file)] = true
			}
		}
		if owner == "." {
			return tracked
		}
	}
}

// ExcludesOf returns the core.excludesFile of the repository in dir. The setting may depend on the repository's location. The
// result is empty if there is no such file.
func (g Git) ExcludesOf(ctx context.Context, dir string) RuleFile {
	if !exists(dir, ".git") {
		return g.UsersRules(ctx).Files[0]
	}
	return g.inRepository(dir).UsersRules(ctx).Files[0]
}

// KeepHooksWithin makes a copied repository run its own hooks, if the original's core.hooksPath points into the source. at is the
// repository's path below both source and copied.
func (g Git) KeepHooksWithin(ctx context.Context, source, copied, at string) error {
	hooks, _ := g.inRepository(filepath.Join(source, at)).Run(ctx, "config", "--path", "core.hooksPath") // It is seldom set.
	if !filepath.IsAbs(hooks) {
		return nil
	}
	resolved, _ := disk.Resolve(hooks)
	for _, name := range []string{hooks, resolved} {
		if within, err := filepath.Rel(source, name); err != nil || !filepath.IsLocal(within) {
			continue
		}
		if is, err := g.isRepository(ctx, filepath.Join(copied, at)); !is {
			return err
		}
		// Git resolves a relative path from the top of the work tree, so the setting stays valid if the copy moves.
		relative, err := filepath.Rel(filepath.Join(source, at), name)
		if err == nil {
			_, err = g.inRepository(filepath.Join(copied, at)).Run(ctx, "config", "--worktree", "--replace-all", "core.hooksPath", filepath.ToSlash(relative))
		}
		return err
	}
	return nil
}
