package main

import (
	"maps"

	"agentsctl/domain/run"
)

func permissions() *shape { return oneOf(run.ReadOnly, run.Workspace, run.Full) }

func defineAllow(b *builder) {
	define[run.Allow](b, "allow", mapping[run.Allow](b, keys{
		"read":  {about: "Paths on the terminal that it can read although they hold credentials, such as ~/.netrc."},
		"write": {about: "Paths on the terminal that it can write, and sockets that it can connect to."},
		"env":   {about: "Variables that it keeps although they hold credentials."},
	}))
}

// withAccess adds the keys of a run.Access.
func withAccess(aboutPermissions string, own keys) keys {
	maps.Copy(own, keys{
		"permissions": {aboutPermissions, permissions()},
		"allow":       {about: "Widens what a confined run can reach."},
		"env":         {"Variables. They are stored and shown, so use secrets for a token.", byName(textOrNothing())},
		"secrets":     {about: "The names of secrets, each of which becomes a variable."},
	})
	return own
}
