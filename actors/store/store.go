// Package store lays the domain's records out in the replicated store, and commits
// the domain's transitions.
package store

import (
	"log/slog"

	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
)

// Store is a leader's access to the records.
type Store struct {
	*cluster.Leader
	host   config.Host
	config *cluster.Memo[config.Config]
	panics *panics
}

// New returns the store of a controller that runs on host.
func New(leader *cluster.Leader, host config.Host, log *slog.Logger) Store {
	return Store{leader, host, &cluster.Memo[config.Config]{}, &panics{log: log, reasons: map[string]string{}}}
}

// View is cluster.Leader.View. It then parks any owner whose rules have panicked.
func (s Store) View(read func(*cluster.Tx) error) error {
	defer s.parkPanicked()
	return s.Leader.View(read)
}

// Update is cluster.Leader.Update, but refuses what a node of the previous release would get wrong.
// It then parks any owner whose rules have panicked.
func (s Store) Update(decide func(*cluster.Tx) error) error {
	defer s.parkPanicked()
	return s.Leader.Update(func(tx *cluster.Tx) error {
		if err := decide(tx); err != nil || !s.Upgrading() {
			return err
		}
		return checkFormat1(tx)
	})
}

// Upgrading reports whether the cluster still has a node that reads only an earlier format.
func (s Store) Upgrading() bool { return s.Format < cluster.LatestFormat }

// Config returns the config in force, which is shared and must not be changed.
func (s Store) Config(tx *cluster.Tx) config.Config {
	return s.config.Get(tx, Configs, Current, func(current config.Config, applied bool) config.Config {
		if !applied {
			current = config.Default()
		}
		return current.OnHost(s.host)
	})
}

// Slots gathers what decides who may start on a terminal. closed is why nobody may.
//
// The transaction does not depend on the terminal's runs, which change all the time. Grants are
// made one at a time for each terminal, so its slots can only have become freer meanwhile.
func (s Store) Slots(tx *cluster.Tx, terminal, closed string) dispatch.Terminal {
	var runs []run.Run
	tx.Peek(func() { runs = Runs.All(tx, Under(terminal)) })
	return dispatch.Terminal{
		Name: terminal, Closed: closed, Unscanned: s.Unscanned(tx, terminal), Concurrency: s.Config(tx).Terminals[terminal].Concurrency,
		Runs: runs, Containers: containersOf(tx, runs), Holds: Holds.All(tx, Under(terminal)), Drain: DrainOf(tx, terminal),
	}
}

// DrainOf is zero for a terminal that is not drained.
func DrainOf(tx *cluster.Tx, terminal string) dispatch.Drain {
	drain, _ := Drains.Get(tx, terminal)
	return drain
}

// PutRun stores an owner's current run, with the events that its change gave.
func PutRun(tx *cluster.Tx, r run.Run, events []event.Event) {
	Runs.Put(tx, ID(r.Terminal, r.Owner), r)
	record(tx, events)
}

// Unscanned reports whether a terminal may have run things that the store has forgotten,
// because it was restored or recovered since it last looked.
func (s Store) Unscanned(tx *cluster.Tx, name string) bool {
	scanned, _ := Scans.Get(tx, name)
	return s.Epoch.Generation > max(scanned, 1)
}
