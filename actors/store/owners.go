package store

import (
	"iter"
	"reflect"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// stored reads, within a transaction, what the transitions of any owner ask for.
type stored struct {
	store Store
	tx    *cluster.Tx
	id    string
}

func (s stored) Checkpoint(number int) (checkpoint.Record, bool) {
	return Checkpoints.Get(s.tx, ID(s.id, cluster.Number(number)))
}

func (s stored) Config() config.Config { return s.store.Config(s.tx) }

func (s stored) Upgrading() bool { return s.store.Upgrading() }

// Load returns the machine of a plan or an issue, which need not exist. Use it within Guard.
func (s Store) Load(tx *cluster.Tx, id string) work.Owner {
	if issue.IsKey(id) {
		return s.LoadIssue(tx, id)
	}
	return s.LoadPlan(tx, id)
}

// Read calls look with an owner, if that exists. It fails only if the owner's rules panic.
func (s Store) Read(tx *cluster.Tx, id string, look func(work.Owner)) error {
	return s.Guard(tx, id, func() {
		if o := s.Load(tx, id); o.Exists() {
			look(o)
		}
	})
}

// Change is Read, and saves the owner afterwards. A caller that goes on with other owners can ignore the error.
func (s Store) Change(tx *cluster.Tx, id string, transition func(work.Owner)) error {
	return s.Read(tx, id, func(o work.Owner) {
		transition(o)
		s.Save(tx, o)
	})
}

// Save writes all that an owner's transitions changed. Use it within Guard.
func (s Store) Save(tx *cluster.Tx, o work.Owner) {
	s.write(tx, o)
	if !o.Parked() || o.Core().Changed().Erased {
		s.panics.forget(o.ID())
	}
}

func (s Store) write(tx *cluster.Tx, o work.Owner) {
	id, changes := o.ID(), o.Core().Changed()
	if id == "" {
		return
	}
	if request := o.Core().Request(); request.ID != "" && !reflect.DeepEqual(request, s.Load(tx, id).Core().Request()) {
		s.NoteProgress(tx, id, request)
	}
	switch m := o.(type) {
	case *plan.Machine:
		putPlan(tx, m)
	case *issue.Machine:
		s.putIssue(tx, m)
	}
	if changes.Erased {
		eraseOwner(tx, id)
	} else {
		putRuns(tx, o)
		putCheckpoints(tx, o)
	}
	for _, cleanup := range changes.Cleanups {
		Cleanups.Put(tx, ID(cleanup.Terminal, cleanup.Name()), cleanup)
	}
	s.recordOwn(tx, o)
}

func putRuns(tx *cluster.Tx, o work.Owner) {
	changes := o.Core().Changed()
	if finished := changes.Finished; finished != nil {
		FinishedRuns.Put(tx, ID(o.ID(), cluster.Number(finished.Number)), *finished)
	}
	if current := o.Core().Run; current != nil {
		PutRun(tx, *current, nil)
	}
	if changes.Command != nil {
		Commands.Put(tx, o.ID(), *changes.Command)
	}
}

func putCheckpoints(tx *cluster.Tx, o work.Owner) {
	changes := o.Core().Changed()
	if taken := changes.Checkpoint; taken != nil {
		mirrorLater(tx, *taken, o.Mirror(*taken))
		Checkpoints.Put(tx, ID(taken.Owner, cluster.Number(taken.Number)), *taken)
	}
	if dropped := changes.Dropped; dropped != nil {
		Checkpoints.Delete(tx, ID(dropped.Owner, cluster.Number(dropped.Number)))
	}
}

// eraseOwner removes the records that plans and issues have alike.
func eraseOwner(tx *cluster.Tx, id string) {
	Commands.Delete(tx, id)
	Kept.Delete(tx, id)
	dropContainers(tx, id)
	for e := range EventsAfter(tx, id, 0) {
		Timeline.Delete(tx, cluster.Number(e.Seq))
	}
	FinishedRuns.DeleteAll(tx, Under(id))
	Checkpoints.DeleteAll(tx, Under(id))
	Events.DeleteAll(tx, Under(id))
}

// Owners yields the id of every plan and issue, with the part of its record that all owners have.
func Owners(tx *cluster.Tx) iter.Seq2[string, work.Base] {
	return func(yield func(string, work.Base) bool) {
		for id, p := range Plans.Scan(tx, "") {
			if !yield(id, p.Base) {
				return
			}
		}
		for key, i := range Issues.Scan(tx, "") {
			if i.Known() && !yield(key, i.Base) {
				return
			}
		}
	}
}

// LiveOwners returns the ids of the plans and issues to which anything may happen unasked.
func LiveOwners(tx *cluster.Tx) (ids []string) {
	for id := range LivePlans.Scan(tx, "") {
		ids = append(ids, id)
	}
	for key := range LiveIssues.Scan(tx, "") {
		ids = append(ids, key)
	}
	return ids
}

// RunOf returns any of an owner's runs.
func RunOf(tx *cluster.Tx, o work.Owner, number int) (run.Run, bool) {
	if current := o.Core().Run; current != nil && current.Number == number {
		return *current, true
	}
	return FinishedRuns.Get(tx, ID(o.ID(), cluster.Number(number)))
}

func currentRun(tx *cluster.Tx, terminal, owner string) *run.Run {
	if r, has := Runs.Get(tx, ID(terminal, owner)); has {
		return &r
	}
	return nil
}

func liftAuthHold(tx *cluster.Tx, terminal, agent string) {
	if hold, held := Holds.Get(tx, ID(terminal, agent)); held && hold.NeedsPerson() {
		Holds.Delete(tx, ID(terminal, agent))
	}
}
