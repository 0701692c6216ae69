package devcontainer

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// defaultParent is where the CLI mounts a folder, under the folder's own name.
const defaultParent = "/workspaces"

// mount is something that a container sees at Destination. Type is "bind" for a directory of the host's.
type mount struct{ Type, Source, Destination string }

// parseMount reads the value of an engine's --mount.
func parseMount(text string) mount {
	fields, _ := csv.NewReader(strings.NewReader(text)).Read() // The engine explains one that is malformed.
	options := variables(fields)
	return mount{
		Type:        cmp.Or(options["type"], "volume"),
		Source:      cmp.Or(options["source"], options["src"]),
		Destination: cmp.Or(options["target"], options["destination"], options["dst"]),
	}
}

// bindOption returns the value of a --mount that binds a directory.
func bindOption(source, destination string) string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll([][]string{{"type=bind", "source=" + source, "target=" + destination}}) // A Builder cannot fail.
	return strings.TrimSuffix(text.String(), "\n")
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
	return m.Type == "bind" && under && rest != ""
}

// placeIn says where a folder must be mounted, in place of a directory that surrounds it, for workspaceFolder to be
// that folder or a part of it. A configuration may spell the name of its checkout out, and a sandbox has another.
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

// refuseElsewhere keeps a container from starting on another directory, since its hooks would write there before any proof.
func (m mount) refuseElsewhere(folder, workspaceFolder string) error {
	if m.Type != "bind" || !filepath.IsAbs(m.Source) {
		return nil
	}
	rest, _ := below(workspaceFolder, m.Destination)
	source := filepath.Join(m.Source, rest)
	if _, within := below(Resolve(source), folder); within {
		return nil
	}
	return errElsewhere(folder, workspaceFolder, source)
}

func errElsewhere(folder, workspaceFolder, actual string) error {
	return fmt.Errorf("the container's folder %s is %s, and not %s, so no command was run in it. In devcontainer.json, have workspaceFolder "+
		"name the place where the project is mounted, and mount that from ${localWorkspaceFolder} or, in a Compose file, by a relative path", workspaceFolder, actual, folder)
}
