package work

import (
	"path"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
)

// byProductDirectories matches the ends of the paths of the directories that tools make for their own use, and make
// again when they are missing: installed dependencies and caches. One that is not listed is taken for output.
var byProductDirectories = []string{
	"node_modules", "bower_components", ".pnpm-store", ".npm", ".turbo", ".parcel-cache", ".svelte-kit", ".nuxt", ".angular", ".nyc_output",
	".yarn/cache", ".yarn/unplugged", ".yarn/sdks",
	"__pycache__", "*.egg-info", ".eggs", ".tox", ".nox", ".hypothesis", ".pytest_cache", ".mypy_cache", ".ruff_cache",
	".gradle", ".bundle", ".terraform", ".dart_tool", ".stack-work", ".zig-cache", ".direnv", "CMakeFiles", ".deps", ".ccache",
	".cache/pip", ".cache/uv", ".cache/pre-commit", ".cache/yarn", ".cache/go-build", ".cache/golangci-lint", ".cache/ccache", ".cache/clangd",
}

// byProductFiles does the same for single files.
var byProductFiles = []string{
	".eslintcache", ".stylelintcache", "*.tsbuildinfo", ".yarn/install-state.gz", ".yarn/build-state.yml",
	"*.py[co]", ".coverage", "*.class", "CMakeCache.txt", "*.o", "*.gcda", "*.gcno", ".DS_Store",
}

// environmentParts are the names that Python's tools put in a virtual environment. Anything else there is somebody's own.
var environmentParts = []string{
	EnvironmentMarker, "bin", "lib", "lib64", "include", "share", "etc", "man", "Scripts", "Lib", "Include", ".gitignore", ".lock", "CACHEDIR.TAG",
}

// EnvironmentMarker is the file at the top of a virtual environment.
const EnvironmentMarker = "pyvenv.cfg"

// buildDirectories are the directories that build tools keep for themselves. Names such as dist, build, out and bin are not among
// them, since people and agents put files of their own there.
var buildDirectories = []string{"_build", ".build", "target", "obj", ".next", "coverage", "htmlcov"}

// Directory has the facts about a directory of a workspace that its name does not tell.
type Directory struct {
	// Ignored says that git ignores the directory itself. AllIgnored is also true if a rule such as
	// `dir/*` ignores whatever it holds.
	Ignored, AllIgnored bool
	// Environment says that it has an EnvironmentMarker, and Repository that it has a .git.
	Environment, Repository bool
}

// Directories is keyed by the paths that DirectoriesOf returns.
type Directories map[string]Directory

// DirectoriesOf returns the directories on the way to a path, innermost first, with no slash at their ends.
// A path that ends in a slash is on its own way.
func DirectoriesOf(at checkpoint.Path) (dirs []string) {
	for dir := path.Dir(string(at)); dir != "." && dir != "/"; dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// isByProduct reports whether a path that no delivery takes is of no use to a person, so that it keeps no workspace.
func (known Directories) isByProduct(at checkpoint.Path) bool {
	inner := strings.TrimSuffix(string(at), "/")
	if inner == string(at) && endsIn(inner, byProductFiles) {
		return true
	}
	for _, dir := range DirectoriesOf(at) {
		isPart := known[dir].Environment && slices.Contains(environmentParts, path.Base(inner))
		if isPart || known[dir].AllIgnored && endsIn(dir, byProductDirectories) {
			return true
		}
		inner = dir
	}
	return false
}

// mayBeByProduct reports whether a path's names alone leave it possible that retention takes it for a by-product.
func mayBeByProduct(at checkpoint.Path) bool {
	worst := Directories{}
	for _, dir := range DirectoriesOf(at) {
		worst[dir] = Directory{AllIgnored: true, Environment: true}
	}
	return worst.isByProduct(at)
}

// isBuilt reports whether a path lies in a build tool's directory. That can be all that a plan was run for.
// What an issue delivers is its pull request, from which the same can be built again.
func (known Directories) isBuilt(at checkpoint.Path) bool {
	for _, dir := range DirectoriesOf(checkpoint.Path(strings.TrimSuffix(string(at), "/"))) {
		// These are everyday words. Where git ignores one only as a part of its parent, nothing says that a build made it.
		if known[dir].Ignored && !known[path.Dir(dir)].Ignored && !known[dir].Repository && slices.Contains(buildDirectories, path.Base(dir)) {
			return true
		}
		if known[dir].Repository { // No build of the outer repository makes the changes within this one.
			return false
		}
	}
	return false
}

// endsIn reports whether the last names of a path match one of the patterns.
func endsIn(at string, patterns []string) bool {
	name := path.Base(at)
	withParent := path.Base(path.Dir(at)) + "/" + name
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		alone, _ := path.Match(pattern, name) // Each pattern is well formed.
		both, _ := path.Match(pattern, withParent)
		return alone || both
	})
}
