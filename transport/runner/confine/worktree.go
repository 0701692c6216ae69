package confine

import (
	"path/filepath"
	"strings"
)

// sharedGitPaths returns what a commit writes outside a workspace that is a linked worktree. The repository's hooks and config are not among them.
//
// A run can rewrite its .git file, so that is believed only if the repository that it names also names the workspace.
func sharedGitPaths(workspace string) []string {
	dotGit := filepath.Join(workspace, ".git")
	named, isLinked := strings.CutPrefix(readSettings(dotGit), "gitdir: ")
	gitDir := resolveFrom(workspace, named)
	if !isLinked || within(gitDir, workspace) || filepath.Base(filepath.Dir(gitDir)) != "worktrees" {
		return nil
	}
	if resolveFrom(gitDir, readSettings(filepath.Join(gitDir, "gitdir"))) != dotGit {
		return nil
	}
	common := filepath.Dir(filepath.Dir(gitDir))
	paths := []string{gitDir}
	for _, path := range matches(common, "objects", "refs", "logs", "reftable", "lfs", "rr-cache") {
		if resolve(path) == path { // A run could have made the whole repository in a cache, with links in it.
			paths = append(paths, path)
		}
	}
	return paths
}

// resolveFrom resolves a path that git has written on a line.
func resolveFrom(dir, line string) string {
	path := strings.TrimSpace(line)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return resolve(path)
}
