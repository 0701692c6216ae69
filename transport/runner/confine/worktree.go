package confine

import (
	"path/filepath"
	"strings"

	"agentsctl/domain/lazy"
)

// sharedGitPaths returns what a commit writes outside a workspace that is a linked worktree or a submodule. The hooks and config of
// the main repository are not among them.
//
// A run can rewrite its .git file, so that is believed only if the repository that it names also names the workspace.
func sharedGitPaths(workspace string) []string {
	dotGit := filepath.Join(workspace, ".git")
	named, isLinked := strings.CutPrefix(readSettings(dotGit), "gitdir: ")
	gitDir := resolveFrom(workspace, named)
	switch {
	case !isLinked || within(gitDir, workspace):
		return nil
	case strings.Contains(gitDir, "/modules/") && workTreeOf(gitDir) == workspace:
		return []string{gitDir} // It is the workspace's own, as a .git directory would be.
	case filepath.Base(filepath.Dir(gitDir)) != "worktrees":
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

var workTreeSetting = lazy.Regexp(`(?m)^\s*worktree = "?(.*?)"?$`)

// workTreeOf returns where a submodule's repository says that its files are; empty if it does not say.
func workTreeOf(gitDir string) string {
	match := workTreeSetting().FindStringSubmatch(readSettings(filepath.Join(gitDir, "config")))
	if match == nil {
		return ""
	}
	return resolveFrom(gitDir, match[1])
}

// resolveFrom resolves a path that git has written on a line.
func resolveFrom(dir, line string) string {
	path := strings.TrimSpace(line)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return resolve(path)
}
