package dispatch_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/run"
)

var now = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)

func queued(owner, agent string, minutesAgo int) run.Run {
	return run.Run{Owner: owner, Agent: agent, Phase: run.Queued, QueuedAt: now.Add(-time.Duration(minutesAgo) * time.Minute)}
}

func TestWhoGetsASlot(t *testing.T) {
	a, b := queued("a", "codex", 1), queued("b", "", 2)
	delayed, suspended := b, b
	delayed.NotBefore, suspended.Suspended = now.Add(time.Minute), true
	limit := func(until time.Time) []dispatch.Hold {
		return []dispatch.Hold{{Agent: "codex", Class: run.UsageLimit, Until: until}}
	}
	for name, tc := range map[string]struct {
		terminal dispatch.Terminal
		granted  string
		waiting  string
		again    time.Time
	}{
		"the oldest goes first":          {terminal: dispatch.Terminal{Concurrency: 1, Runs: []run.Run{a, b}}, granted: "b", waiting: "no free slot"},
		"a marker holds its slot":        {terminal: dispatch.Terminal{Concurrency: 1, Runs: []run.Run{a, {Phase: run.Launching}}}, waiting: "no free slot"},
		"an ended run holds none":        {terminal: dispatch.Terminal{Concurrency: 1, Runs: []run.Run{a, {Phase: run.Ended}}}, granted: "a"},
		"concurrency 0 takes none":       {terminal: dispatch.Terminal{Runs: []run.Run{a}}, waiting: "concurrency 0"},
		"a closed terminal takes none":   {terminal: dispatch.Terminal{Concurrency: 1, Closed: "it is down", Runs: []run.Run{a}}, waiting: "it is down"},
		"a suspended run is passed over": {terminal: dispatch.Terminal{Concurrency: 1, Runs: []run.Run{a, suspended}}, granted: "a"},
		"a retry that is not due holds nobody up": {
			terminal: dispatch.Terminal{Concurrency: 1, Runs: []run.Run{a, delayed}}, granted: "a", waiting: "retry is due", again: delayed.NotBefore,
		},
		"a usage limit pauses that agent alone": {
			terminal: dispatch.Terminal{Concurrency: 2, Runs: []run.Run{a, b}, Holds: limit(now.Add(time.Hour))},
			granted:  "b", waiting: "usage_limit", again: now.Add(time.Hour),
		},
		"a limit that has reset pauses nobody": {terminal: dispatch.Terminal{Concurrency: 1, Runs: []run.Run{a}, Holds: limit(now)}, granted: "a"},
		"a failed login waits for a person": {
			terminal: dispatch.Terminal{Concurrency: 1, Runs: []run.Run{a}, Holds: []dispatch.Hold{{Agent: "codex", Class: run.Auth}}}, waiting: "fix its login",
		},
	} {
		decision, granted := tc.terminal.Decide(now), ""
		for _, r := range decision.Grant {
			granted += r.Owner
		}
		waiting := decision.Waiting["a"] + decision.Waiting["b"]
		if granted != tc.granted || !strings.Contains(waiting, tc.waiting) || (waiting == "") != (tc.waiting == "") || !decision.Again.Equal(tc.again) {
			t.Errorf("%s: granted %q, waiting %q, again at %v", name, granted, waiting, decision.Again)
		}
	}
}

func TestGrantsFillTheFreeSlotsAndNoMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		terminal := dispatch.Terminal{Concurrency: rapid.IntRange(0, 5).Draw(t, "concurrency")}
		count := map[run.Phase]int{}
		for i, phase := range rapid.SliceOf(rapid.SampledFrom([]run.Phase{run.Queued, run.Launching, run.Running, run.Ended})).Draw(t, "runs") {
			terminal.Runs = append(terminal.Runs, run.Run{Owner: fmt.Sprint(i), Phase: phase})
			count[phase]++
		}
		free := max(0, terminal.Concurrency-count[run.Launching]-count[run.Running])
		decision := terminal.Decide(now)
		if len(decision.Grant) != min(free, count[run.Queued]) || len(decision.Grant)+len(decision.Waiting) != count[run.Queued] {
			t.Fatalf("%d free slots and %d queued gave %+v", free, count[run.Queued], decision)
		}
	})
}

func TestHowLongAUsageLimitHolds(t *testing.T) {
	for name, tc := range map[string]struct {
		reset time.Time
		want  time.Duration
	}{
		"until the reset":                {now.Add(3 * time.Hour), 3 * time.Hour},
		"the default if none is named":   {time.Time{}, 30 * time.Minute},
		"a minute if it is already past": {now.Add(-time.Second), time.Minute},
	} {
		hold, held := dispatch.HoldAfter(run.Run{EndedAt: now, Result: run.Result{Class: run.UsageLimit, ResetAt: tc.reset}}, 30*time.Minute)
		if !held || hold.Until.Sub(now) != tc.want {
			t.Errorf("%s: got %+v", name, hold)
		}
	}
	if hold, held := dispatch.HoldAfter(run.Run{Result: run.Result{Class: run.Transient}}, time.Minute); held {
		t.Errorf("a transient failure gave %+v", hold)
	}
}
