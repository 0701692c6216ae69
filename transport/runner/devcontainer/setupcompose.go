package devcontainer

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (r *setupReader) composeFiles(dir string, files []string) {
	if len(files) == 0 {
		dir, files = ".", []string{"docker-compose.yml", "docker-compose.override.yml"}
		if line := composeFileLine.FindSubmatch(r.file(".env")); line != nil {
			files = strings.Split(strings.TrimSpace(string(line[1])), ":")
		}
	}
	r.file(".env")
	for _, file := range files {
		r.compose(join(dir, file), path.Dir(join(dir, files[0])))
	}
}

// compose adds a Compose file, whose relative paths begin at projectDir, and the files that it reads.
func (r *setupReader) compose(at, projectDir string) {
	var file struct {
		Include          []composePaths
		Secrets, Configs map[string]composePaths
		Services         map[string]struct {
			Extends   struct{ File string }
			EnvFile   composePaths `yaml:"env_file"`
			LabelFile composePaths `yaml:"label_file"`
			Build     yaml.Node
			Volumes   []composeMount
		}
	}
	text := r.once(at)
	if text == nil {
		return
	}
	_ = yaml.Unmarshal(text, &file) // A field of another type is left empty, and Compose explains it.
	r.file(path.Join(projectDir, ".env"))
	locate := func(written string) string { return join(projectDir, composeDefault.ReplaceAllString(written, "$1")) }
	var plain, nested composePaths
	for _, included := range file.Include {
		nested = append(nested, included...)
	}
	for _, named := range []map[string]composePaths{file.Secrets, file.Configs} {
		for _, paths := range named {
			plain = append(plain, paths...)
		}
	}
	for _, service := range file.Services {
		plain = slices.Concat(plain, service.EnvFile, service.LabelFile)
		nested = append(nested, service.Extends.File)
		if !service.Build.IsZero() {
			build := struct{ Context, Dockerfile string }{Context: service.Build.Value, Dockerfile: "Dockerfile"}
			_ = service.Build.Decode(&build) // It may be only the context.
			r.context(locate(build.Context))
			r.file(join(locate(build.Context), composeDefault.ReplaceAllString(build.Dockerfile, "$1")))
		}
		for _, volume := range service.Volumes {
			if volume.Type == typeBind {
				r.expose(locate(volume.Source))
			}
		}
	}
	for _, written := range plain {
		r.file(locate(written))
	}
	for _, written := range nested {
		r.compose(locate(written), path.Dir(locate(written)))
	}
}

// composeDefault matches a variable that has a default.
var composeDefault = regexp.MustCompile(`\$\{\w+:?-([^}]*)\}`)

// composePaths are the files that an entry names, in its short form or its long one.
type composePaths []string

func (p *composePaths) UnmarshalYAML(node *yaml.Node) error {
	var parts []composePaths
	switch node.Kind {
	case yaml.ScalarNode:
		parts = []composePaths{{node.Value}}
	case yaml.SequenceNode:
		_ = node.Decode(&parts)
	default:
		var long struct {
			Path, File composePaths
			EnvFile    composePaths `yaml:"env_file"`
		}
		_ = node.Decode(&long)
		parts = []composePaths{long.Path, long.File, long.EnvFile}
	}
	*p = slices.Concat(parts...)
	return nil
}
