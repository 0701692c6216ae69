package issue

import (
	"slices"

	"agentsctl/domain/container"
)

// contained sends an item to the container that its project names. A devcontainer's folder serves as a workdir.
func (m *Machine) contained(choice Choice) Choice {
	if !choice.Container.IsNamed() {
		return choice
	}
	r, _ := m.Stored.Resource(string(choice.Container))
	if slices.Contains(choice.Terminals, r.Terminal) {
		choice.Terminals = []string{r.Terminal}
	}
	if r.Type == container.Devcontainer {
		choice.Workdir = r.Location
	}
	return choice
}

// checkContainer returns what keeps a seated item from the container that its project names.
func (m *Machine) checkContainer(choice Choice) error {
	if !choice.Container.IsNamed() {
		return nil
	}
	r, err := container.Lookup(m.Stored.Resource).Usable(choice.Container, m.Issue.Seat)
	if source := m.project().Source; err == nil && r.Type == container.Devcontainer && source != "" && source != r.Location {
		return container.ErrOwnSandbox(r.Name)
	}
	return err
}

// UsesContainers is false once the item has left In Progress for good.
func (m *Machine) UsesContainers() bool {
	if m.Issue.Activity != Idle {
		return true
	}
	_, wait := m.wanted()
	return wait == nil
}
