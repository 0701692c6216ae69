package run

import (
	"cmp"
	"maps"
	"slices"
)

// Permissions is what a run is confined to. A run that has none is not confined.
type Permissions string

// The levels of Permissions.
const (
	ReadOnly  Permissions = "read-only"
	Workspace Permissions = "workspace"
	Full      Permissions = "full"
)

// Confined reports whether something must enforce the permissions.
func (p Permissions) Confined() bool { return p == ReadOnly || p == Workspace }

// Allow widens what a confined run can reach. Its paths are on the terminal, and are absolute or start with ~/.
type Allow struct {
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// Env names variables that the run keeps although they hold credentials.
	Env []string `json:"env,omitempty"`
}

// Access is what an agent's settings, a plan, a step or a project give to a run.
type Access struct {
	Permissions Permissions       `json:"permissions,omitempty"`
	Allow       Allow             `json:"allow,omitzero"`
	Env         map[string]string `json:"env,omitempty"`
	// Secrets holds names. Their values are looked up at each launch, and never stored.
	Secrets []string `json:"secrets,omitempty"`
}

// With adds a more specific Access, such as a step's to its plan's. Where both set something, the more specific one wins.
func (a Access) With(specific Access) Access {
	env := map[string]string{}
	maps.Copy(env, a.Env)
	maps.Copy(env, specific.Env)
	return Access{
		Permissions: cmp.Or(specific.Permissions, a.Permissions),
		Allow: Allow{
			Read:  union(a.Allow.Read, specific.Allow.Read),
			Write: union(a.Allow.Write, specific.Allow.Write),
			Env:   union(a.Allow.Env, specific.Allow.Env),
		},
		Env:     env,
		Secrets: union(a.Secrets, specific.Secrets),
	}
}

// Within adds the Access of a plan or a project to an agent's. An agent that is read-only stays so, because a plan's
// `permissions: workspace` is written to confine its scripts, and not to let its reviewer edit.
func (a Access) Within(owner Access) Access {
	if a.Permissions == ReadOnly {
		owner.Permissions = ReadOnly
	}
	return a.With(owner)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Given returns the command with an Access. The variables that the command already has override those of the Access.
// A secret overrides an `env` of the same name.
func (c Command) Given(a Access) Command {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		if !slices.Contains(a.Secrets, name) {
			env = append(env, name+"="+a.Env[name])
		}
	}
	c.Env = append(env, c.Env...)
	c.Permissions = a.Permissions
	c.Allow = a.Allow
	c.Secrets = a.Secrets
	return c
}
