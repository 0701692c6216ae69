package issue

import (
	"slices"

	"agentsctl/domain/container"
	"agentsctl/domain/work"
)

// withContainer adjusts a choice for the container that the project names. The issue must run on that container's terminal, and a
// devcontainer's folder serves as its workdir.
func (m *Machine) withContainer(choice Choice) Choice {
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

// hasContainer reports whether an issue that has a reservation can use the container that its project names. If it cannot, the
// issue is handed to a person.
func (m *Machine) hasContainer(choice Choice) bool {
	if !choice.Container.IsNamed() {
		return true
	}
	r, err := container.Lookup(m.Stored.Resource).Usable(choice.Container, m.Issue.Reservation)
	if source := m.project().Source; err == nil && r.Type == container.Devcontainer && source != "" && source != r.Location {
		err = container.ErrOwnSandbox(r.Name)
	}
	if err != nil {
		m.handOverFailure(m.noticeKey(), m.notice(noContainer), fenced(err.Error()))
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
