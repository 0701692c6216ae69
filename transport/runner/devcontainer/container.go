package devcontainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/container"
)

// Container holds everything that is needed to run commands in a container.
type Container struct {
	container.Started
	// Location is the directory that a devcontainer was made from. It is set once Folder is proven to be that
	// directory or a part of it.
	Location string `json:"location,omitempty"`
	// Mounts are the host's directories that the container sees, with no symlinks in their paths.
	Mounts []container.Paths `json:"mounts,omitempty"`
	// ShellEnv is what the user's shell sets up.
	ShellEnv map[string]string `json:"shell_env,omitempty"`
	// RemoteEnv is the configuration's remoteEnv. A nil value unsets a variable.
	RemoteEnv map[string]*string `json:"remote_env,omitempty"`
}

// Existing describes a running container that is somebody else's.
func (e Engine) Existing(ctx context.Context, name string) (Container, error) {
	details, err := e.Inspect(ctx, name)
	switch {
	case errors.Is(err, ErrMissing):
		return Container{}, fmt.Errorf("the terminal has no container %q; create it, or correct the resource's location", name)
	case err != nil:
		return Container{}, notAnswering(err)
	case !details.Running():
		return Container{}, fmt.Errorf("the container %q is %s, and is not ours to start; start it on the terminal", name, details.State.Status)
	}
	config := details.Config
	found := Container{Started: container.Started{ID: details.ID, Image: config.Image, User: config.User, Folder: cmp.Or(config.WorkingDir, "/")}}
	for _, mount := range details.Mounts {
		if mount.Type == typeBind {
			found.Mounts = append(found.Mounts, container.Paths{Host: Resolve(mount.Source), Folder: mount.Destination})
		}
	}
	return found, nil
}

// Resolve returns the canonical form of a path, by which the CLI identifies a folder's container. Any part of the path that no
// longer exists is left as it is.
func Resolve(path string) string {
	path = filepath.Clean(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolve(parent), filepath.Base(path))
	}
	return path
}

// Locate returns the container's path for a directory on the host, and the path mapping for a command that works there. If the
// container does not see the directory, workDir is the container's Folder.
func (c Container) Locate(dir string) (workDir string, paths container.Paths) {
	resolved := Resolve(dir)
	for _, mount := range c.Mounts {
		if rest, ok := below(resolved, mount.Host); ok && len(mount.Host) > len(paths.Host) {
			workDir, paths = filepath.Join(mount.Folder, rest), mount
		}
	}
	if workDir != "" {
		// Keep the spelling of dir, since the command's texts spell the host's paths the same way.
		rest, _ := below(resolved, paths.Host)
		if spelled, ok := strings.CutSuffix(filepath.Clean(dir), rest); ok && Resolve(spelled) == paths.Host {
			paths.Host = spelled
		}
		if resolved == c.Location {
			workDir = c.Folder
		}
		return workDir, paths
	}
	for _, mount := range c.Mounts {
		if _, ok := below(c.Folder, mount.Folder); ok && len(mount.Folder) > len(paths.Folder) {
			paths = mount
		}
	}
	return c.Folder, paths
}

// Sees reports whether the container has a directory of the host's mounted, or a part of it.
func (c Container) Sees(dir string) bool {
	dir = Resolve(dir)
	return slices.ContainsFunc(c.Mounts, func(mount container.Paths) bool {
		_, whole := below(dir, mount.Host)
		_, part := below(mount.Host, dir)
		return whole || part
	})
}

// Names returns the mappings of all the host's paths that the container sees. It adds a mapping for dir, which may spell one of
// those directories differently.
func (c Container) Names(dir string) container.Mounts {
	_, spelled := c.Locate(dir)
	return append(container.Mounts{spelled}, c.Mounts...)
}

// below returns what follows dir in a path that is dir or lies under it.
func below(path, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return rest, ok && (rest == "" || rest[0] == '/')
}
