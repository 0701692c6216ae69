package store

import (
	"strings"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/issue"
	"agentsctl/domain/notice"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// The tables. The comment on each gives the parts of its ids.
var (
	Plans     = cluster.Table[plan.Plan]{Name: "plan"}            // plan
	Settings  = cluster.Table[plan.Settings]{Name: "settings"}    // plan
	Steps     = cluster.Table[plan.Step]{Name: "step"}            // plan, index
	Retired   = cluster.Table[plan.Retired]{Name: "retired-step"} // plan, checkpoint id
	Bookmarks = cluster.Table[plan.Bookmark]{Name: "bookmark"}    // plan, checkpoint id
	// LivePlans spares a new leader from reading every plan. It holds the terminal of
	// each plan that is processing or has a run.
	LivePlans = cluster.Table[string]{Name: "live-plan"} // plan

	Issues = cluster.Table[issue.Issue]{Name: "issue"} // key
	Pinned = cluster.Table[issue.Text]{Name: "pinned"} // key
	Days   = cluster.Table[issue.Day]{Name: "day"}     // project, date
	// LiveIssues spares the dispatcher and a new leader from reading every issue.
	LiveIssues = cluster.Table[issue.Digest]{Name: "live-issue"} // key

	Resources = cluster.Table[container.Resource]{Name: "resource"} // name
	// Uses holds the name of each resource that an owner is among the users of.
	Uses = cluster.Table[string]{Name: "use"} // owner, resource

	// Runs holds the run that each owner has now. Its id makes a second one impossible.
	Runs         = cluster.Table[run.Run]{Name: "run"}          // terminal, owner
	Commands     = cluster.Table[run.Command]{Name: "command"}  // owner
	FinishedRuns = cluster.Table[run.Run]{Name: "finished-run"} // owner, number

	Checkpoints = cluster.Table[checkpoint.Record]{Name: "checkpoint"} // owner, number
	// Unmirrored is the queue of the checkpoints that are to be copied.
	Unmirrored = cluster.Table[CheckpointRef]{Name: "unmirrored"} // from, to, time and checkpoint
	Cleanups   = cluster.Table[work.Cleanup]{Name: "leftover"}    // terminal, name
	Events     = cluster.Table[event.Event]{Name: "event"}        // owner, sequence number
	Timeline   = cluster.Table[string]{Name: "timeline"}          // sequence number; it holds that event's owner
	Notices    = cluster.Table[notice.Notice]{Name: "notice"}     // the sequence number of its event
	Cursors    = cluster.Table[notice.Cursor]{Name: "cursor"}     // receiver
	Outages    = cluster.Table[dispatch.Outage]{Name: "outage"}   // terminal
	Holds      = cluster.Table[dispatch.Hold]{Name: "hold"}       // terminal, agent
	Drains     = cluster.Table[dispatch.Drain]{Name: "drain"}     // terminal
	Kept       = cluster.Table[work.Finished]{Name: "kept"}       // owner; it holds why that outlasts the retention period
	HostKeys   = cluster.Table[HostKey]{Name: "host-key"}         // terminal
	Scans      = cluster.Table[uint64]{Name: "scan"}              // terminal; it holds the generation that has taken in its runs
	Receipts   = cluster.Table[Receipt]{Name: "request"}          // the id that a client gave its request
	Configs    = cluster.Table[config.Config]{Name: "config"}     // Current
	// Versions holds the format that all the records have been migrated to.
	Versions = cluster.Table[int]{Name: "version"} // Current
)

// Current is the id of the one record of Configs, and of Versions.
const Current = "current"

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
