// Package dispatcher has the actors that decide who starts next.
package dispatcher

import (
	"agentsctl/actors/store"
	"agentsctl/actors/system"
)

// Slots has an actor for each terminal, which grants slots whenever one may have become usable.
var Slots = system.Kind{
	Noun:   "the dispatcher of",
	New:    func(i *system.Incarnation) system.Actor { return &slots{Incarnation: i} },
	Names:  system.TerminalNames,
	Needed: system.IsTerminal,
	WokenBy: []system.Trigger{
		{Topic: store.Runs.Name, Name: system.FirstPart},
		{Topic: store.Holds.Name, Name: system.FirstPart},
		{Topic: store.Drains.Name, Name: system.SameID},
		{Topic: store.Scans.Name, Name: system.SameID},
		{Topic: system.TerminalStatusChanged, Name: system.SameID},
	},
	Ticks: true,
}

type slots struct {
	*system.Incarnation
	// waitsForTime says that a run on the terminal is waiting until a certain time.
	waitsForTime bool
}

func (a *slots) Reconcile(wake system.Wake) {
	// A tick matters only while an alarm is set. It backs up the alarm, since timers stop while a laptop sleeps.
	if !wake.Reconfigured && len(wake.Changes) == 0 && !a.waitsForTime {
		return
	}
	if again, err := a.Slots.Grant(a.Name); system.Succeeded(err) {
		a.waitsForTime = !again.IsZero()
		a.WakeAt(again)
	}
}
