package devcontainer

import (
	"encoding/csv"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// defaultParent is where the CLI mounts a folder, under the folder's own name.
const defaultParent = "/workspaces"

// The types of a mount that matter here.
const (
	typeBind   = "bind"
	typeVolume = "volume"
)

// mount is something that a container sees at Destination, in the terms of `inspect`.
type mount struct {
	Type, Source, Destination string
	// Name is a volume's.
	Name string
	RW   bool
	// subpath is the part of a volume that is mounted.
	subpath string
	// relative says that Source was written relative to the folder, and so means a different directory in a sandbox.
	relative bool
}

// parseMount reads the value of an engine's --mount.
func parseMount(text string) mount {
	fields, _ := csv.NewReader(strings.NewReader(text)).Read() // The engine explains one that is malformed.
	m, driver := mount{Type: typeVolume, RW: true}, volumeOptions{}
	for _, field := range fields {
		key, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		isOff := slices.Contains([]string{"false", "f", "0"}, strings.ToLower(value))
		switch strings.ToLower(key) {
		case "type":
			m.Type = strings.ToLower(value)
		case "source", "src":
			m.Source = value
		case "target", "destination", "dst", "dest":
			m.Destination = value
		case "readonly", "ro":
			m.RW = isOff
		case "rw":
			m.RW = !isOff
		case "volume-subpath", "subpath":
			m.subpath = value
		case "volume-opt":
			name, setting, _ := strings.Cut(value, "=")
			driver[name] = setting
		}
	}
	switch m.Type {
	case typeVolume:
		m.Name = m.Source
	case "glob": // Podman binds each match.
		m.Type = typeBind
	}
	return driver.behind(m)
}

// parseVolume reads SOURCE:TARGET:OPTIONS, as an engine's --volume and Compose's short form have it.
func parseVolume(text string) mount {
	source, rest, named := strings.Cut(text, ":")
	if !named {
		return mount{Type: typeVolume, Destination: text, RW: true}
	}
	destination, options, _ := strings.Cut(rest, ":")
	// With O, podman keeps what is written in a layer of its own.
	readOnly := slices.ContainsFunc(strings.Split(options, ","), func(option string) bool { return option == "ro" || option == "O" })
	if strings.IndexAny(source, "./") == 0 {
		return mount{Type: typeBind, Source: source, Destination: destination, RW: !readOnly}
	}
	return mount{Type: typeVolume, Source: source, Name: source, Destination: destination, RW: !readOnly}
}

// from resolves a bind's relative Source against dir.
func (m mount) from(dir string) mount {
	if m.Type == typeBind && m.Source != "" && !filepath.IsAbs(m.Source) {
		m.Source, m.relative = filepath.Join(dir, m.Source), true
	}
	return m
}

// volumeOptions are those of a volume's driver.
type volumeOptions map[string]string

// behind returns the equivalent bind if these options make a volume bind a host directory. Otherwise it returns m unchanged.
func (o volumeOptions) behind(m mount) mount {
	flags := append(strings.Split(o["o"], ","), o["type"])
	if m.Type != typeVolume || o["device"] == "" || !slices.Contains(flags, "bind") && !slices.Contains(flags, "rbind") {
		return m
	}
	return mount{Type: typeBind, Source: filepath.Join(o["device"], m.subpath), Destination: m.Destination, RW: m.RW && !slices.Contains(flags, "ro")}
}

// option returns the value of a --mount for a bind, or for a volume without a name.
func (m mount) option() string {
	fields := []string{"type=" + m.Type}
	if m.Source != "" {
		fields = append(fields, "source="+m.Source)
	}
	fields = append(fields, "target="+m.Destination)
	if !m.RW {
		fields = append(fields, "readonly")
	}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll([][]string{fields}) // A Builder cannot fail.
	return strings.TrimSuffix(text.String(), "\n")
}

// bindOption returns the value of a --mount that binds a directory.
func bindOption(source, destination string) string {
	return mount{Type: typeBind, Source: source, Destination: destination, RW: true}.option()
}

// covering returns the mount through which a container sees one of its directories.
func covering(mounts []mount, dir string) (deepest mount, found bool) {
	for _, m := range mounts {
		m.Destination = path.Clean(m.Destination)
		if _, covers := below(dir, m.Destination); covers && len(m.Destination) >= len(deepest.Destination) {
			deepest, found = m, true
		}
	}
	return deepest, found
}

// surrounds reports whether a mount binds a directory that has the folder somewhere under it.
func (m mount) surrounds(folder string) bool {
	rest, under := below(folder, Resolve(m.Source))
	return m.Type == typeBind && under && rest != ""
}

// placeIn returns where to mount folder, instead of the enclosing directory that m mounts, so that workspaceFolder is that folder
// or a part of it. A configuration may hard-code the name of its checkout, and a sandbox has a different name.
func (m mount) placeIn(folder, workspaceFolder string) string {
	fromSource, _ := below(folder, Resolve(m.Source))
	fromDestination, _ := below(workspaceFolder, m.Destination)
	names := strings.Split(fromDestination, "/")
	depth := strings.Count(fromSource, "/") + 1
	if len(names) < depth {
		return path.Join(m.Destination, fromSource)
	}
	if info, err := os.Stat(filepath.Join(folder, filepath.Join(names[depth:]...))); err != nil || !info.IsDir() {
		return workspaceFolder // The folder is itself a part of its repository.
	}
	return path.Join(m.Destination, path.Join(names[:depth]...))
}

// refuseElsewhere fails if workspaceFolder would be a directory outside the folder. It runs before the start, since the
// container's entrypoint could write there before Engine.prove runs.
func (m mount) refuseElsewhere(folder, workspaceFolder string) error {
	if m.Type != typeBind || !filepath.IsAbs(m.Source) {
		return nil
	}
	rest, _ := below(workspaceFolder, m.Destination)
	source := filepath.Join(m.Source, rest)
	if _, within := below(Resolve(source), folder); within {
		return nil
	}
	return errElsewhere(folder, workspaceFolder, source, "nothing was started")
}

func errElsewhere(folder, workspaceFolder, actual, result string) error {
	return fmt.Errorf("the container's folder %s is %s, and not %s, so %s. In devcontainer.json, have workspaceFolder "+
		"name the place where the project is mounted, and mount that from ${localWorkspaceFolder} or, in a Compose file, by a relative path", workspaceFolder, actual, folder, result)
}
