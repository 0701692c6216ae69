// Package store lays the domain's records out in the replicated store, and commits
// the domain's transitions.
package store

import (
	"strings"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/retention"
	"agentsctl/domain/run"
)

// The tables. The comment on each gives the parts of its ids.
var (
	Plans     = cluster.Table[plan.Plan]{Name: "plan"}            // plan
	Settings  = cluster.Table[plan.Settings]{Name: "settings"}    // plan
	Steps     = cluster.Table[plan.Step]{Name: "step"}            // plan, index
	Retired   = cluster.Table[plan.Retired]{Name: "retired-step"} // plan, checkpoint id
	Bookmarks = cluster.Table[plan.Bookmark]{Name: "bookmark"}    // plan, checkpoint id
	// Errands holds what became of each request, so that none is carried out twice.
	Errands = cluster.Table[checkpoint.Receipt]{Name: "errand"} // owner, request
	// LivePlans spares a new leader from reading every plan. It holds the terminal of
	// each plan that is processing or has a run.
	LivePlans = cluster.Table[string]{Name: "live-plan"} // plan

	Issues = cluster.Table[issue.Issue]{Name: "issue"} // key
	Pinned = cluster.Table[issue.Text]{Name: "pinned"} // key
	Days   = cluster.Table[issue.Day]{Name: "day"}     // project, date
	// LiveIssues spares the dispatcher and a new leader from reading every item.
	LiveIssues = cluster.Table[issue.Digest]{Name: "live-issue"} // key

	Resources = cluster.Table[container.Resource]{Name: "resource"} // name
	// Uses holds the name of each resource that an owner is among the users of.
	Uses = cluster.Table[string]{Name: "use"} // owner, resource

	// Runs holds the run that each owner has now. Its id makes a second one impossible.
	Runs         = cluster.Table[run.Run]{Name: "run"}          // terminal, owner
	Commands     = cluster.Table[run.Command]{Name: "command"}  // owner
	FinishedRuns = cluster.Table[run.Run]{Name: "finished-run"} // owner, number

	Checkpoints = cluster.Table[checkpoint.Record]{Name: "checkpoint"} // owner, number
	Events      = cluster.Table[event.Event]{Name: "event"}            // owner, sequence number
	Timeline    = cluster.Table[string]{Name: "timeline"}              // sequence number; it holds that event's owner
	Holds       = cluster.Table[dispatch.Hold]{Name: "hold"}           // terminal, agent
	Drains      = cluster.Table[dispatch.Drain]{Name: "drain"}         // terminal
	Kept        = cluster.Table[retention.Finished]{Name: "kept"}      // owner; it holds why that outlasts the retention period
	HostKeys    = cluster.Table[HostKey]{Name: "host-key"}             // terminal
	Scans       = cluster.Table[uint64]{Name: "scan"}                  // terminal; it holds the generation that has taken in its runs
	Requests    = cluster.Table[Request]{Name: "request"}              // the id that its client gave it
	Configs     = cluster.Table[config.Config]{Name: "config"}         // Current
)

// Current is the id of the config in force.
const Current = "current"

// Request says that a client's request was applied, so that a copy of it is not.
type Request struct {
	At time.Time `json:"at"`
	// After is the number of the last event before it.
	After uint64 `json:"after"`
}

// requestMemory is far longer than any client goes on repeating a request.
const requestMemory = time.Hour

// ForgetOldRequests keeps that table small.
func (s Store) ForgetOldRequests() error {
	return s.Update(func(tx *cluster.Tx) error {
		for id, request := range Requests.Scan(tx, "") {
			if time.Since(request.At) > requestMemory {
				Requests.Delete(tx, id)
			}
		}
		return nil
	})
}

// HostKey is a key that a person pinned for the terminal at one address.
type HostKey struct {
	Address string `json:"address"`
	Key     string `json:"key"`
}

// ID joins the parts of an id.
func ID(first, second string) string { return Under(first) + second }

// Under is the prefix of the ids whose first part is given.
func Under(first string) string { return first + "/" }

// Split undoes ID.
func Split(id string) (first, second string) {
	first, second, _ = strings.Cut(id, "/")
	return first, second
}

// Store is a leader's access to the records.
type Store struct {
	*cluster.Leader
	host   config.Host
	config *cluster.Memo[config.Config]
}

// New returns the store of a controller that runs on host.
func New(leader *cluster.Leader, host config.Host) Store {
	return Store{leader, host, &cluster.Memo[config.Config]{}}
}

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
func (s Store) Slots(tx *cluster.Tx, terminal, closed string) dispatch.Terminal {
	runs := Runs.All(tx, Under(terminal))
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
