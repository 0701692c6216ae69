package container

import (
	"cmp"
	"strings"

	"agentsctl/domain/document"
	"agentsctl/domain/fault"
)

// Choice is a `container` setting: Host, Own, or a resource's name. It is empty if the setting was not given.
type Choice string

const (
	// Host is no container.
	Host Choice = "false"
	// Own is the workspace's own devcontainer.
	Own Choice = "true"
)

var spellings = map[string]Choice{"true": Own, "yes": Own, "on": Own, "false": Host, "no": Host, "off": Host}

// ReadChoice reads the setting. It does not look the name up.
func ReadChoice(v document.Value) Choice {
	text := v.NonBlankText()
	if text != "" && !IsName(text) {
		v.Failf("`container` is true, false, or a resource's name such as local/api")
	}
	return cmp.Or(spellings[strings.ToLower(text)], Choice(text))
}

// IsNamed reports whether the choice is a resource's name.
func (c Choice) IsNamed() bool { return c != "" && c != Host && c != Own }

// Resource returns the name of the resource that the choice means for a workspace; empty for the host.
func (c Choice) Resource(workspace string) string {
	switch {
	case c == Own:
		return SandboxPrefix + workspace
	case c.IsNamed():
		return string(c)
	}
	return ""
}

// Lookup finds a resource by its name.
type Lookup func(name string) (Resource, bool)

// Usable returns the resource that a named choice means, or what keeps a run on a terminal from using it.
func (find Lookup) Usable(choice Choice, terminal string) (Resource, error) {
	r, found := find(string(choice))
	switch {
	case !found:
		return r, NotFound(string(choice))
	case r.Terminal != terminal:
		return r, fault.New(fault.Refused, "resource %s is on terminal %s, not on %s; run the work there", r.Name, r.Terminal, terminal)
	}
	return r, r.Hosts()
}

// ErrOwnSandbox refuses a `source` that is set together with a named devcontainer.
func ErrOwnSandbox(name string) error {
	return fault.New(fault.Invalid, "the devcontainer %s is its own sandbox, so another `source` would not be used; remove that, or write `container: true` to use the source's own devcontainer", name)
}
