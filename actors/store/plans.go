package store

import (
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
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

// LoadPlan is Load for a plan.
func (s Store) LoadPlan(tx *cluster.Tx, id string) *plan.Machine {
	p, _ := Plans.Get(tx, id)
	m := plan.NewMachine(p, currentRun(tx, p.Terminal, id), storedPlan{stored{s, tx, id}}, time.Now().UTC())
	m.Generation = s.Epoch.Generation
	return m
}

func erasePlan(tx *cluster.Tx, p plan.Plan) {
	Plans.Delete(tx, p.ID)
	Settings.Delete(tx, p.ID)
	LivePlans.Delete(tx, p.ID)
	Runs.Delete(tx, ID(p.Terminal, p.ID))
	Steps.DeleteAll(tx, Under(p.ID))
	Retired.DeleteAll(tx, Under(p.ID))
	Bookmarks.DeleteAll(tx, Under(p.ID))
}

// putPlan writes the records that only a plan has.
func putPlan(tx *cluster.Tx, m *plan.Machine) {
	p, changes := m.Plan, m.Changes
	if changes.Erased {
		erasePlan(tx, p)
		return
	}
	before, _ := Plans.Get(tx, p.ID)
	Plans.Put(tx, p.ID, p)
	if changes.Wiped {
		dropContainers(tx, p.ID)
		Checkpoints.DeleteAll(tx, Under(p.ID))
		Retired.DeleteAll(tx, Under(p.ID))
		Bookmarks.DeleteAll(tx, Under(p.ID))
	} else if changes.Moved {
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
	if p.UsesContainers() {
		useContainer(tx, m.Run, p.Sandbox, p.Session)
	} else {
		releaseContainers(tx, p.ID)
	}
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

// ChangePlan is Change for a plan.
func (s Store) ChangePlan(tx *cluster.Tx, id string, transition func(*plan.Machine)) error {
	return s.Change(tx, id, func(o work.Owner) { transition(o.(*plan.Machine)) })
}

// ChangeLivePlans commits a transition of every live plan, all at once.
func (s Store) ChangeLivePlans(transition func(*plan.Machine)) error {
	return s.Update(func(tx *cluster.Tx) error {
		for id := range LivePlans.Scan(tx, "") {
			_ = s.ChangePlan(tx, id, transition) // One that panics is parked, and holds up no other.
		}
		return nil
	})
}
