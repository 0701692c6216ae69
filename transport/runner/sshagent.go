package runner

import (
	"crypto/rand"
	"os"
)

const (
	agentLink     = "ssh-agent"
	agentVariable = "SSH_AUTH_SOCK"
	// longestSocketPath holds on Linux and on macOS.
	longestSocketPath = 103
)

// linkToForwardedAgent has commands reach a forwarded ssh-agent through a link in the root. Each connection has a socket of its own,
// and a run that outlives one then finds the agent again on the next. If no link can be made, commands get this connection's socket.
func (r *root) linkToForwardedAgent() {
	socket, link := os.Getenv(agentVariable), r.path(agentLink)
	if socket == "" || socket == link || len(link) > longestSocketPath {
		return
	}
	temporary := link + "-" + rand.Text()
	defer os.Remove(temporary)
	if os.Symlink(socket, temporary) == nil && os.Rename(temporary, link) == nil {
		_ = os.Setenv(agentVariable, link) // The name and the value are valid.
	}
}
