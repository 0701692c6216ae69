package testbed

// Engine is a container engine with a devcontainer CLI, for terminals to use. Everything in it ends with the test.
type Engine interface {
	// Settings is for a terminal: lines of `key: value`, each indented by four spaces.
	Settings() string
	// Devcontainer writes .devcontainer/devcontainer.json in a directory of the bed, for an image
	// with a shell, the user `dev`, and $BED mounted at the same path. fields are more of its JSON.
	// Its remoteUser is dev unless they say otherwise, and that user can write to the directory, to copies of it, and to $BED.
	Devcontainer(dir string, fields ...string)
	// Existing starts such a container that is not a devcontainer, under a name.
	Existing(name string)

	// Ups counts the times that `devcontainer up` has been called.
	Ups() int
	// Containers returns the ids of all, and Running of those that are.
	Containers() []string
	Running() []string
	// Kill stops a container behind the controller's back, and Remove removes it.
	Kill(id string)
	Remove(id string)

	// Hold has the next `devcontainer up`, or the engine's next such command as "stop", wait before it does anything.
	Hold(command string) Failpoint
	// Break has each such command fail with "engine trouble", until fix is called.
	Break(command string) (fix func())
}
