package devcontainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const projectVariable = "COMPOSE_PROJECT_NAME="

// composeModel is the part of `compose config` in which two projects can meet.
type composeModel struct {
	Services          map[string]composeService
	Volumes, Networks map[string]struct {
		Name     string
		External any
	}
}

type composeService struct {
	Image         string
	Build         any
	ContainerName string `yaml:"container_name"`
	NetworkMode   string `yaml:"network_mode"`
	Networks      any
	Volumes       []any
}

// object is a part of a Compose file.
type object = map[string]any

// isolateCompose adds a last Compose file to the configuration, for what a project's name does not keep apart.
func (c CLI) isolateCompose(ctx context.Context, up Up, config configFile) error {
	if err := c.initialize(ctx, up, config); err != nil {
		return err
	}
	files, options := config.composeFiles()
	model, err := c.readCompose(ctx, up, options)
	if err != nil {
		return err
	}
	override := model.rename(up.project())
	service, _ := config.fields["service"].(string)
	if err := model.mountWorkspace(override, up, config.expand(service), config.workspaceFolder(), filepath.Dir(files[0])); err != nil {
		return err
	}
	if !override.changesAnything() {
		return nil
	}
	file := up.scratchFile(composeSuffix)
	config.fields["dockerComposeFile"] = append(files, file)
	return writeJSON(file, override)
}

// initialize runs the initializeCommand in the CLI's stead, since it often writes what the Compose files read.
func (c CLI) initialize(ctx context.Context, up Up, config configFile) error {
	const key = "initializeCommand"
	commands, several := config.fields[key].(map[string]any)
	if !several {
		commands = map[string]any{"": config.fields[key]}
	}
	delete(config.fields, key)
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		argv := config.texts(commands[name])
		if _, isScript := commands[name].(string); isScript {
			argv = []string{shell, "-c", argv[0]}
		}
		if len(argv) == 0 {
			continue
		}
		// The shell finds the program on the terminal's PATH, which is not this process's.
		if err := c.runLogged(ctx, up, nil, up.composeEnv(), shell, slices.Concat([]string{"-c", `exec "$@"`, scriptName}, argv)...); err != nil {
			return c.explain(ctx, up, outcome{Description: "The initializeCommand in the devcontainer.json failed."})
		}
	}
	return nil
}

var composeFileLine = regexp.MustCompile(`(?m)^COMPOSE_FILE=(.+)$`)

// composeFiles returns the files that the CLI would use, and Compose's options for them.
func (f configFile) composeFiles() (files, options []string) {
	dir := f.dir
	if files = f.texts(f.fields["dockerComposeFile"]); len(files) == 0 {
		dir = f.claim.Folder
		envFile := filepath.Join(dir, ".env")
		listed := f.env["COMPOSE_FILE"]
		if text, err := os.ReadFile(envFile); err == nil {
			options = []string{"--env-file", envFile}
			if line := composeFileLine.FindSubmatch(text); line != nil {
				listed = cmp.Or(listed, strings.TrimSpace(string(line[1])))
			}
		}
		files = filepath.SplitList(cmp.Or(listed, "docker-compose.yml"))
		const usualOverride = "docker-compose.override.yml"
		if _, err := os.Stat(filepath.Join(dir, usualOverride)); err == nil && listed == "" {
			files = append(files, usualOverride)
		}
	}
	for i, file := range files {
		if !filepath.IsAbs(file) {
			files[i] = filepath.Join(dir, file)
		}
		options = append(options, "-f", files[i])
	}
	return files, options
}

// readCompose asks the Compose that the CLI will use, so that variables, `extends` and `include` are resolved.
func (c CLI) readCompose(ctx context.Context, up Up, options []string) (model composeModel, err error) {
	program, args := c.Engine.Program, []string{"compose"}
	version, err := c.Engine.run(ctx, answerLimit, "compose", "version", "--short")
	if err != nil {
		var found bool
		if program, found = findProgram("docker-compose", c.Engine.Env); !found {
			return model, fmt.Errorf("devcontainer.json uses Compose, and the terminal has neither `%s compose` nor docker-compose; install one there", filepath.Base(c.Engine.Program))
		}
		args = nil
		version, _ = Engine{program, c.Engine.Env}.run(ctx, answerLimit, "version", "--short") // One that is broken fails below, and says why.
	}
	if !strings.HasPrefix(version, "1.") {
		args = append(args, "--profile", "*")
	}
	var printed strings.Builder
	if err := c.runLogged(ctx, up, &printed, up.composeEnv(), program, slices.Concat(args, options, []string{"config"})...); err != nil {
		return model, c.explain(ctx, up, outcome{Description: "Compose cannot read its files."})
	}
	if yaml.Unmarshal([]byte(printed.String()), &model) != nil { // The error would quote values, which may be secret.
		return model, errors.New("`compose config` did not answer as Docker Compose does; install that on the terminal")
	}
	return model, nil
}

// composeOverride is a Compose file to go over the others.
type composeOverride struct {
	Services map[string]object `json:"services"`
	Volumes  map[string]object `json:"volumes,omitempty"`
	Networks map[string]object `json:"networks,omitempty"`
}

func (o composeOverride) changesAnything() bool {
	return len(o.Services)+len(o.Volumes)+len(o.Networks) > 0
}

func (o composeOverride) set(service, key string, value any) {
	if o.Services[service] == nil {
		o.Services[service] = object{}
	}
	o.Services[service][key] = value
}

// rename gives the project's names to what the files name outright: containers, built images, volumes and networks.
// What they call external is meant to be shared, and stays.
func (m composeModel) rename(project string) composeOverride {
	override := composeOverride{map[string]object{}, map[string]object{}, map[string]object{}}
	isFixed := func(name string, external any) bool {
		return name != "" && !strings.HasPrefix(name, project) && (external == nil || external == false)
	}
	for key, volume := range m.Volumes {
		if isFixed(volume.Name, volume.External) {
			override.Volumes[key] = object{"name": project + "_" + key}
		}
	}
	for key, network := range m.Networks {
		if isFixed(network.Name, network.External) {
			override.Networks[key] = object{"name": project + "_" + key}
		}
	}
	built := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(m.Services)) {
		if service := m.Services[name]; service.Build != nil && service.Image != "" {
			built[withTag(service.Image)] = project + "-" + strings.ToLower(name)
		}
	}
	for name, service := range m.Services {
		if image, isBuilt := built[withTag(service.Image)]; isBuilt {
			override.set(name, "image", image)
		}
		if !isFixed(service.ContainerName, nil) {
			continue
		}
		override.set(name, "container_name", project+"-"+name)
		if aliases := m.aliases(service); len(aliases) > 0 {
			override.set(name, "networks", aliases)
		}
	}
	return override
}

func withTag(image string) string {
	if strings.Contains(filepath.Base(image), ":") {
		return image
	}
	return image + ":latest"
}

// aliases keep a service's container_name for the other services to reach it by, on the project's own networks.
func (m composeModel) aliases(service composeService) object {
	networks, _ := service.Networks.(map[string]any)
	if service.Networks == nil && service.NetworkMode == "" {
		networks = object{"default": nil}
	}
	aliases := object{}
	for key := range networks {
		if external := m.Networks[key].External; external == nil || external == false {
			aliases[key] = object{"aliases": []string{service.ContainerName}}
		}
	}
	return aliases
}

// mountWorkspace replaces a bind of the directory around a sandbox, as in the usual `../..:/workspaces`.
// That directory holds all the other sandboxes, and not the checkout's name.
func (m composeModel) mountWorkspace(override composeOverride, up Up, primary, workspaceFolder, projectDir string) error {
	workspace, found := covering(m.Services[primary].mounts(projectDir), workspaceFolder)
	if !found {
		return nil // The proof decides.
	}
	if !up.Confined || !workspace.surrounds(up.Folder) {
		return workspace.refuseElsewhere(up.Folder, workspaceFolder)
	}
	within, _ := below(workspace.placeIn(up.Folder, workspaceFolder), workspace.Destination)
	literal := strings.NewReplacer("$", "$$").Replace
	for name, service := range m.Services {
		var volumes []object
		for _, bind := range service.mounts(projectDir) {
			if bind.Type != "bind" || bind.Source != workspace.Source {
				continue
			}
			// A later file cannot take a mount away, but it can put an empty volume in its place.
			volumes = append(volumes,
				object{"type": "volume", "target": literal(bind.Destination)},
				object{"type": "bind", "source": literal(up.Folder), "target": literal(bind.Destination + within)})
		}
		if len(volumes) > 0 {
			override.set(name, "volumes", volumes)
		}
	}
	return nil
}

func (s composeService) mounts(projectDir string) (mounts []mount) {
	for _, volume := range s.Volumes {
		var m mount
		switch volume := volume.(type) {
		case map[string]any:
			m.Type, _ = volume["type"].(string)
			m.Source, _ = volume["source"].(string)
			m.Destination, _ = volume["target"].(string)
		case string: // Docker Compose 1 and podman-compose leave the short form as it is.
			if parts := strings.Split(volume, ":"); len(parts) > 1 && strings.IndexAny(parts[0], "./") == 0 {
				m = mount{"bind", parts[0], parts[1]}
			}
		}
		m.Source = strings.ReplaceAll(m.Source, "$$", "$")
		if m.Type == "bind" && !filepath.IsAbs(m.Source) {
			m.Source = filepath.Join(projectDir, m.Source)
		}
		if m.Destination != "" {
			mounts = append(mounts, m)
		}
	}
	return mounts
}
