package issue

import (
	"slices"

	"agentsctl/domain/container"
	"agentsctl/domain/work"
)

// contained sends an issue to the container that its project names. A devcontainer's folder serves as a workdir.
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

// hasContainer hands a seated issue to a person if it cannot use the container that its project names.
func (m *Machine) hasContainer(choice Choice) bool {
	if !choice.Container.IsNamed() {
		return true
	}
	r, err := container.Lookup(m.Stored.Resource).Usable(choice.Container, m.Issue.Reservation)
	if source := m.project().Source; err == nil && r.Type == container.Devcontainer && source != "" && source != r.Location {
		err = container.ErrOwnSandbox(r.Name)
	}
	if err != nil {
		m.handOver(m.noticeKey(), Waiting, m.notice(noContainer), fenced(err.Error()))
	}
	return err == nil
}

// UsesContainers is false once the issue has left In Progress for good.
func (m *Machine) UsesContainers() bool {
	if m.Issue.Activity != work.Idle {
		return true
	}
	_, wait := m.wanted()
	return wait == nil
}
