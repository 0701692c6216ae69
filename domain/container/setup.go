package container

import (
	"fmt"
	"strconv"
	"strings"
)

// First names the checkpoint whose devcontainer configuration a sandbox's container is started from.
type First struct {
	// Needed is false if the sandbox has no checkpoint yet, or keeps none. If it is true and Tree is empty, that checkpoint is lost.
	Needed          bool
	Workspace, Tree string
	// Untouched says that the sandbox has not been moved, and that no run is known to have ended there.
	Untouched bool
}

// AcceptCommand returns the command with which a person accepts the configuration that a resource's folder has now.
func AcceptCommand(resource string) string {
	return "agentsctl resource rebuild " + resource + " --accept-config"
}

// HowToAccept tells a person what to do about a configuration that is not used.
func HowToAccept(resource string) string {
	return "A configuration can run commands on the host, so read it first. To use it, once the container has stopped: " + AcceptCommand(resource)
}

// NameIgnored is the value of Started.Ignored for these paths. An agent may have chosen their names.
func NameIgnored(paths []string) string {
	const most, longest = 5, 200
	var names []string
	for _, path := range paths[:min(len(paths), most)] {
		quoted := strconv.QuoteToGraphic(path[:min(len(path), longest)])
		names = append(names, quoted[1:len(quoted)-1])
	}
	if len(paths) > most {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return strings.Join(names, ", ")
}

// IgnoredNotice says which changes the resource's container was started without; empty if there are none.
func IgnoredNotice(resource, ignored string) string {
	if ignored == "" {
		return ""
	}
	return fmt.Sprintf("%s was started without the changes to %s.\n%s", resource, ignored, HowToAccept(resource))
}
