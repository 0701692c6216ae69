package plan_test

import (
	"fmt"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"pgregory.net/rapid"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

var classes = []run.Class{"", "", "", "", asks, objects, run.Crash, run.Transient, run.Timeout, run.Lost, run.Auth, run.UsageLimit, run.ThreadLost}

// drawSteps returns steps that are named by one letter each.
func drawSteps(t *rapid.T, from int) []string {
	const letters = "abcd"
	kinds := []string{"run: x", "run: y, verify: v", "agent: codex, prompt: x", "agent: codex, prompt: y, verify: v, retries: 1",
		"agent: codex, prompt: z, verify: v, retries: 1, on_failure: undo", "run: z, retries: 1, on_failure: keep",
		"run: x, if: c", "agent: codex, prompt: x, if: c, thread: new", "agent: codex, review: r", "approve: ok"}
	var steps []string
	for i := range rapid.IntRange(min(1, 4-from), 4-from).Draw(t, "steps") {
		step := fmt.Sprintf("name: %c, %s", letters[from+i], rapid.SampledFrom(kinds).Draw(t, "kind"))
		if back := rapid.IntRange(-1, from+i-1).Draw(t, "retry_from"); back >= 0 {
			step += fmt.Sprintf(", retry_from: %c", letters[back])
		}
		steps = append(steps, "{"+step+"}")
	}
	return steps
}

func planOf(steps []string) string { return "steps: [" + strings.Join(steps, ", ") + "]" }

// Whatever people and terminals do, in any order: a completed step stands until a return, or a rollback or a rescue,
// which gives back the steps that led to its checkpoint; a command starts from the last good
// checkpoint; and a resume can still finish the plan.
func TestAnyHistoryLeavesAPlanThatCanFinish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mirror := rapid.SampledFrom([]string{"", "mirror: [build1, build2]\n"}).Draw(t, "mirror")
		h := created(t, mirror+planOf(drawSteps(t, 0)))
		h.must(start)
		refusable := func(transition func(*plan.Machine) error) func(*rapid.T) {
			return func(*rapid.T) { _ = h.try(transition) }
		}
		always := func(transition func(*plan.Machine)) func(*rapid.T) { return func(*rapid.T) { h.do(transition) } }
		world := func(t *rapid.T) { h.move(t, rapid.SampledFrom(classes).Draw(t, "class")) }
		completed, rollbacks := -1, 0
		// history holds, for each checkpoint, the completed steps as they were then.
		history := map[string]string{}
		anyCheckpoint := func(t *rapid.T) string {
			return fmt.Sprint("c", rapid.IntRange(1, h.plan.Checkpoints+1).Draw(t, "checkpoint"))
		}
		check := func(t *rapid.T) {
			if last := len(h.checkpoints) - 1; last >= 0 && history[h.checkpoints[last].ID] == "" {
				taken := h.checkpoints[last]
				history[taken.ID] = h.completed()
				if taken.Kind == checkpoint.PreRollback {
					history[taken.ID] = history["now"]
				}
				if taken.Kind == checkpoint.Try && h.plan.Round.Until > 0 {
					completed = taken.LastCompleted
				}
			}
			if e := h.plan.Request; e.UndoID != "" && h.plan.Checkpoints != rollbacks && e.UndoID == fmt.Sprint("p-c", h.plan.Checkpoints) {
				want := history[e.CheckpointID]
				if len(e.Rewind.Paths) > 0 {
					want = history["now"]
				}
				if h.completed() != want {
					t.Fatalf("after the rollback to %s: %s, want %s", e.CheckpointID, h.completed(), want)
				}
				if to, _ := h.machine().Checkpoint(e.CheckpointID); to.Kind == checkpoint.Try && len(e.Rewind.Paths) == 0 {
					if h.plan.LastGood.CheckpointID != to.ID || h.plan.LastGood.Began == "" || h.plan.NextStep() != to.Step || e.TreeChange.To != to.Tree {
						t.Fatalf("after the rollback to the try %+v: %+v", to, h.plan)
					}
				}
				completed, rollbacks = h.plan.LastCompleted, h.plan.Checkpoints
			}
			if h.plan.LastCompleted < completed {
				t.Fatalf("step %d was complete, and now: %s", completed, h)
			}
			if h.plan.State == plan.Complete && h.plan.LastGood.Began != "" {
				t.Fatalf("it is complete with work that never passed: %s", h)
			}
			if h.plan.Driven() && h.run == nil && h.machine().Due() == nil {
				t.Fatalf("the plan is processing, and nothing is due: %+v", h.plan)
			}
			completed, history["now"] = h.plan.LastCompleted, h.completed()
		}
		t.Repeat(map[string]func(*rapid.T){
			"world 1": world, "world 2": world, "world 3": world, "world 4": world, "world 5": world, "world 6": world,
			"effect fails": func(*rapid.T) { h.act("disk full") },
			"world 7":      world, "world 8": world, "world 9": world,
			"pause":  refusable((*plan.Machine).Pause),
			"ctrl-c": always((*plan.Machine).Halt),
			"crash":  always((*plan.Machine).Orphan),
			"server": always((*plan.Machine).TakeOver),
			"abandon": func(t *rapid.T) {
				if how := h.abandon().Rescue; how != nil {
					if want := history[how.CheckpointID]; h.completed() != want || h.plan.Terminal != how.Terminal {
						t.Fatalf("after %+v: %s on %s, want %s", how, h.completed(), h.plan.Terminal, want)
					}
					completed = h.plan.LastCompleted
				}
			},
			"mirror": func(*rapid.T) { h.mirror() },
			"move": func(t *rapid.T) {
				_ = h.moveTo(rapid.SampledFrom([]string{"local", "build1", "build2"}).Draw(t, "to"))
			},
			"park":            always(func(m *plan.Machine) { m.Fail("parked") }),
			"resume":          refusable(func(m *plan.Machine) error { return m.Resume(nil) }),
			"say":             refusable(func(m *plan.Machine) error { return m.Say(plan.Reply{Text: "more"}) }),
			"approve":         refusable(approve),
			"reject":          refusable(reject),
			"resume --verify": refusable(func(m *plan.Machine) error { return m.ResumeAtVerify(nil) }),
			"resume --file": func(t *rapid.T) {
				var fixed []string
				for i := range h.plan.NextStep() {
					done, _ := json.Marshal(h.steps[i].Spec)
					fixed = append(fixed, string(done))
				}
				_ = h.resume(h.spec(planOf(append(fixed, drawSteps(t, len(fixed))...))))
			},
			"rollback": func(t *rapid.T) { _ = h.rollback(work.Target{Checkpoint: anyCheckpoint(t)}) },
			"rollback --path": func(t *rapid.T) {
				_ = h.rollback(work.Target{Checkpoint: anyCheckpoint(t), Paths: []checkpoint.Path{"a"}})
			},
			"checkpoint create": func(*rapid.T) { _ = h.takeCheckpoint() },
			"checkpoint delete": func(t *rapid.T) { _ = h.deleteCheckpoint(anyCheckpoint(t)) },
			"apply that fails": func(*rapid.T) {
				if h.apply(plan.ApplyOptions{Partial: true}) == nil {
					h.act("conflict")
				}
			},
			"go on for a while": func(t *rapid.T) {
				for range 6 {
					_ = h.resume(nil)
					check(t)
					_ = h.try(approve)
					h.move(t, "")
					check(t)
				}
			},
			"": check,
		})

		for range 100 {
			h.reply()
			if h.plan.State != plan.Complete && (!h.plan.Driven() || h.plan.Paused) {
				h.goOn()
			}
			h.move(t, "")
		}
		if h.plan.State != plan.Complete || h.run != nil || h.sandbox != h.plan.LastGood.Tree {
			t.Fatalf("the plan is stuck: %s\n%+v", h, h.plan)
		}
	})
}

// These stand among the classes for what an agent can say in a run that succeeds.
const asks, objects run.Class = "asks", "objects"

func resultOf(r run.Run, class run.Class) run.Result {
	switch {
	case class == "":
		return run.Result{Thread: r.Thread, Message: "[approve] by " + r.ID()}
	case class == asks:
		return run.Result{Thread: r.Thread, Message: "[question] Which?"}
	case class == objects:
		return run.Result{Thread: r.Thread, Message: "[changes] More."}
	case r.Decides && class == run.Crash:
		return exited(1)
	}
	return run.Result{Class: class, Thread: r.Thread}
}

func approve(m *plan.Machine) error { return m.Approve(plan.Reply{}) }
func reject(m *plan.Machine) error  { return m.Reject(plan.Reply{Text: "no"}) }

// reply gives a plan whatever it waits for.
func (h *harness) reply() {
	switch h.plan.Needs() {
	case plan.NeedsAnswer:
		h.say("that one")
	case plan.NeedsApproval:
		h.must(approve)
	}
}

// move lets the terminal do the next thing that it can.
func (h *harness) move(t *rapid.T, class run.Class) {
	switch r := h.run; {
	case r != nil && r.Phase == run.Running && r.Unwanted && class != "":
		h.exit(stopped)
	case r != nil && r.Phase == run.Running:
		h.exit(resultOf(*r, class))
	case r != nil && r.Phase == run.Queued && !r.Suspended:
		if !h.plan.Driven() || h.plan.Halting || h.plan.Request.Doing() != "" || r.Terminal != h.plan.Terminal {
			t.Fatalf("a run may start in a plan that is %s", h)
		}
		if h.plan.Activity == work.Working && (r.Agent == "" || r.Review != "") && h.sandbox != h.plan.LastGood.Tree {
			t.Fatalf("a command starts on leftovers: %s", h)
		}
		h.launch()
	default:
		h.act("")
	}
}

// completed describes the completed steps by their decisions and checkpoints.
func (h *harness) completed() string {
	list := "steps:"
	for i := range h.plan.TotalSteps {
		if step := h.steps[i]; step.State == plan.Complete {
			list += fmt.Sprintf(" %d=%s@%s", i, step.DecisionID, step.CheckpointID)
		}
	}
	return fmt.Sprintf("%s up to %d", list, h.plan.LastCompleted)
}
