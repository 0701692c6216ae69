package devcontainer

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// composeModel is the part of `compose config` in which two projects can collide.
type composeModel struct {
	Services          map[string]composeService
	Volumes, Networks map[string]composeResource
}

// composeResource is a volume or a network.
type composeResource struct {
	Name       string
	External   external
	DriverOpts volumeOptions `yaml:"driver_opts"`
}

// external is written as a boolean or, in older files, as a mapping with the name.
type external bool

func (e *external) UnmarshalYAML(node *yaml.Node) error {
	*e = external(!strings.EqualFold(node.Value, "false"))
	return nil
}

type composeService struct {
	Image         string
	Build         *composeBuild
	ContainerName string `yaml:"container_name"`
	NetworkMode   string `yaml:"network_mode"`
	Networks      yaml.Node
	Volumes       []composeMount
	VolumesFrom   []string `yaml:"volumes_from"`
}

type composeBuild struct{ Tags []string }

func (b *composeBuild) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil // It is only the context.
	}
	type plain composeBuild
	return node.Decode((*plain)(b))
}

// composeMount is an entry of a service's volumes.
type composeMount struct {
	Type     string
	Source   string `yaml:",omitempty"`
	Target   string
	ReadOnly bool                     `yaml:"read_only,omitempty"`
	Volume   struct{ Subpath string } `yaml:",omitempty"`
	Bind     yaml.Node                `yaml:",omitempty"`
	// relative says that Source was a relative path before Compose resolved it.
	relative bool
	// moved says that Source was in the stand-in, and has been changed to the folder's.
	moved bool
}

func (c *composeMount) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode { // Docker Compose 1 and podman-compose leave the short form as it is.
		m := parseVolume(node.Value)
		*c = composeMount{Type: m.Type, Source: m.Source, Target: m.Destination, ReadOnly: !m.RW}
		return nil
	}
	type plain composeMount
	return node.Decode((*plain)(c))
}

// composeOverride is a Compose file that overrides the others.
type composeOverride struct {
	Services map[string]*serviceOverride
	Volumes  map[string]renamed `yaml:",omitempty"`
	Networks map[string]renamed `yaml:",omitempty"`
}

type renamed struct{ Name string }

type serviceOverride struct {
	Image         string                    `yaml:",omitempty"`
	Build         *buildOverride            `yaml:",omitempty"`
	ContainerName string                    `yaml:"container_name,omitempty"`
	Networks      map[string]networkAliases `yaml:",omitempty"`
	Volumes       []composeMount            `yaml:",omitempty"`
}

type networkAliases struct{ Aliases []string }

type buildOverride struct{ Tags emptied }

// emptied resets a list from the earlier files. Compose would merge a plain list with it instead.
type emptied struct{}

func (emptied) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.SequenceNode, Tag: "!reset", Style: yaml.FlowStyle}, nil
}

func (o composeOverride) changesAnything() bool {
	return len(o.Services)+len(o.Volumes)+len(o.Networks) > 0
}

func (o composeOverride) service(name string) *serviceOverride {
	if o.Services[name] == nil {
		o.Services[name] = &serviceOverride{}
	}
	return o.Services[name]
}

// rename returns an override that replaces the files' fixed names of containers, built images, volumes and networks with names
// that belong to the project. External volumes and networks are meant to be shared, and keep their names.
func (m composeModel) rename(project string) composeOverride {
	override := composeOverride{map[string]*serviceOverride{}, map[string]renamed{}, map[string]renamed{}}
	isFixed := func(name string) bool { return name != "" && !strings.HasPrefix(name, project) }
	for key, volume := range m.Volumes {
		if isFixed(volume.Name) && !bool(volume.External) {
			override.Volumes[key] = renamed{project + "_" + key}
		}
	}
	for key, network := range m.Networks {
		if isFixed(network.Name) && !bool(network.External) {
			override.Networks[key] = renamed{project + "_" + key}
		}
	}
	built := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(m.Services)) {
		service, ours := m.Services[name], project+"-"+strings.ToLower(name)
		if service.Build == nil {
			continue
		}
		if service.Image != "" {
			built[withTag(service.Image)] = ours
		}
		for _, tag := range service.Build.Tags {
			built[withTag(tag)] = cmp.Or(built[withTag(tag)], ours)
			override.service(name).Image = ours
			override.service(name).Build = &buildOverride{}
		}
	}
	for name, service := range m.Services {
		if image, isBuilt := built[withTag(service.Image)]; isBuilt {
			override.service(name).Image = image
		}
		if isFixed(service.ContainerName) {
			override.service(name).ContainerName = project + "-" + name
			override.service(name).Networks = m.aliases(service)
		}
	}
	return override
}

// tagged returns a service whose build has tags; empty if none has.
func (m composeModel) tagged() string {
	for _, name := range slices.Sorted(maps.Keys(m.Services)) {
		if build := m.Services[name].Build; build != nil && len(build.Tags) > 0 {
			return name
		}
	}
	return ""
}

func withTag(image string) string {
	if strings.Contains(filepath.Base(image), ":") {
		return image
	}
	return image + ":latest"
}

// aliases returns network aliases, so that other services on the project's own networks can still reach a
// service by its container_name.
func (m composeModel) aliases(service composeService) map[string]networkAliases {
	var networks map[string]yaml.Node
	_ = service.Networks.Decode(&networks) // A list, which only podman-compose prints, cannot be merged with aliases.
	if service.Networks.IsZero() && service.NetworkMode == "" {
		networks = map[string]yaml.Node{"default": {}}
	}
	aliases := map[string]networkAliases{}
	for key := range networks {
		if !m.Networks[key].External {
			aliases[key] = networkAliases{[]string{service.ContainerName}}
		}
	}
	return aliases
}

// mountSpecs returns the mountSpec of every service, the devcontainer's first. Replacing one of their mounts
// changes override or config.
func (m composeModel) mountSpecs(override composeOverride, config configFile, projectDir string) []mountSpec {
	primary := config.expand(field[string](config, "service"))
	first := m.mountSpec(override, primary, projectDir)
	first.workspaceFolder = config.workspaceFolder()
	for _, asked := range config.listedMounts() {
		// The CLI hands these to Compose as SOURCE:TARGET, whatever else they say.
		short := parseVolume(asked.Source + ":" + asked.Destination)
		short.relative = asked.relative
		first.mounts = append(first.mounts, askedMount{m.resolve(override, short, projectDir), asked.replace})
	}
	all := []mountSpec{first}
	for _, name := range slices.Sorted(maps.Keys(m.Services)) {
		if name != primary {
			all = append(all, m.mountSpec(override, name, projectDir))
		}
	}
	return all
}

func (m composeModel) mountSpec(override composeOverride, name, projectDir string) mountSpec {
	b := mountSpec{name: containerName(name)}
	for _, written := range m.Services[name].Volumes {
		asked := mount{Type: written.Type, Source: unescape(written.Source), Destination: unescape(written.Target), RW: !written.ReadOnly, subpath: written.Volume.Subpath}
		asked.relative = written.relative
		b.mounts = append(b.mounts, askedMount{m.resolve(override, asked, projectDir), func(narrowed mount) {
			service := override.service(name)
			// A later file cannot take a mount away, but it can put an empty volume in its place.
			service.Volumes = append(service.Volumes, composeMount{Type: typeVolume, Target: escape(asked.Destination)})
			if narrowed.Type == typeBind {
				service.Volumes = append(service.Volumes, composeMount{Type: typeBind, Source: escape(narrowed.Source), Target: escape(narrowed.Destination), ReadOnly: !narrowed.RW})
			}
		}})
	}
	for _, from := range m.Services[name].VolumesFrom {
		if ref, isOutside := strings.CutPrefix(from, "container:"); isOutside { // A service has a mountSpec of its own.
			b.volumesFrom = append(b.volumesFrom, ref)
		}
	}
	return b
}

// resolve gives a volume the name that the engine will know it by, and a bind its absolute path.
func (m composeModel) resolve(override composeOverride, asked mount, projectDir string) mount {
	if volume, declared := m.Volumes[asked.Source]; declared && asked.Type == typeVolume {
		asked.Name = cmp.Or(override.Volumes[asked.Source].Name, volume.Name, asked.Source)
		asked = volume.DriverOpts.behind(asked)
		if asked.Type == typeBind {
			asked.Source = unescape(asked.Source)
		}
	}
	return asked.from(projectDir)
}

// escape keeps Compose from taking a part of a path for a variable.
func escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func unescape(text string) string { return strings.ReplaceAll(text, "$$", "$") }
