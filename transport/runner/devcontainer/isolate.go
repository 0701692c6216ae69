package devcontainer

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// The suffixes of the temporary files that override a folder's configuration during one start.
const (
	configSuffix  = ".devcontainer.json"
	composeSuffix = ".compose.yaml"
	linkSuffix    = ".link"
)

func (up Up) scratchFile(suffix string) string { return filepath.Join(up.Scratch, up.Owner+suffix) }

// isolate returns the CLI's options and variables that keep a container apart from any other of the same configuration.
// The folder's own files are never changed.
func (c CLI) isolate(ctx context.Context, up Up) (args, env []string, err error) {
	for _, label := range up.labels() {
		args = append(args, "--id-label", label)
	}
	config, readable := c.readConfig(ctx, up)
	if !readable {
		return args, up.composeEnv(), nil
	}
	written := maps.Clone(config.fields)
	if up.Instead != nil {
		config.readFromStandIn(up)
	}
	if config.usesCompose() {
		env = up.composeEnv()
		err = c.isolateCompose(ctx, up, &config)
	} else {
		config.dropName()
		config.dropTags()
		err = config.mountWorkspace(up.Confined)
		if err == nil && (up.needsAddedMounts() || up.Initialized != nil) {
			err = c.initialize(ctx, up, config, nil)
		}
		if err == nil && up.needsAddedMounts() {
			config.added, err = c.addedMounts(ctx, up, config, nil)
		}
		if err == nil && up.Private {
			err = c.Engine.confine(ctx, up, []mountSpec{config.mountSpec()}, false)
		}
		if err == nil && up.Private {
			err = c.Engine.noteVolumes(ctx, up.Claim, config.volumesOfFolder())
		}
	}
	if up.Instead != nil {
		config.mountTheFolder(up)
	}
	if err != nil || reflect.DeepEqual(written, config.fields) {
		return args, env, err
	}
	override := up.scratchFile(configSuffix)
	return append(args, "--override-config", override), env, os.WriteFile(override, encode(config.fields), 0o600)
}

// composeEnv sets the project's name. The variable overrides a Compose file's `name`, and an .env file.
func (c Claim) composeEnv() []string { return []string{projectVariable + c.project()} }

// dropName lets the engine choose the container's name. A fixed name belongs to the user's own container,
// which --replace would remove.
func (f configFile) dropName() {
	args := arguments(f.fields["runArgs"])
	kept := slices.DeleteFunc(withoutOption(args, "--name"), func(arg string) bool { return arg == "--replace" })
	if len(kept) != len(args) {
		f.fields["runArgs"] = encode(kept)
	}
}

// dropTags keeps a build from taking the names of a person's images.
func (f configFile) dropTags() {
	build := field[map[string]json.RawMessage](f, "build")
	options := arguments(build["options"])
	if kept := withoutOption(withoutOption(options, "--tag"), "-t"); len(kept) != len(options) {
		build["options"] = encode(kept)
		f.fields["build"] = encode(build)
	}
}

// withoutOption leaves out each use of an option that takes a value.
func withoutOption(args []string, option string) []string {
	joined := option
	if strings.HasPrefix(option, "--") {
		joined += "="
	}
	kept := []string{}
	for i := 0; i < len(args); i++ {
		switch {
		case args[i] == option:
			i++
		case !strings.HasPrefix(args[i], joined):
			kept = append(kept, args[i])
		}
	}
	return kept
}

// mountWorkspace sets workspaceMount so that workspaceFolder leads to the folder, whatever the folder is called.
func (f configFile) mountWorkspace(confined bool) error {
	folder, workspaceFolder := f.claim.Folder, f.workspaceFolder()
	written := field[*string](f, "workspaceMount")
	explicit := written != nil
	m := mount{Type: typeBind, Source: filepath.Dir(folder), Destination: defaultParent}
	if explicit {
		m = parseMount(f.expand(*written))
	}
	m, covers := covering([]mount{m}, workspaceFolder)
	switch {
	case !covers:
		return nil // Another mount may cover it. Engine.prove checks that later.
	case explicit && (!confined || !m.surrounds(folder)):
		return m.refuseElsewhere(folder, workspaceFolder)
	}
	place := m.placeIn(folder, workspaceFolder)
	if !explicit {
		// For a user's directory the CLI mounts the enclosing repository, which is named after one of the directory's parents.
		name, _, _ := strings.Cut(strings.TrimPrefix(workspaceFolder, defaultParent+"/"), "/")
		if place == path.Join(defaultParent, filepath.Base(folder)) || !confined && slices.Contains(strings.Split(folder, "/"), name) {
			return nil
		}
	}
	f.fields["workspaceMount"] = encode(bindOption(folder, place))
	return nil
}

// volumesOfFolder returns the volumes whose names are made from the folder's.
func (f configFile) volumesOfFolder() (names []string) {
	const variable = "${localWorkspaceFolderBasename}"
	for _, written := range field[[]json.RawMessage](f, "mounts") {
		if m := parseMount(string(decode[writtenMount](written))); m.Type == typeVolume && strings.Contains(m.Source, variable) {
			names = append(names, f.expand(m.Source))
		}
	}
	return names
}
