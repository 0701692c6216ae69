package devcontainer

import (
	"context"
	"path"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// needsBroughtMounts is false for a container that exists, whose mounts the engine shows without asking any registry.
func (up Up) needsBroughtMounts() bool { return up.Private && !up.resumes }

// broughtMounts returns the mounts that the image's metadata and the Features add to a configuration's own.
// They have to be known before `up`, since the entrypoints that come with them run as the container starts.
func (c CLI) broughtMounts(ctx context.Context, up Up, config configFile, env []string) ([]mount, error) {
	// No container has this label. The CLI would otherwise answer for the one that is about to be replaced.
	args := append([]string{"read-configuration", "--include-merged-configuration", "--id-label", ownerLabel + "=none"}, c.folderOptions(up)...)
	var printed strings.Builder
	err := c.runLogged(ctx, up, &printed, env, c.Program, args...)
	var read struct {
		MergedConfiguration *struct{ Mounts []json.RawMessage }
	}
	for line := range strings.Lines(printed.String()) {
		_ = json.Unmarshal([]byte(line), &read) // A wrapper may print other lines.
	}
	if err != nil || read.MergedConfiguration == nil {
		return nil, c.explain(ctx, up, outcome{Description: "The devcontainer's image or its Features cannot be read."})
	}
	own := config.listedMounts()
	var brought []mount
	for _, entry := range read.MergedConfiguration.Mounts {
		m := parseMount(config.expand(string(decode[writtenMount](entry))))
		_, m.relative = below(m.Source, up.Folder) // The CLI has filled ${localWorkspaceFolder} in, and left any `..` after it.
		if !slices.ContainsFunc(own, func(other askedMount) bool { return path.Clean(other.Destination) == path.Clean(m.Destination) }) {
			brought = append(brought, m)
		}
	}
	return brought, nil
}
