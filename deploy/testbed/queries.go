package testbed

// Plan runs a command that prints a plan, whatever its exit code.
func (b *Bed) Plan(args ...string) Plan {
	b.t.Helper()
	result := b.Run(append(args, "--json")...)
	p := Decode[Plan](b, result)
	if p.ID == "" {
		b.t.Fatalf("no plan was printed: %v", result)
	}
	return p
}

// Show returns a plan as it stands.
func (b *Bed) Show(id string) Plan {
	b.t.Helper()
	return b.Plan("plan", "show", id)
}

// Issue returns an issue as the controller knows it.
func (b *Bed) Issue(key string) Issue {
	b.t.Helper()
	return Decode[Issue](b, b.Must("issue", "show", key, "--json"))
}

// Resource returns a resource as it stands.
func (b *Bed) Resource(name string) Resource {
	b.t.Helper()
	return Decode[Resource](b, b.Must("resource", "show", name, "--json"))
}

// Why returns what an issue is waiting for.
func (b *Bed) Why(key string) Why {
	b.t.Helper()
	return Decode[Why](b, b.Must("issue", "why", key, "--json"))
}

// Status returns the controller's status.
func (b *Bed) Status() Status {
	b.t.Helper()
	return Decode[Status](b, b.Must("status", "--json"))
}

// Checkpoints returns a plan's checkpoints.
func (b *Bed) Checkpoints(id string) []Checkpoint {
	b.t.Helper()
	return Decode[[]Checkpoint](b, b.Must("checkpoint", "list", id, "--json"))
}

// Checkpoint takes a checkpoint of a plan.
func (b *Bed) Checkpoint(id string) Checkpoint {
	b.t.Helper()
	return Decode[Checkpoint](b, b.Must("checkpoint", "create", id, "--json"))
}

// RollBack rolls a plan back, without being asked.
func (b *Bed) RollBack(id string, args ...string) RolledBack {
	b.t.Helper()
	return Decode[RolledBack](b, b.Must(append([]string{"plan", "rollback", id, "--yes", "--json"}, args...)...))
}

// Events returns the history of a plan or, given none, of all.
func (b *Bed) Events(id ...string) []Event {
	b.t.Helper()
	return Decode[[]Event](b, b.Must(append([]string{"events", "--json"}, id...)...))
}
