package plan

import (
	"slices"

	"agentsctl/domain/document"
)

// checkSecrets refuses the secrets that the controller could never resolve.
func (p *parser) checkSecrets(v document.Value, names []string) {
	if c := p.world.Config; c != nil && !c.HasLocal() && v.Valid() {
		v.Check(c.CheckDeclared(names))
	}
}

// namedSecrets returns the value of Settings.NamedSecrets.
func (p *parser) namedSecrets() []string {
	names := slices.Concat(p.Settings.Secrets, p.secretsOfAgent(p.Agent))
	for _, step := range p.Steps {
		names = append(names, step.Secrets...)
		names = append(names, p.secretsOfAgent(step.Agent)...)
	}
	return distinct(names)
}

func (p *parser) secretsOfAgent(name string) []string {
	if p.world.Config == nil {
		return nil
	}
	return p.world.Config.Agents[name].Secrets
}

// noteSecretsOf adds to Settings.NamedSecrets the secrets of the agents that proposed steps name.
func (m *Machine) noteSecretsOf(steps []StepSpec) {
	settings := m.settings()
	names := settings.NamedSecrets
	for _, step := range steps {
		names = distinct(names, m.agentAccess(step).Secrets)
	}
	if len(names) > len(settings.NamedSecrets) {
		settings.NamedSecrets = names
		m.Changes.Settings = &settings
	}
}

func distinct(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
