package devcontainer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// askedMount is a mount that a configuration asks for.
type askedMount struct {
	mount
	// replace changes the configuration to ask for another mount instead. It is nil for a mount that comes
	// from another container.
	replace func(mount)
}

// mountSpec is what a configuration says of one container's mounts.
type mountSpec struct {
	// name is what an error calls the container.
	name   string
	mounts []askedMount
	// volumesFrom names the containers whose mounts this container also gets, each as NAME or NAME:MODE.
	volumesFrom []string
	// workspaceFolder is empty for a service that no command runs in.
	workspaceFolder string
}

func (b mountSpec) plain() (mounts []mount) {
	for _, asked := range b.mounts {
		mounts = append(mounts, asked.mount)
	}
	return mounts
}

// confine narrows the mounts that would expose other sandboxes, and refuses those that lead to the source or
// away from the folder. It must run before `up`, since entrypoints and services write as soon as they start.
// The first of specs is the devcontainer's.
func (e Engine) confine(ctx context.Context, up Up, specs []mountSpec, isCompose bool) error {
	if err := e.addEngineMounts(ctx, specs); err != nil {
		return err
	}
	first := specs[0]
	// places maps a mounted directory that contains the sandbox to the path under that mount where the
	// configuration expects the project.
	places := map[string]string{}
	if workspace, found := covering(first.plain(), first.workspaceFolder); found {
		// Compose has no workspaceMount, so there any mount that holds workspaceFolder stands for the project's.
		if up.showsOthers(workspace) || isCompose && up.Confined && workspace.surrounds(up.Folder) {
			places[Resolve(workspace.Source)], _ = below(workspace.placeIn(up.Folder, first.workspaceFolder), workspace.Destination)
		} else if err := workspace.refuseElsewhere(up.Folder, first.workspaceFolder); err != nil {
			return err
		}
	}
	for _, b := range specs {
		up.narrow(b, places)
		if m, found := up.mountOfSource(b.plain(), b.workspaceFolder); found {
			return fmt.Errorf("%s, so nothing was started. %s", up.describeSourceMount(b.name, m), sourceRemedy)
		}
	}
	return nil
}

// showsOthers reports whether a mount exposes the other sandboxes only because of where this sandbox is. A directory above our
// root that is named explicitly, such as HOME, does not count, since the user asked for it.
func (up Up) showsOthers(m mount) bool {
	root := filepath.Dir(filepath.Dir(up.Folder))
	return up.Private && m.surrounds(up.Folder) && (m.relative || isWithin(m.Source, root))
}

// narrow replaces each mount of a directory that contains the sandbox with a mount of the sandbox alone.
func (up Up) narrow(b mountSpec, places map[string]string) {
	for i, asked := range b.mounts {
		if asked.Type != typeBind || asked.replace == nil {
			continue
		}
		place, expected := places[Resolve(asked.Source)]
		if !expected && !up.showsOthers(asked.mount) {
			continue
		}
		if !expected {
			place, _ = below(up.Folder, Resolve(asked.Source))
		}
		narrowed := mount{Type: typeBind, Source: up.Folder, Destination: path.Join(asked.Destination, place), RW: asked.RW}
		if slices.ContainsFunc(b.mounts, func(other askedMount) bool { return path.Clean(other.Destination) == narrowed.Destination }) {
			narrowed = mount{Type: typeVolume, Destination: asked.Destination, RW: true} // An engine takes only one mount for a place.
		}
		asked.replace(narrowed)
		b.mounts[i].mount = narrowed
	}
}

// mountOfSource finds, among one container's mounts, a bind of the source that is writable or that hides a part of the sandbox.
func (up Up) mountOfSource(mounts []mount, workspaceFolder string) (mount, bool) {
	// If the source contains our root, the sandbox is inside the source too. Mounts of the sandbox are allowed.
	ofSandbox := func(m mount) bool { return m.Type == typeBind && isWithin(m.Source, up.Folder) }
	for _, m := range mounts {
		if up.Source == "" || m.Type != typeBind || ofSandbox(m) || !isWithin(m.Source, up.Source) {
			continue
		}
		isOver := func(dir string) bool {
			_, under := below(path.Clean(m.Destination), path.Clean(dir))
			return under
		}
		hides := slices.ContainsFunc(mounts, func(other mount) bool { return ofSandbox(other) && isOver(other.Destination) })
		if m.RW || hides || workspaceFolder != "" && isOver(workspaceFolder) {
			return m, true
		}
	}
	return mount{}, false
}

const sourceRemedy = "Mount that from ${localWorkspaceFolder} or, in a Compose file, by a relative path, which gives the sandbox's copy; " +
	"or mount it read-only, outside the project's folder. If an image or a Feature brings it, an entry of `mounts` with the same target replaces it"

func (up Up) describeSourceMount(container string, m mount) string {
	harm := "where it could change the source"
	if !m.RW {
		harm = "where the source would hide the sandbox's files"
	}
	return fmt.Sprintf("%s mounts %s at %s, %s", container, m.Source, m.Destination, harm)
}

// isWithin reports whether a path is dir or lies under it, even if the two are spelt with different links or case.
func isWithin(name, dir string) bool {
	name, dir = Resolve(name), Resolve(dir)
	if _, within := below(name, dir); within {
		return true
	}
	wanted, err := os.Stat(dir)
	for ; err == nil && name != filepath.Dir(name); name = filepath.Dir(name) {
		if info, err := os.Stat(name); err == nil && os.SameFile(info, wanted) {
			return true
		}
	}
	return false
}

// addEngineMounts adds to specs what only the engine knows: the mounts of the containers in volumesFrom, and
// the directories that existing volumes bind.
func (e Engine) addEngineMounts(ctx context.Context, specs []mountSpec) error {
	var names []string
	for i := range specs {
		b := &specs[i]
		for _, ref := range b.volumesFrom {
			name, mode, _ := strings.Cut(ref, ":")
			details, err := e.Inspect(ctx, name)
			if err != nil && !errors.Is(err, ErrMissing) { // `up` reports a missing container.
				return notAnswering(err)
			}
			b.mounts = append(b.mounts, details.asked(mode != "ro")...)
		}
		for _, asked := range b.mounts {
			if asked.Name != "" {
				names = append(names, asked.Name)
			}
		}
	}
	options, err := e.optionsOfVolumes(ctx, names)
	for _, b := range specs {
		for i, asked := range b.mounts {
			b.mounts[i].mount = options[asked.Name].behind(asked.mount)
		}
	}
	return err
}

// asked returns a container's mounts with the host's names for their sources.
func (d Details) asked(writable bool) (mounts []askedMount) {
	for _, m := range d.Mounts {
		m.Source, m.RW = strings.TrimPrefix(m.Source, desktopPrefix), m.RW && writable
		mounts = append(mounts, askedMount{mount: m})
	}
	return mounts
}

// optionsOfVolumes returns the driver options of the named volumes. It skips volumes that do not exist.
func (e Engine) optionsOfVolumes(ctx context.Context, names []string) (map[string]volumeOptions, error) {
	options := map[string]volumeOptions{}
	if len(names) == 0 {
		return options, nil
	}
	existing, err := e.list(ctx, "volume", "ls", "-q")
	if err != nil {
		return nil, notAnswering(err)
	}
	existing = slices.DeleteFunc(existing, func(name string) bool { return !slices.Contains(names, name) })
	if len(existing) == 0 {
		return options, nil
	}
	printed, err := e.run(ctx, answerLimit, append([]string{"volume", "inspect"}, existing...)...)
	if err != nil {
		return nil, notAnswering(err)
	}
	var volumes []struct {
		Name    string
		Options volumeOptions
	}
	if json.Unmarshal([]byte(printed), &volumes) != nil {
		return nil, fmt.Errorf("`%s volume inspect` did not answer as Docker does; check the terminal's `container_engine` setting", filepath.Base(e.Program))
	}
	for _, volume := range volumes {
		options[volume.Name] = volume.Options
	}
	return options, nil
}

// findSourceMount describes a mount of the source in one of the existing containers, or returns "" if there is none. A container
// keeps its mounts even after its configuration files have changed.
func (e Engine) findSourceMount(ctx context.Context, up Up, held ownedContainers) (string, error) {
	if up.Source == "" {
		return "", nil
	}
	var specs []mountSpec
	for _, id := range held.all() {
		details, err := e.Inspect(ctx, id)
		if err != nil && !errors.Is(err, ErrMissing) {
			return "", notAnswering(err)
		}
		specs = append(specs, mountSpec{name: containerName(details.Config.Labels[serviceLabel]), mounts: details.asked(true)})
	}
	if err := e.addEngineMounts(ctx, specs); err != nil {
		return "", err
	}
	for _, b := range specs {
		if m, found := up.mountOfSource(b.plain(), ""); found {
			return up.describeSourceMount(b.name, m), nil
		}
	}
	return "", nil
}

// refuseSourceMount checks containers that have just started, in case the engine has mounted more than it was asked to.
func (e Engine) refuseSourceMount(ctx context.Context, up Up) error {
	if up.Source == "" {
		return nil
	}
	held, err := e.ownedContainers(ctx, up.Claim)
	if err != nil {
		return notAnswering(err)
	}
	found, err := e.findSourceMount(ctx, up, held)
	if found == "" {
		return err
	}
	return fmt.Errorf("%s. It was stopped before any hook or step, but its entrypoint has run, so look for changes in %s. %s", found, up.Source, sourceRemedy)
}

func containerName(service string) string {
	if service == "" {
		return "the container"
	}
	return "the service " + service
}
