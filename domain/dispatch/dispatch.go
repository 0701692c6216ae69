// Package dispatch decides which issues may go on to queue a run, and which queued runs get a terminal's free slots. For every
// other issue and run, it says what that one is waiting for.
package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"agentsctl/domain/container"
	"agentsctl/domain/run"
)

// Terminal is all that decides whether a run may start on one terminal.
type Terminal struct {
	Name        string
	Concurrency int
	// Closed is why the terminal takes no new work now; empty if it does.
	Closed string
	// Connecting says that the terminal is Closed only because its connection has yet to be tried.
	Connecting bool
	// Unscanned says that the store was restored, and the terminal has yet to report what it ran after the backup.
	Unscanned bool
	// Runs are the stored runs, in every phase. They alone say which slots are taken.
	Runs  []run.Run
	Holds []Hold
	Drain Drain
	// Containers has the resources that queued runs name.
	Containers map[string]container.Resource
}

// Decision is the result of Terminal.Decide.
type Decision struct {
	// Grant lists the runs to mark, oldest first.
	Grant []run.Run
	// Waiting gives the reason for each other queued run, by owner.
	Waiting map[string]string
	// Again is the next time at which the decision may change with no other event; zero for never.
	Again time.Time
}

// Decide serves runs in the order that they were queued. One that must wait does
// not hold up those behind it.
func (t Terminal) Decide(now time.Time) Decision {
	free := t.Concurrency
	var queue []run.Run
	for _, r := range t.Runs {
		if r.HoldsSlot() {
			free--
		} else if r.Phase == run.Queued && !r.Suspended {
			queue = append(queue, r)
		}
	}
	slices.SortFunc(queue, func(a, b run.Run) int {
		return cmp.Or(a.QueuedAt.Compare(b.QueuedAt), cmp.Compare(a.Owner, b.Owner))
	})

	decision := Decision{Waiting: map[string]string{}}
	for _, r := range queue {
		reason, until := t.obstacle(r, free, now)
		if reason == "" {
			in := t.Containers[r.Container.Resource]
			r.Container.ID, r.Container.Image = in.ID, in.Image
			r.Container.Ignored = in.Ignored
			decision.Grant = append(decision.Grant, r)
			free--
			continue
		}
		decision.Waiting[r.Owner] = reason
		decision.Again = Sooner(decision.Again, until)
	}
	return decision
}

func (t Terminal) obstacle(r run.Run, free int, now time.Time) (reason string, until time.Time) {
	if hold, held := t.holdOn(r.Agent, now); held {
		return hold.String(), hold.Until
	}
	switch in := t.Containers[r.Container.Resource]; {
	case r.NotBefore.After(now):
		return "the retry is due at " + r.NotBefore.UTC().Format(time.RFC3339), r.NotBefore
	case t.Concurrency == 0:
		return NoSlots(t.Name), time.Time{}
	case t.Drain.Blocks(r):
		return Drained(t.Name).String(), time.Time{}
	case t.Closed != "":
		return t.Closed, time.Time{}
	case r.Container.Resource != "" && in.State != container.Running:
		return fmt.Sprintf("its container, %s, is %s", r.Container.Resource, cmp.Or(in.State, "missing")), time.Time{}
	case free <= 0:
		return fmt.Sprintf("no free slot on %s (concurrency %d)", t.Name, t.Concurrency), time.Time{}
	}
	return "", time.Time{}
}

func (t Terminal) holdOn(agent string, now time.Time) (Hold, bool) {
	for _, hold := range t.Holds {
		if hold.Agent == agent && hold.InForce(now) {
			return hold, true
		}
	}
	return Hold{}, false
}

// Sooner returns the earlier of two times, where zero is never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// NoSlots is why nothing happens on a terminal whose concurrency is 0.
func NoSlots(terminal string) string {
	return fmt.Sprintf("terminal %s has concurrency 0; raise it with `agentsctl config apply -f FILE`", terminal)
}
