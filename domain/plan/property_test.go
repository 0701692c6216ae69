package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

var classes = []run.Class{"", "", "", run.Crash, run.Transient, run.Timeout, run.Lost, run.Auth, run.UsageLimit, run.ThreadLost}

// drawSteps returns steps that are named by one letter each.
func drawSteps(t *rapid.T, from int, letters string) []string {
	kinds := []string{"run: x", "run: y, verify: v", "agent: codex, prompt: x", "agent: codex, prompt: y, verify: v, retries: 1"}
	var steps []string
	for i := range rapid.IntRange(min(1, 4-from), 4-from).Draw(t, "steps") {
		steps = append(steps, fmt.Sprintf("{name: %c, %s}", letters[from+i], rapid.SampledFrom(kinds).Draw(t, "kind")))
	}
	return steps
}

func planOf(steps []string) string { return "steps: [" + strings.Join(steps, ", ") + "]" }

// Whatever people and terminals do, in any order: a completed step stands, a command
// starts from the last good checkpoint, and a resume can still finish the plan.
func TestAnyHistoryLeavesAPlanThatCanFinish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := drawSteps(t, 0, "abcd")
		h := created(t, planOf(steps))
		h.must(start)
		refusable := func(transition func(*plan.Machine) error) func(*rapid.T) {
			return func(*rapid.T) { _ = h.try(transition) }
		}
		always := func(transition func(*plan.Machine)) func(*rapid.T) { return func(*rapid.T) { h.do(transition) } }
		world := func(t *rapid.T) { h.move(t, rapid.SampledFrom(classes).Draw(t, "class")) }
		completed := -1
		t.Repeat(map[string]func(*rapid.T){
			"world 1": world, "world 2": world, "world 3": world, "world 4": world, "world 5": world, "world 6": world,
			"effect fails": func(*rapid.T) { h.act("disk full") },
			"pause":        refusable((*plan.Machine).Pause),
			"ctrl-c":       always((*plan.Machine).Halt),
			"crash":        always((*plan.Machine).Orphan),
			"server":       always((*plan.Machine).TakeOver),
			"abandon":      always((*plan.Machine).Abandon),
			"park":         always(func(m *plan.Machine) { m.Fail("parked") }),
			"resume":       refusable(func(m *plan.Machine) error { return m.Resume(nil) }),
			"resume --file": func(t *rapid.T) {
				done := h.plan.NextStep()
				if fixed := append(steps[:done:done], drawSteps(t, done, "abcd")...); h.resume(h.spec(planOf(fixed))) == nil {
					steps = fixed
				}
			},
			"": func(t *rapid.T) {
				if h.plan.LastCompleted < completed {
					t.Fatalf("step %d was complete, and now: %s", completed, h)
				}
				completed = h.plan.LastCompleted
			},
		})

		for range 100 {
			if !h.plan.Driven() || h.plan.Paused {
				h.goOn()
			}
			h.move(t, "")
		}
		if h.plan.State != plan.Complete || h.run != nil || h.sandbox != h.plan.LastGood.Tree {
			t.Fatalf("the plan is stuck: %s\n%+v", h, h.plan)
		}
	})
}

// move lets the terminal do the next thing that it can.
func (h *harness) move(t *rapid.T, class run.Class) {
	switch r := h.run; {
	case r != nil && r.Phase == run.Running && r.Unwanted && class != "":
		h.exit(stopped)
	case r != nil && r.Phase == run.Running:
		h.exit(run.Result{Class: class, Thread: r.Thread})
	case r != nil && r.Phase == run.Queued && !r.Suspended:
		if !h.plan.Driven() || h.plan.Halting {
			t.Fatalf("a run may start in a plan that is %s", h)
		}
		if h.plan.Activity == plan.Working && r.Agent == "" && h.sandbox != h.plan.LastGood.Tree {
			t.Fatalf("a command starts on leftovers: %s", h)
		}
		h.launch()
	default:
		h.act("")
	}
}
