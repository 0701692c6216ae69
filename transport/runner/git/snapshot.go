package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

// snapshot is the sandbox as git objects.
type snapshot struct {
	Git
	// online is the same repository, for the commands that reach the remote.
	online Git
	// base is a tree or a commit. head is empty if there is no commit to build on.
	base, head, tree string
	// shared lists further commits that the remote has, whose content needs no check.
	shared []string
	// submodules maps the path of each that is checked out to the commit that was staged for it.
	submodules map[string]string
}

func (b Branch) snapshot(ctx context.Context, use func(snapshot) error) (err error) {
	defer func() { err = errors.Join(err, disk.RemoveAll(b.Scratch)) }()
	s, err := b.open(ctx)
	if err == nil {
		err = b.capture(ctx, &s)
	}
	if err != nil {
		return err
	}
	return use(s)
}

// open returns a snapshot that has no tree yet. The caller removes the scratch.
func (b Branch) open(ctx context.Context) (s snapshot, err error) {
	s.base = b.Base
	if s.head, err = b.Head(ctx, b.Sandbox); err != nil {
		return s, errNoRepository(err)
	}
	if s.online, err = b.borrowObjects(ctx); err != nil {
		return s, err
	}
	s.Git = s.online.offline()
	s.online.Dir = "" // As for the clone. What git starts for a remote must find nothing of a step's there.
	if s.base == "" {
		s.base, err = s.Run(ctx, "mktree")
		return s, err
	}
	if _, err := s.Run(ctx, "cat-file", "-e", s.base); err != nil {
		return s, fmt.Errorf("the sandbox has lost the commit that was cloned: %w; roll back to before .git was changed", err)
	}
	if _, err = s.Run(ctx, "merge-base", s.base, s.head); Exited(err, answeredNo) || Exited(err, gaveUp) {
		s.head, err = s.base, nil // The steps started history afresh, and a branch with no common commit cannot be merged.
	}
	return s, err
}

func errNoRepository(cause error) error {
	return fmt.Errorf("the sandbox is no longer a repository: %w; roll back to before .git was changed", cause)
}

// capture fills the snapshot's index from the work tree, and sets its tree.
func (b Branch) capture(ctx context.Context, s *snapshot) (err error) {
	if _, err := s.Run(ctx, "read-tree", cmp.Or(s.head, s.base)); err != nil {
		return err
	}
	if err := b.adoptIndex(ctx, *s); err != nil {
		return err
	}
	if s.submodules, err = s.dissolve(ctx); err != nil {
		return err
	}
	if err := s.checkFilters(ctx, s.submodules); err != nil {
		return err
	}
	repositories, err := b.addAll(ctx, *s)
	if err != nil {
		return err
	}
	if s.tree, err = s.Run(ctx, "write-tree"); err != nil {
		return err
	}
	if err := s.checkNested(ctx, repositories); err != nil {
		return err
	}
	return s.checkLFS(ctx)
}

// own is for the few questions that only the sandbox's repository can answer. None may read a file's content.
func (b Branch) own() Git {
	return Git{Env: b.Env, Dir: b.Sandbox, Flags: []string{"--git-dir", ".git", "--work-tree", "."}}.offline()
}

func (b Branch) borrowObjects(ctx context.Context) (Git, error) {
	own := filepath.Join(b.Sandbox, ".git")
	format, err := b.Run(ctx, "--git-dir", own, "rev-parse", "--show-object-format")
	if err != nil {
		return b.Git, err
	}
	g, err := b.borrow(ctx, b.Scratch, b.Sandbox, "--object-format="+format)
	if err != nil {
		return g, err
	}
	ignoredHere, _ := os.ReadFile(filepath.Join(own, "info", "exclude"))
	files := map[string][]byte{"objects/info/alternates": []byte(filepath.Join(own, "objects") + "\n"), "info/exclude": ignoredHere}
	if shallow, err := os.ReadFile(filepath.Join(own, "shallow")); err == nil {
		files["shallow"] = shallow
	}
	for name, content := range files {
		name = filepath.Join(b.Scratch, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o600)); err != nil {
			return g, err
		}
	}
	return g, nil
}

// adoptIndex tracks what the steps staged, by force too. Of their flags, which can hide
// changes, it keeps only those of the files that a sparse checkout leaves out.
func (b Branch) adoptIndex(ctx context.Context, s snapshot) error {
	own := b.own()
	sparse, _ := own.Run(ctx, "config", "--bool", "core.sparseCheckout")
	listed, err := own.Run(ctx, "ls-files", "-z", "-t", "--stage")
	if err != nil {
		return err
	}
	var staged, leftOut strings.Builder
	for _, entry := range fields(listed) {
		tag, entry, _ := strings.Cut(entry, " ")
		info, at, _ := strings.Cut(entry, "\t")
		if strings.HasSuffix(info, " 0") { // The others are the sides of a conflict.
			staged.WriteString(entry + "\x00")
		}
		if tag == "S" && sparse == "true" && !exists(b.Sandbox, at) {
			leftOut.WriteString(at + "\x00")
		}
	}
	if _, err := s.feed(ctx, staged.String(), "update-index", "-z", "--index-info"); err != nil || leftOut.Len() == 0 {
		return err
	}
	_, err = s.feed(ctx, leftOut.String(), "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}

// dissolve stops tracking as a repository a directory that has files and no .git, since
// git would not look into it. It returns those that have one.
func (s snapshot) dissolve(ctx context.Context) (map[string]string, error) {
	tracked, err := s.repositories(ctx)
	for at := range tracked {
		dir := filepath.Join(s.Dir, at)
		if exists(dir, ".git") {
			continue
		}
		delete(tracked, at)
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			if _, err := s.Run(ctx, "update-index", "--force-remove", "--", at); err != nil {
				return nil, err
			}
		}
	}
	return tracked, err
}

// addAll returns the untracked repositories, which it does not add.
func (b Branch) addAll(ctx context.Context, s snapshot) (repositories []string, err error) {
	s.thorough = true
	if _, err := s.Run(ctx, "add", "--update"); err != nil {
		return nil, err
	}
	untracked, err := b.untracked(ctx, s)
	if err != nil {
		return nil, err
	}
	var files strings.Builder
	for _, at := range untracked {
		if dir, is := strings.CutSuffix(at, "/"); is { // Only a repository is listed as a directory.
			repositories = append(repositories, dir)
		} else {
			files.WriteString(at + "\x00")
		}
	}
	_, err = s.feed(ctx, files.String(), "update-index", "--add", "--replace", "-z", "--stdin")
	return repositories, err
}

func (b Branch) untracked(ctx context.Context, s snapshot) ([]string, error) {
	list := []string{"ls-files", "-z", "--others"}
	if !b.IncludeIgnored {
		list = append(list, "--exclude-standard")
	}
	for _, pattern := range b.Exclude {
		list = append(list, "--exclude="+pattern)
	}
	listed, err := s.Run(ctx, list...)
	paths := fields(listed)
	if err != nil || b.IncludeIgnored || len(b.Exclude) == 0 || len(paths) == 0 {
		return paths, err
	}
	// A `!` among the patterns overrides .gitignore too.
	ignored, err := s.ignoredAndUntracked(ctx, paths)
	slices.Sort(ignored)
	return slices.DeleteFunc(paths, func(at string) bool {
		_, is := slices.BinarySearch(ignored, at)
		return is
	}), err
}

// checkNested refuses work that a branch would silently leave behind: git records another
// repository as one commit id, and none of its files.
func (s snapshot) checkNested(ctx context.Context, untracked []string) error {
	dirty, err := s.Run(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=none")
	if err != nil {
		return err
	}
	raw, err := s.Run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", s.base, s.tree)
	if err != nil {
		return err
	}
	var nested []checkpoint.Path
	for pair := range slices.Chunk(fields(raw), 2) {
		if newMode := strings.Fields(pair[0])[1]; newMode == repositoryMode && !s.published(ctx, pair[1]) {
			nested = append(nested, checkpoint.Path(pair[1]))
		}
	}
	if nested, err = s.unshared(ctx, nested); err != nil {
		return err
	}
	for _, at := range slices.Concat(untracked, fields(dirty)) {
		if exists(filepath.Join(s.Dir, at), ".git") {
			nested = append(nested, checkpoint.Path(at))
		}
	}
	if len(nested) == 0 {
		return nil
	}
	slices.Sort(nested)
	return fault.New(fault.Refused, "a branch cannot carry the work in these repositories within the sandbox:%s\n"+
		"In %s, commit and push each as a submodule, or remove its .git; then try again.", checkpoint.List(slices.Compact(nested)), s.Dir)
}

// checkLFS refuses files whose content only a hook would upload, and no hook is run.
func (s snapshot) checkLFS(ctx context.Context) error {
	changed, err := s.Run(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d", s.base, s.tree)
	if err != nil || changed == "" {
		return err
	}
	attributes, err := s.feed(ctx, changed, "check-attr", "--cached", "-z", "--stdin", "filter")
	var large []checkpoint.Path
	for triple := range slices.Chunk(strings.Split(attributes, "\x00"), 3) {
		if len(triple) == 3 && triple[2] == "lfs" {
			large = append(large, checkpoint.Path(triple[0]))
		}
	}
	if err == nil {
		large, err = s.unshared(ctx, large)
	}
	if err != nil || len(large) == 0 {
		return err
	}
	return fault.New(fault.Refused, "these files are in Git LFS, whose content a branch would be pushed without:%s\nCommit and push by hand, in %s.", checkpoint.List(large), s.Dir)
}

// published reports whether a nested repository is a submodule, at a commit that it had from a remote.
func (s snapshot) published(ctx context.Context, at string) bool {
	declared, _ := s.Run(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	if !strings.Contains(declared, "\n"+at+"\x00") {
		return false
	}
	if !exists(filepath.Join(s.Dir, at), ".git") {
		return true // It is not checked out, so it holds no work.
	}
	// A tag proves nothing: one made here looks like one that was fetched.
	own, err := s.within(at).Run(ctx, "rev-list", "-1", "HEAD", "--not", "--remotes")
	return err == nil && own == ""
}

// unshared leaves out the paths that are as somebody has already pushed them.
func (s snapshot) unshared(ctx context.Context, paths []checkpoint.Path) ([]checkpoint.Path, error) {
	for _, commit := range s.shared {
		if len(paths) == 0 {
			break
		}
		changed, err := s.differing(ctx, commit, s.tree)
		if err != nil {
			return nil, err
		}
		paths = slices.DeleteFunc(paths, func(at checkpoint.Path) bool { return !among(changed, at) })
	}
	return paths, nil
}

// differing returns the paths at which two trees differ, sorted.
func (g Git) differing(ctx context.Context, from, to string, options ...string) ([]checkpoint.Path, error) {
	listed, err := g.Run(ctx, slices.Concat([]string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"}, options, []string{from, to})...)
	return sortedPaths(listed), err
}

func sortedPaths(listed string) (paths []checkpoint.Path) {
	for _, at := range fields(listed) {
		paths = append(paths, checkpoint.Path(at))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func among(sorted []checkpoint.Path, at checkpoint.Path) bool {
	_, is := slices.BinarySearch(sorted, at)
	return is
}
