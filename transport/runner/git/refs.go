package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

// inheritedFile lists the commits at which a sandbox's refs stood when it was made.
const inheritedFile = "inherited-commits"

// Refs finds the commits that exist only in a sandbox, in any of its repositories.
type Refs struct {
	Git
	Sandbox string
	// Records is a directory that no rollback touches.
	Records string
	// Source, if it is set, is the directory that the sandbox is a copy of.
	Source string
	// Delivered has commits that are known to have been pushed.
	Delivered []string
	// FilesDelivered says that what is checked out counts as delivered, with the commits that led to it.
	FilesDelivered bool
}

// NoteInherited records the commits that the sandbox's refs point to. Call it once, before anything has run in the sandbox.
func (r Refs) NoteInherited(ctx context.Context) error {
	var commits []string
	for _, at := range repositoriesIn(r.Sandbox) {
		// Ignore errors. If git cannot read a repository, the worst result is that Unique reports too much.
		refs, _ := r.repository(at).refs(ctx)
		for _, ref := range refs {
			commits = append(commits, ref.Commit)
		}
	}
	return cmp.Or(ctx.Err(), r.Inherit(commits))
}

// Inherit records the commits that a sandbox began with, here or where it was moved from.
func (r Refs) Inherit(commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	return disk.Replace(filepath.Join(r.Records, inheritedFile), []byte(strings.Join(commits, "\n")+"\n"))
}

// Inherited returns what Inherit was given.
func (r Refs) Inherited() []string {
	recorded, _ := os.ReadFile(filepath.Join(r.Records, inheritedFile)) // Without it, Unique reports more.
	return strings.Fields(string(recorded))
}

// Unique returns each ref, stash and abandoned detached HEAD that leads to a commit which exists only in the sandbox.
func (r Refs) Unique(ctx context.Context) ([]checkpoint.Ref, error) {
	var unique []checkpoint.Ref
	signed, _ := readSignatures(r.Records) // Without them, more is reported.
	for _, at := range repositoriesIn(r.Sandbox) {
		found, err := r.uniqueIn(ctx, at, slices.Concat(r.Inherited(), r.Delivered, signed.pushed()))
		if Exited(err, notInstalled) {
			return nil, nil // Without git, no step can have made a commit.
		}
		if Exited(err, gaveUp) && (strings.Contains(err.Error(), "not a git repository") || strings.Contains(err.Error(), "invalid gitfile format")) {
			continue // Any file may be named .git.
		}
		if err != nil {
			return nil, fmt.Errorf("looking for commits in %s: %w", filepath.Join(r.Sandbox, at), err)
		}
		unique = append(unique, found...)
	}
	return unique, nil
}

func (r Refs) repository(at string) Git { return Git{Env: r.Env, Dir: r.Sandbox}.offline().within(at) }

func (r Refs) uniqueIn(ctx context.Context, at string, shared []string) (unique []checkpoint.Ref, err error) {
	repository := r.repository(at)
	dir, err := repository.Run(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	if at != "." && exists(dir, "commondir") { // Its refs are those of the repository that it is linked to.
		return r.uncommittedIn(ctx, at, dir)
	}
	refs, err := repository.refs(ctx)
	if err != nil {
		return nil, err
	}
	if r.Source != "" && exists(filepath.Join(r.Source, at), ".git") {
		// If the source cannot be read, none of its commits count as shared.
		inSource, _ := Git{Env: r.Env, Dir: r.Source}.offline().within(at).refs(ctx)
		for _, ref := range inSource {
			shared = append(shared, ref.Commit)
		}
	}
	var tips []string
	for _, ref := range refs {
		if strings.HasPrefix(ref.Name, "remotes/") || ref.Name == "HEAD" && r.FilesDelivered {
			shared = append(shared, ref.Commit)
		} else {
			tips = append(tips, ref.Commit)
		}
	}
	only, err := repository.between(ctx, shared, tips)
	for _, ref := range refs {
		// A commit is listed once, under the first of its names. Those of real refs come first.
		if n := slices.Index(only, ref.Commit); n >= 0 {
			only = slices.Delete(only, n, n+1)
			if at != "." {
				ref.Repository = checkpoint.Path(filepath.ToSlash(at))
			}
			unique = append(unique, ref)
		}
	}
	return unique, err
}

// uncommittedIn reports uncommitted changes in a linked worktree. Agents put worktrees in ignored
// directories, so no diff shows their files.
func (r Refs) uncommittedIn(ctx context.Context, at, gitDir string) (unique []checkpoint.Ref, err error) {
	scratch := filepath.Join(r.Records, "worktree-git")
	defer func() { err = errors.Join(err, disk.RemoveAll(scratch)) }()
	linked := r.repository(at)
	staged, err := linked.Run(ctx, "diff-index", "--cached", "--name-only", "HEAD")
	if err != nil {
		return nil, err
	}
	format, err := linked.Run(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return nil, err
	}
	// Use a scratch repository. The worktree's own config could name a filter, which comparing files would run.
	files, err := Git{Env: r.Env}.borrow(ctx, scratch, linked.Dir, "--object-format="+format)
	if err != nil {
		return nil, err
	}
	changed, err := files.with("GIT_INDEX_FILE="+filepath.Join(gitDir, "index")).Run(ctx, "ls-files", "--modified", "--others", "--exclude-standard")
	if err != nil || staged+changed == "" {
		return nil, err
	}
	head, err := linked.Run(ctx, "rev-parse", "HEAD")
	return []checkpoint.Ref{{Repository: checkpoint.Path(filepath.ToSlash(at)), Name: "uncommitted changes to HEAD", Commit: head}}, err
}

// between returns the commits that are reachable from tips and not from shared, newest first. It skips
// commits that the repository lacks.
func (g Git) between(ctx context.Context, shared, tips []string, options ...string) ([]string, error) {
	listed, err := g.feed(ctx, revisions(shared, tips), slices.Concat([]string{"rev-list", "--topo-order", "--ignore-missing"}, options, []string{"--stdin"})...)
	return strings.Fields(listed), err
}

// revisions returns the input of a rev-list of what tips lead to, and shared do not.
func revisions(shared, tips []string) string {
	var input strings.Builder
	for prefix, commits := range map[string][]string{"": tips, "^": shared} {
		for _, commit := range commits {
			if isName(commit) {
				input.WriteString(prefix + commit + "\n")
			}
		}
	}
	return input.String()
}

// refs returns everything from which a user could recover commits: refs, stashes, HEAD and abandoned detached HEADs.
func (g Git) refs(ctx context.Context) (refs []checkpoint.Ref, err error) {
	listed, err := g.Run(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(*objectname)")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(listed) {
		words := strings.Fields(line) // The last is what a tag points to.
		if words[0] != "refs/stash" {
			refs = append(refs, checkpoint.Ref{Name: strings.TrimPrefix(strings.TrimPrefix(words[0], "refs/"), "heads/"), Commit: words[len(words)-1]})
			continue
		}
		stashes, err := g.Run(ctx, "rev-list", "--walk-reflogs", "refs/stash")
		if err != nil {
			return nil, err
		}
		for n, commit := range append(strings.Fields(stashes), words[1]) {
			refs = append(refs, checkpoint.Ref{Name: fmt.Sprintf("stash@{%d}", n), Commit: commit})
		}
	}
	if head, err := g.Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}"); err == nil {
		refs = append(refs, checkpoint.Ref{Name: "HEAD", Commit: head})
	}
	abandoned, err := g.abandoned(ctx)
	return append(refs, abandoned...), err
}

// abandoned returns the commits at which a detached HEAD was left, by a checkout or in another worktree.
func (g Git) abandoned(ctx context.Context) (refs []checkpoint.Ref, err error) {
	dir, err := g.Run(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	log, _ := os.ReadFile(filepath.Join(dir, "logs", "HEAD")) // A repository need not keep one.
	for line := range strings.Lines(string(log)) {
		if left, _, _ := strings.Cut(line, " "); strings.Contains(line, "\tcheckout: moving from "+left+" to ") {
			refs = append(refs, checkpoint.Ref{Name: "a detached HEAD", Commit: left})
		}
	}
	others, _ := fs.Glob(os.DirFS(dir), "worktrees/*/HEAD")
	for _, name := range others {
		if head, _ := os.ReadFile(filepath.Join(dir, name)); isName(strings.TrimSpace(string(head))) {
			refs = append(refs, checkpoint.Ref{Name: name, Commit: strings.TrimSpace(string(head))})
		}
	}
	return refs, nil
}

// repositoriesIn returns the relative path of each directory that has a .git.
func repositoriesIn(top string) (found []string) {
	// A directory that cannot be read fails the checkpoint, and cannot be removed either.
	_ = filepath.WalkDir(top, func(at string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.Name() != ".git" {
			return nil
		}
		found = append(found, filepath.Clean("."+strings.TrimPrefix(filepath.Dir(at), filepath.Clean(top))))
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return found
}
