package shim

import (
	"errors"
	"os"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/container"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
)

// Inside says that an Order's command is an engine's client, and the run's processes are in a container.
type Inside struct {
	Engine devcontainer.Engine
	Placement
}

// Placement is the part of Inside that the run directory keeps, for when the shim or the container is gone.
type Placement struct {
	Family devcontainer.Family `json:"family"`
	Paths  container.Paths     `json:"paths"`
}

// ReadPlacement reports whether anything was started in a container from dir, and where.
func ReadPlacement(dir rundir.Dir) (placed Placement, inside bool, err error) {
	data, err := os.ReadFile(dir.Path(rundir.ContainerFile))
	if errors.Is(err, os.ErrNotExist) {
		return placed, false, nil
	}
	// A partial file was left by a shim that died before it started anything.
	inside = err == nil && json.Unmarshal(data, &placed) == nil
	return placed, inside, err
}

// prepareInside records the Placement. It must be called before the engine's client starts.
func (s *shim) prepareInside() error {
	// What an engine leaves on the host, such as podman's conmon, serves the container and is not ours to stop.
	process.DisownOrphans()
	data, err := json.Marshal(s.Inside.Placement)
	if err != nil {
		return err
	}
	return os.WriteFile(s.Dir.Path(rundir.ContainerFile), data, 0o600)
}
