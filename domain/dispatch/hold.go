package dispatch

import (
	"fmt"
	"time"

	"agentsctl/domain/run"
)

// Hold pauses one agent on one terminal, where starting it would only fail again.
type Hold struct {
	Terminal string    `json:"terminal"`
	Agent    string    `json:"agent"`
	Class    run.Class `json:"class"`
	// Until is zero for a hold that only a person lifts.
	Until time.Time `json:"until,omitzero"`
}

// shortestHold keeps a reset time that is rounded down, or read from a slow
// clock, from causing a tight loop of refused runs.
const shortestHold = time.Minute

// HoldAfter returns the hold that an ended run calls for, if any. fallback is how
// long to wait for a usage limit whose reset time is not known.
func HoldAfter(r run.Run, fallback time.Duration) (Hold, bool) {
	hold := Hold{Terminal: r.Terminal, Agent: r.Agent, Class: r.Result.Class}
	switch {
	case hold.Class == run.Auth:
	case hold.Class != run.UsageLimit:
		return Hold{}, false
	case r.Result.ResetAt.IsZero():
		hold.Until = r.EndedAt.Add(fallback)
	case r.Result.ResetAt.After(r.EndedAt):
		hold.Until = r.Result.ResetAt
	default:
		hold.Until = r.EndedAt.Add(min(shortestHold, fallback))
	}
	return hold, true
}

// NeedsPerson reports whether waiting will not lift the hold.
func (h Hold) NeedsPerson() bool { return h.Until.IsZero() }

// InForce reports whether the hold still applies.
func (h Hold) InForce(now time.Time) bool { return h.NeedsPerson() || h.Until.After(now) }

// sameLimitWithin is how soon after a hold a further one counts as the same usage limit, which had not reset after all.
const sameLimitWithin = 10 * time.Minute

// Continues reports whether a hold only prolongs the one before it, which may be zero. People are not told of it again.
func (h Hold) Continues(before Hold, now time.Time) bool {
	return h.Class == before.Class && before.InForce(now.Add(-sameLimitWithin))
}

func (h Hold) String() string {
	if h.NeedsPerson() {
		return fmt.Sprintf("%s is paused on %s (auth): fix its login there, then `agentsctl terminal check %[2]s`",
			h.Agent, h.Terminal)
	}
	return fmt.Sprintf("%s is paused on %s (usage_limit) until %s", h.Agent, h.Terminal, h.Until.UTC().Format(time.RFC3339))
}
