package actors

import (
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/transport/runner/disk"
)

// searchPaths are the variables by which a shell that has activated something in the source would have steps use it.
var searchPaths = []string{
	"PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "PYTHONPATH", "PYTHONHOME", "NODE_PATH",
	"GEM_HOME", "GEM_PATH", "BUNDLE_GEMFILE", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH", "GOBIN", "GOWORK", "CARGO_TARGET_DIR",
}

// awayFromSource points at the sandbox those search paths of a local plan's environment that lead into its source.
func awayFromSource(o owner, env []string) []string {
	p, isPlan := o.(planOwner)
	if !isPlan || len(env) == 0 || p.Plan.Terminal != config.Local || p.Plan.Sandbox == "" {
		return env
	}
	source := disk.ExpandHome(p.Stored.Settings().Source.Dir)
	if source == "" {
		return env
	}
	resolved, _ := disk.Resolve(source) // A source that has gone has no other name.
	env = slices.Clone(env)
	for i, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if !slices.Contains(searchPaths, name) {
			continue
		}
		entries := filepath.SplitList(value)
		for n, entry := range entries {
			for _, top := range []string{source, resolved} {
				if within, err := filepath.Rel(top, entry); err == nil && filepath.IsAbs(entry) && filepath.IsLocal(within) {
					entries[n] = filepath.Join(p.Plan.Sandbox, within)
				}
			}
		}
		env[i] = name + "=" + strings.Join(entries, string(filepath.ListSeparator))
	}
	return env
}
