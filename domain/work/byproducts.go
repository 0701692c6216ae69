package work

import (
	"path"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
)

// byProducts matches the names of what tools make for their own use, and make again when it is missing:
// installed dependencies, caches and intermediate files. A name that is not listed is taken for output.
var byProducts = []string{
	"node_modules", "bower_components", ".pnpm-store", ".yarn", ".npm", ".turbo", ".parcel-cache", ".svelte-kit", ".nuxt", ".angular",
	".nyc_output", ".eslintcache", ".stylelintcache", "*.tsbuildinfo",
	".venv", "venv", "__pycache__", "*.py[co]", "*.egg-info", ".eggs", ".tox", ".nox", ".hypothesis", ".coverage", ".*_cache",
	".gradle", "*.class", ".bundle", ".terraform", ".dart_tool", ".stack-work", ".zig-cache", ".direnv",
	"CMakeFiles", "CMakeCache.txt", ".deps", "*.o", "*.gcda", "*.gcno",
	".cache", ".ccache", ".DS_Store",
}

// buildDirectories are the usual names of the directories that a build fills from a project's files.
var buildDirectories = []string{"dist", "build", "_build", ".build", "target", "out", "bin", "obj", ".next", "coverage", "htmlcov"}

// isByProduct reports whether a path that git ignores is of no use to a person, so that it keeps no workspace.
func isByProduct(at checkpoint.Path) bool {
	return slices.ContainsFunc(strings.Split(string(at), "/"), func(name string) bool {
		return slices.ContainsFunc(byProducts, func(pattern string) bool {
			matched, _ := path.Match(pattern, name) // Each pattern is well formed.
			return matched
		})
	})
}

// isBuilt reports whether a path that git ignores lies in a build's directory. That can be all that
// a plan was run for. What an issue delivers is its pull request, from which the same can be built again.
func isBuilt(at checkpoint.Path) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(string(at)), "/"), func(name string) bool {
		return slices.Contains(buildDirectories, name)
	})
}
