package container

// Started is a container that can be used.
type Started struct {
	ID    string `json:"container_id,omitempty"`
	Image string `json:"image,omitempty"`
	// User is empty for the container's default user.
	User string `json:"remote_user,omitempty"`
	// Folder is where commands run. For a devcontainer, its location is mounted there.
	Folder string `json:"remote_folder,omitempty"`
	// Ignored names the files of its configuration whose changes it was started without.
	Ignored string `json:"ignored,omitempty"`
}

// DefaultFolder is the Folder of a devcontainer whose `up` names none.
const DefaultFolder = "/workspace"

// Health is what one check found.
type Health struct {
	// Trouble is empty for a container that is running.
	Trouble string
	// Missing says that the engine answered, and has no such container.
	Missing bool
}

// Gone is the reason of a refusal to start a command in a container that is not running. Nothing was started.
const Gone = "container_gone"
