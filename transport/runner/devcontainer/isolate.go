package devcontainer

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// The suffixes of the files that lie over a folder's configuration for the length of one start.
const (
	configSuffix  = ".devcontainer.json"
	composeSuffix = ".compose.json"
)

func (up Up) scratchFile(suffix string) string { return filepath.Join(up.Scratch, up.Owner+suffix) }

// isolate returns the CLI's options and variables that keep a container apart from any other of the same configuration.
// The folder's own files are never changed.
func (c CLI) isolate(ctx context.Context, up Up) (args, env []string, err error) {
	for _, label := range up.labels() {
		args = append(args, "--id-label", label)
	}
	config, readable := c.readConfig(ctx, up.Claim)
	if !readable {
		return args, up.composeEnv(), nil
	}
	written := maps.Clone(config.fields)
	if config.usesCompose() {
		env = up.composeEnv()
		err = c.isolateCompose(ctx, up, config)
	} else {
		config.dropName()
		err = config.mountWorkspace(up.Confined)
		if err == nil && up.Private {
			err = c.Engine.noteVolumes(ctx, up.Claim, config.volumesOfFolder())
		}
	}
	if err != nil || reflect.DeepEqual(written, config.fields) {
		return args, env, err
	}
	override := up.scratchFile(configSuffix)
	return append(args, "--override-config", override), env, writeJSON(override, config.fields)
}

// composeEnv outranks a Compose file's `name`, and an .env file.
func (c Claim) composeEnv() []string { return []string{projectVariable + c.project()} }

func writeJSON(file string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}

// dropName leaves the container's name to the engine. A fixed one belongs to the person's own, which --replace would remove.
func (f configFile) dropName() {
	args, _ := f.fields["runArgs"].([]any)
	kept := []any{}
	for i := 0; i < len(args); i++ {
		switch arg, _ := args[i].(string); {
		case arg == "--name":
			i++
		case arg != "--replace" && !strings.HasPrefix(arg, "--name="):
			kept = append(kept, args[i])
		}
	}
	if len(kept) != len(args) {
		f.fields["runArgs"] = kept
	}
}

// mountWorkspace has workspaceFolder lead to the folder, whatever the folder is called.
func (f configFile) mountWorkspace(confined bool) error {
	folder, workspaceFolder := f.claim.Folder, f.workspaceFolder()
	written, explicit := f.fields["workspaceMount"].(string)
	m := mount{"bind", filepath.Dir(folder), defaultParent}
	if explicit {
		m = parseMount(f.expand(written))
	}
	m, covers := covering([]mount{m}, workspaceFolder)
	switch {
	case !covers:
		return nil // Another mount may serve, and the proof decides.
	case explicit && (!confined || !m.surrounds(folder)):
		return m.refuseElsewhere(folder, workspaceFolder)
	}
	place := m.placeIn(folder, workspaceFolder)
	if !explicit {
		// For a person's directory the CLI mounts the repository around it, which has the name of one of its parents.
		name, _, _ := strings.Cut(strings.TrimPrefix(workspaceFolder, defaultParent+"/"), "/")
		if place == path.Join(defaultParent, filepath.Base(folder)) || !confined && slices.Contains(strings.Split(folder, "/"), name) {
			return nil
		}
	}
	f.fields["workspaceMount"] = bindOption(folder, place)
	return nil
}

// volumesOfFolder returns the volumes whose names are made from the folder's.
func (f configFile) volumesOfFolder() (names []string) {
	const variable = "${localWorkspaceFolderBasename}"
	mounts, _ := f.fields["mounts"].([]any)
	for _, written := range mounts {
		var m mount
		switch written := written.(type) {
		case string:
			m = parseMount(written)
		case map[string]any:
			m.Type, _ = written["type"].(string)
			m.Source, _ = written["source"].(string)
		}
		if m.Type == "volume" && strings.Contains(m.Source, variable) {
			names = append(names, f.expand(m.Source))
		}
	}
	return names
}
