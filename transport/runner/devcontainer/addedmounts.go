package devcontainer

import (
	"context"
	"path"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// needsAddedMounts is true for a sandbox whose container is yet to be created. For an existing container the engine shows the
// mounts without asking a registry.
func (up Up) needsAddedMounts() bool { return up.Private && !up.resumes }

// addedMounts returns the mounts that the image's metadata and the Features add to a configuration's own. They have to be known
// before `up`, since the entrypoints that come with them run as the container starts.
func (c CLI) addedMounts(ctx context.Context, up Up, config configFile, env []string) ([]mount, error) {
	// Pass a label that no container has. The CLI would otherwise describe the container that is about to be replaced.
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
	var added []mount
	for _, entry := range read.MergedConfiguration.Mounts {
		m := parseMount(config.expand(string(decode[writtenMount](entry))))
		m.Source, _ = up.fromFolder(m.Source)
		_, m.relative = below(m.Source, up.Folder) // The CLI has filled ${localWorkspaceFolder} in, and left any `..` after it.
		if !slices.ContainsFunc(own, func(other askedMount) bool { return path.Clean(other.Destination) == path.Clean(m.Destination) }) {
			added = append(added, m)
		}
	}
	return added, nil
}
