package store

import (
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/plan"
)

type storedPlan struct{ stored }

func (p storedPlan) Step(index int) plan.Step {
	step, _ := Steps.Get(p.tx, ID(p.id, cluster.Number(index)))
	return step
}

func (p storedPlan) Retired(checkpointID string) plan.Retired {
	retired, _ := Retired.Get(p.tx, ID(p.id, checkpointID))
	return retired
}

func (p storedPlan) Bookmark(checkpointID string) plan.Bookmark {
	bookmark, _ := Bookmarks.Get(p.tx, ID(p.id, checkpointID))
	return bookmark
}

func (p storedPlan) Settings() plan.Settings {
	settings, _ := Settings.Get(p.tx, p.id)
	return settings
}

// Load returns a machine that holds a plan and its run; empty if there is no such plan.
func (s Store) Load(tx *cluster.Tx, id string) *plan.Machine {
	m := &plan.Machine{Stored: storedPlan{stored{s, tx, id}}, Now: time.Now().UTC(), Generation: s.Epoch.Generation}
	m.Plan, _ = Plans.Get(tx, id)
	if r, has := Runs.Get(tx, ID(m.Plan.Terminal, id)); has {
		m.Run = &r
	}
	return m
}

// Save writes all that a machine's transitions changed.
func Save(tx *cluster.Tx, m *plan.Machine) {
	p, changes := m.Plan, m.Changes
	if p.ID == "" {
		return // It was deleted.
	}
	if changes.Erased {
		erase(tx, p)
	} else {
		put(tx, m)
	}
	putLasting(tx, p.ID, p.Errand.Receipt(), changes.Leftovers, changes.Events)
}

func erase(tx *cluster.Tx, p plan.Plan) {
	Plans.Delete(tx, p.ID)
	Settings.Delete(tx, p.ID)
	LivePlans.Delete(tx, p.ID)
	Runs.Delete(tx, ID(p.Terminal, p.ID))
	eraseOwner(tx, p.ID)
	for _, deleteAll := range []func(*cluster.Tx, string){Steps.DeleteAll, Retired.DeleteAll, Bookmarks.DeleteAll} {
		deleteAll(tx, Under(p.ID))
	}
}

func put(tx *cluster.Tx, m *plan.Machine) {
	p, changes := m.Plan, m.Changes
	before, _ := Plans.Get(tx, p.ID)
	if Plans.Put(tx, p.ID, p); changes.Moved {
		resettle(tx, m, before.Terminal)
	}
	if p.State == plan.Processing || m.Run != nil {
		LivePlans.Put(tx, p.ID, p.Terminal)
	} else {
		LivePlans.Delete(tx, p.ID)
	}
	if changes.Settings != nil {
		Settings.Put(tx, p.ID, *changes.Settings)
	}
	for index, step := range changes.Steps {
		Steps.Put(tx, ID(p.ID, cluster.Number(index)), *step)
	}
	for index := p.TotalSteps; index < before.TotalSteps; index++ {
		Steps.Delete(tx, ID(p.ID, cluster.Number(index)))
	}

	if changes.Finished != nil {
		Runs.Delete(tx, ID(p.Terminal, p.ID))
		Commands.Delete(tx, p.ID)
	}
	putRuns(tx, p.ID, changes.Finished, m.Run, changes.Command)
	if p.UsesContainers() {
		useContainer(tx, m.Run, p.Sandbox, p.Session)
	} else {
		releaseContainers(tx, p.ID)
	}
	putCheckpoints(tx, changes.Checkpoint, changes.Dropped, m.Mirror)
	if changes.Bookmark != nil {
		Bookmarks.Put(tx, ID(p.ID, changes.Checkpoint.ID), *changes.Bookmark)
	}
	if dropped := changes.Dropped; dropped != nil {
		Bookmarks.Delete(tx, ID(p.ID, dropped.ID))
	}
	for _, retired := range changes.Retired {
		Retired.Put(tx, ID(p.ID, retired.Step.CheckpointID), retired)
	}
	if agent := changes.LiftAuthHold; agent != "" {
		liftAuthHold(tx, p.Terminal, agent)
	}
}

// Change loads a plan, applies a transition, and saves it.
func (s Store) Change(tx *cluster.Tx, id string, transition func(*plan.Machine)) {
	m := s.Load(tx, id)
	transition(m)
	Save(tx, m)
}

// ChangeLive commits a transition of every live plan, all at once.
func (s Store) ChangeLive(transition func(*plan.Machine)) error {
	return s.Update(func(tx *cluster.Tx) error {
		for id := range LivePlans.Scan(tx, "") {
			s.Change(tx, id, transition)
		}
		return nil
	})
}
