package mirrors

import (
	"errors"
	"fmt"

	"agentsctl/actors/operations"
	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/terminal"
)

// Cleanups has an actor for each terminal on which owners have left something.
var Cleanups = system.Kind{
	Noun: "the clean-up of",
	New: func(i *system.Incarnation) system.Actor {
		return &queue{Incarnation: i, hasEntries: hasCleanups, takeHead: cleanUpFirst}
	},
	Names: func(_ *system.System, tx *cluster.Tx) []string {
		return queueNames(tx, store.Cleanups, system.FirstPart)
	},
	Needed:  hasCleanups,
	WokenBy: []system.Trigger{{Topic: store.Cleanups.Name, Name: system.FirstPart}},
	Ticks:   true,
}

func hasCleanups(_ *system.System, tx *cluster.Tx, terminal string) bool {
	return hasAny(tx, store.Cleanups, store.Under(terminal))
}

func cleanUpFirst(i *system.Incarnation) error {
	var cleanup work.Cleanup
	var id string
	err := i.Store.View(func(tx *cluster.Tx) error {
		for id, cleanup = range store.Cleanups.Scan(tx, store.Under(i.Name)) {
			break
		}
		return nil
	})
	if err != nil || id == "" {
		return err
	}
	_, err = operations.For(i.System, id, system.ToAsk).Perform(i.Ctx, cleanup.Operation())
	_, notConnected := errors.AsType[*terminal.DialError](err)
	switch {
	case err == nil || fault.From(err).Reason == system.TerminalRemoved:
	case cleanup.Run == nil && !notConnected && fault.Is(err, fault.Failed): // We give up on removing files, but never on stopping a run.
		i.Log.Warn("something was left on a terminal", "terminal", i.Name, "what", cleanup.Name(), "reason", err)
	default:
		return fmt.Errorf("%s: %w", cleanup.Name(), err)
	}
	return i.Store.Update(func(tx *cluster.Tx) error {
		// If the owner was deleted meanwhile, the same clean-up now asks for its logs too.
		if now, _ := store.Cleanups.Get(tx, id); now.Logs == cleanup.Logs {
			store.Cleanups.Delete(tx, id)
		}
		return nil
	})
}
