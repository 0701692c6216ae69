package plan

import (
	"cmp"

	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/document"
)

// resource looks a resource up by name. It finds nothing if the World has no Resources.
func (p *parser) resource(name string) (container.Resource, bool) {
	if p.world.Resources == nil {
		return container.Resource{}, false
	}
	return p.world.Resources(name)
}

// terminalOf returns the terminal of the resource that v names. It is empty unless v names a resource that is tied to a terminal.
func (p *parser) terminalOf(v *document.Value) string {
	if v == nil {
		return ""
	}
	if r, found := p.resource(v.Text()); found && (r.Type != container.Checkout || config.SourceAt(r.Location).URL == "") {
		return r.Terminal
	}
	return ""
}

// readContainer reads a `container` setting. If the setting names a devcontainer, it also returns that devcontainer's folder.
func (p *parser) readContainer(v document.Value) (choice container.Choice, folder string) {
	choice = container.ReadChoice(v)
	if !choice.IsNamed() || p.world.Resources == nil || !v.Valid() {
		return choice, ""
	}
	r, err := p.world.Resources.Usable(choice, p.Terminal)
	source := p.Settings.Source.String()
	if err == nil && r.Type == container.Devcontainer {
		folder = r.Location
		if source != "" && source != folder {
			err = container.ErrOwnSandbox(r.Name)
		}
	}
	v.Check(err)
	return choice, folder
}

func (p *parser) readPlansContainer(v document.Value, setsCheckpoint bool) {
	s := &p.Settings
	s.Container, s.Place = p.readContainer(v)
	if s.Place != "" {
		s.Source, s.Checkpoint.Off = config.Source{}, s.Checkpoint.Off || !setsCheckpoint
	}
}

func (p *parser) readStepsContainer(v document.Value) container.Choice {
	if p.proposed {
		v.Failf("a proposed step runs where its plan says; remove `container`")
	}
	choice, folder := p.readContainer(v)
	// The step would work directly in the devcontainer's folder, where nothing is undone, while the other steps see the sandbox.
	if s := p.Settings; folder != "" && folder != s.Place && s.Place+s.Source.String() != "" && v.Valid() {
		v.Check(container.ErrOwnSandbox(string(choice)))
	}
	return choice
}

// sourceIn reads a `source` that is a resource's name. It reports whether the value is, or may be, such a name.
func (p *parser) sourceIn(v document.Value) bool {
	name := v.Text()
	r, found := p.resource(name)
	if !found {
		return p.world.Resources == nil && container.IsName(name) && p.Terminal != config.Local // Only the controller can tell.
	}
	location, err := r.Source()
	p.Settings.Source = config.SourceAt(location)
	p.Settings.Source.InFile = name
	v.Check(err)
	if p.Settings.Source.Dir != "" && r.Terminal != p.Terminal {
		v.Failf("resource %s is on terminal %s, but the plan runs on %s; run it there", name, r.Terminal, p.Terminal)
	}
	return true
}

// containerFor names the resource in which a step runs; none for the host.
func (m *Machine) containerFor(settings Settings, step StepSpec) (string, error) {
	choice := cmp.Or(step.Container, settings.Container)
	if choice == container.Own && settings.Place != "" {
		choice = settings.Container
	}
	if choice.IsNamed() {
		if _, err := container.Lookup(m.Stored.Resource).Usable(choice, m.Plan.Terminal); err != nil {
			return "", err
		}
	}
	return choice.Resource(m.Plan.WorkspaceName()), nil
}

// Compares reports whether anything will be compared with the sandbox's initial state.
func (s Settings) Compares() bool {
	return s.Place == "" || !s.Checkpoint.Off || len(s.Protect) > 0 || s.Goal != ""
}

// UsesContainers is false once the plan has ended or failed, or waits for its steps to be approved.
func (p Plan) UsesContainers() bool { return p.State == Processing || p.State == Queued }
