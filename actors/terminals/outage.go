package terminals

import (
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
)

// recordOutage commits an event when the terminal has been down for a while, and another when it is back.
func (a *actor) recordOutage(status system.TerminalStatus) {
	now := time.Now()
	if status.Link != system.Down {
		a.downSince = time.Time{}
	} else if a.downSince.IsZero() {
		a.downSince = now
	}
	switch {
	case a.Store.Upgrading(): // A leader of the previous release would not keep the record up to date.
	case status.Link == system.Up && a.outage.Open():
		a.Commit(func(tx *cluster.Tx) { store.EndOutage(tx, a.Name) })
	case status.Link == system.Down && a.outage.ReportDue(a.downSince, now, a.config.Tick.Duration):
		a.Commit(func(tx *cluster.Tx) { a.Store.BeginOutage(tx, a.Name, status.Closed(a.Name)) })
	}
}
