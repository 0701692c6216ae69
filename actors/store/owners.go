package store

import (
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/travel"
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

// RunOf returns any of an owner's runs. current is the one that it has now, if any.
func RunOf(tx *cluster.Tx, owner string, number int, current *run.Run) (run.Run, bool) {
	if current != nil && current.Number == number {
		return *current, true
	}
	return FinishedRuns.Get(tx, ID(owner, cluster.Number(number)))
}

// putRuns stores those of its arguments that are given. The command is the current run's, if that is new.
func putRuns(tx *cluster.Tx, owner string, finished, current *run.Run, command *run.Command) {
	if finished != nil {
		FinishedRuns.Put(tx, ID(owner, cluster.Number(finished.Number)), *finished)
	}
	if current != nil {
		PutRun(tx, *current, nil)
	}
	if command != nil {
		Commands.Put(tx, owner, *command)
	}
}

// putLasting stores what outlasts even an owner's deletion, and so comes after that.
func putLasting(tx *cluster.Tx, owner string, receipt checkpoint.Receipt, leftovers []travel.Leftover, events []event.Event) {
	if receipt.Request != "" {
		Errands.Put(tx, ID(owner, receipt.Request), receipt)
	}
	putLeftovers(tx, leftovers)
	record(tx, events)
}

func putCheckpoints(tx *cluster.Tx, taken, dropped *checkpoint.Record, mirrorOf func(checkpoint.Record) travel.Copy) {
	if taken != nil {
		mirrorLater(tx, *taken, mirrorOf(*taken))
		Checkpoints.Put(tx, ID(taken.Owner, cluster.Number(taken.Number)), *taken)
	}
	if dropped != nil {
		Checkpoints.Delete(tx, ID(dropped.Owner, cluster.Number(dropped.Number)))
	}
}

func liftAuthHold(tx *cluster.Tx, terminal, agent string) {
	if hold, held := Holds.Get(tx, ID(terminal, agent)); held && hold.NeedsPerson() {
		Holds.Delete(tx, ID(terminal, agent))
	}
}

// eraseOwner removes the records that plans and items have alike.
func eraseOwner(tx *cluster.Tx, id string) {
	Commands.Delete(tx, id)
	Kept.Delete(tx, id)
	dropContainers(tx, id)
	for e := range EventsAfter(tx, id, 0) {
		Timeline.Delete(tx, cluster.Number(e.Seq))
	}
	for _, deleteAll := range []func(*cluster.Tx, string){Errands.DeleteAll, FinishedRuns.DeleteAll, Checkpoints.DeleteAll, Events.DeleteAll} {
		deleteAll(tx, Under(id))
	}
}
