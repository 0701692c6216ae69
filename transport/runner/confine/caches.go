package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// cache is where a tool keeps what it downloads and builds. No cache here holds the tool's settings, or a directory on PATH.
type cache struct {
	// tool is a program. If it is on PATH, its cache is made, since the run could not make it.
	tool string
	// variable moves dir. parts, if there are any, are the paths in dir that belong to the cache.
	variable, dir string
	parts         []string
}

var caches = []cache{
	{"go", "GOPATH", "~/go", []string{"pkg/mod", "pkg/sumdb"}},
	{"go", "GOMODCACHE", "", nil},
	{"go", "GOCACHE", "", nil},
	{"npm", "npm_config_cache", "~/.npm", nil},
	{"npm", "NPM_CONFIG_CACHE", "", nil},
	{"pnpm", "PNPM_HOME", "~/.local/share/pnpm", []string{"store"}},
	{"yarn", "YARN_GLOBAL_FOLDER", "~/.yarn/berry", nil},
	{"yarn", "YARN_CACHE_FOLDER", "", nil},
	{"bun", "BUN_INSTALL", "~/.bun", []string{"install/cache"}},
	{"pip", "PIP_CACHE_DIR", "", nil},
	{"uv", "UV_CACHE_DIR", "", nil},
	{"cargo", "CARGO_HOME", "~/.cargo", []string{"registry", "git"}},
	{"ccache", "CCACHE_DIR", "", nil},
	{"java", "", "~/.m2", []string{"repository", "wrapper"}},
	{"java", "GRADLE_USER_HOME", "~/.gradle", []string{"caches", "wrapper", "daemon", "native", "jdks", "notifications", "workers", ".tmp"}},
	{"dotnet", "NUGET_PACKAGES", "~/.nuget/packages", nil},
}

// sharedCaches are the directories in ~/.cache that a run shares with the person. The rest of ~/.cache is no mere cache: shells
// and git hooks run what they keep there. So the run gets another XDG_CACHE_HOME, with links to these.
var sharedCaches = []string{
	"go-build", "golangci-lint", "staticcheck", "pip", "uv", "yarn", "pnpm", "node", "node-gyp", "deno", "composer", "ccache", "sccache",
	"coursier", "ms-playwright", "puppeteer", "Cypress",
}

func (p *planner) openCaches() error {
	moved := p.movedCaches()
	for _, c := range caches {
		dir, _, _ := strings.Cut(cmp.Or(p.env[c.variable], moved[c.variable], c.dir), string(filepath.ListSeparator))
		if dir = p.expand(dir); !filepath.IsAbs(dir) {
			continue
		}
		if c.parts == nil {
			p.openCache(dir, c.tool)
		}
		for _, part := range c.parts {
			p.openCache(filepath.Join(dir, part), c.tool)
		}
	}
	original := p.env.dir("XDG_CACHE_HOME", p.expand("~/.cache"))
	if p.names(p.Command.Allow.Write, original) {
		return nil
	}
	if err := os.MkdirAll(p.Cache, 0o700); err != nil {
		return err
	}
	p.open(Write, p.Cache)
	p.env["XDG_CACHE_HOME"] = p.Cache
	for _, name := range sharedCaches {
		p.shareCache(filepath.Join(original, name), filepath.Join(p.Cache, name))
	}
	return nil
}

// shareCache removes a link to a cache that the person has since removed or moved, since a tool could neither use nor replace it.
func (p *planner) shareCache(shared, link string) {
	if target, err := os.Readlink(link); err == nil && (target != shared || !exists(shared)) {
		_ = os.Remove(link) // Another launch may have done so.
	}
	if exists(shared) {
		p.open(Write, shared)
		_ = os.Symlink(shared, link) // If that name is a directory's, confined runs have a cache of their own.
	}
}

func (p *planner) openCache(dir, tool string) {
	if within(p.home, dir) {
		return
	}
	if !exists(dir) && p.onPath(tool) && !within(p.resolve(dir), p.resolve(p.Workspace)) {
		_ = os.MkdirAll(dir, 0o755) // If this fails, so would the tool.
	}
	if exists(dir) {
		p.open(Write, dir)
	}
}

func (p *planner) onPath(tool string) bool {
	return slices.ContainsFunc(filepath.SplitList(p.env["PATH"]), func(dir string) bool { return exists(filepath.Join(dir, tool)) })
}

// movedCaches returns what `go env -w` and `npm config set` have stored, by the names of the variables that would do the same.
func (p *planner) movedCaches() environment {
	goEnv := p.env.dir("GOENV", filepath.Join(p.env.dir("XDG_CONFIG_HOME", p.expand("~/.config")), "go/env"))
	moved := environmentOf(strings.Split(readSettings(goEnv), "\n"))
	for line := range strings.Lines(readSettings(p.npmConfig())) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "cache" {
			moved["npm_config_cache"] = strings.TrimSpace(value)
		}
	}
	return moved
}
