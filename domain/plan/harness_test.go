package plan_test

import (
	"fmt"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// harness stands in for the store, the clock and the terminal.
type harness struct {
	t        failer
	plan     plan.Plan
	run      *run.Run
	command  run.Command
	steps    map[int]plan.Step
	settings plan.Settings
	config   config.Config
	now      time.Time

	finished    []run.Run
	checkpoints []checkpoint.Record
	lifted      string
	// sandbox lists what runs have written. It doubles as the hash of its tree.
	sandbox string
}

func (h *harness) Step(index int) plan.Step {
	step, found := h.steps[index]
	if !found || index >= h.plan.TotalSteps {
		h.t.Fatalf("step %d was read, and the plan has %d", index, h.plan.TotalSteps)
	}
	return step
}

func (h *harness) Settings() plan.Settings { return h.settings }
func (h *harness) Config() config.Config   { return h.config }

func (h *harness) spec(text string) *plan.Spec {
	h.t.Helper()
	spec, err := parse(text)
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	return &spec
}

func created(t failer, text string) *harness {
	h := &harness{t: t, steps: map[int]plan.Step{}, config: config.Default(), now: time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)}
	h.config.Agents["script"] = config.Agent{Kind: run.Custom, Command: []string{"agent.sh"}}
	h.do(func(m *plan.Machine) { m.Create("p", *h.spec(text)) })
	return h
}

// started returns a plan whose first run is queued.
func started(t failer, text string) *harness {
	h := created(t, text)
	h.must((*plan.Machine).Start)
	h.settle()
	return h
}

func (h *harness) machine() *plan.Machine {
	m := &plan.Machine{Plan: h.plan, Stored: h, Now: h.now}
	if h.run != nil {
		m.Run = new(*h.run)
	}
	return m
}

// try commits a transition unless it fails.
func (h *harness) try(transition func(*plan.Machine) error) error {
	m := h.machine()
	if err := transition(m); err != nil {
		return err
	}
	if old := h.run; old != nil && old.HoldsSlot() && m.Plan.Try.Leftover == nil && (m.Run == nil || m.Run.ID() != old.ID()) {
		h.t.Fatalf("run %s was let go of while it may have a process", old.ID())
	}
	h.plan, h.run = m.Plan, m.Run
	for index, step := range m.Changes.Steps {
		h.steps[index] = *step
	}
	if m.Changes.Settings != nil {
		h.settings = *m.Changes.Settings
	}
	if m.Changes.Command != nil {
		h.command = *m.Changes.Command
	}
	if m.Changes.Finished != nil {
		h.finished = append(h.finished, *m.Changes.Finished)
	}
	if m.Changes.Checkpoint != nil {
		h.checkpoints = append(h.checkpoints, *m.Changes.Checkpoint)
	}
	h.lifted = m.Changes.LiftAuthHold
	return nil
}

func (h *harness) must(transition func(*plan.Machine) error) {
	h.t.Helper()
	if err := h.try(transition); err != nil {
		h.t.Fatalf("%v", err)
	}
}

func (h *harness) do(transition func(*plan.Machine)) {
	h.must(func(m *plan.Machine) error {
		transition(m)
		return nil
	})
}

func (h *harness) resume(fixed *plan.Spec) error {
	return h.try(func(m *plan.Machine) error { return m.Resume(fixed) })
}

func (h *harness) goOn() {
	h.t.Helper()
	h.must(func(m *plan.Machine) error { return m.Resume(nil) })
	h.settle()
}

// act performs the effect that is due, and reports whether there was one.
func (h *harness) act(failure string) bool {
	h.do((*plan.Machine).Collect)
	due := h.machine().Due()
	if due == plan.Idle {
		return false
	}
	if due == plan.Restoring && failure == "" {
		h.sandbox = h.plan.LastGood.Tree
	}
	outcome := plan.Outcome{Intent: h.plan.Intent, Sandbox: "/sandbox", Content: checkpoint.Content{Tree: h.sandbox}, Error: failure}
	h.do(func(m *plan.Machine) { m.Finish(outcome) })
	return true
}

func (h *harness) settle() {
	for range 10 {
		if !h.act("") {
			return
		}
	}
	h.t.Fatalf("the plan does not come to rest: %+v", h.plan)
}

// launch starts the queued run, which writes its step's name to the sandbox.
func (h *harness) launch() {
	h.t.Helper()
	if h.run == nil || h.run.Phase != run.Queued || h.run.Suspended {
		h.t.Fatalf("no run can start: %s", h)
	}
	h.run.Phase, h.run.StartedAt = run.Running, h.now
	if h.plan.Activity == plan.Working {
		h.sandbox += h.steps[h.plan.NextStep()].Spec.Name
	}
}

func (h *harness) exit(result run.Result) { h.run.Phase, h.run.Result = run.Ended, result }

// play runs each next run to the given result.
func (h *harness) play(results ...run.Result) {
	h.t.Helper()
	for _, result := range results {
		h.launch()
		h.exit(result)
		h.settle()
	}
}

// String gives the state and flags, the steps completed, the sandbox, and the checkpoints.
func (h *harness) String() string {
	state := string(h.plan.State)
	if h.plan.Paused {
		state += "+paused"
	}
	if h.plan.Interrupted {
		state += "+interrupted"
	}
	var kinds []string
	for _, record := range h.checkpoints {
		kinds = append(kinds, fmt.Sprintf("%s(%s)", record.Kind, record.Tree))
	}
	return fmt.Sprintf("%s %d/%d [%s] %s", state, h.plan.NextStep(), h.plan.TotalSteps, h.sandbox, strings.Join(kinds, " "))
}

func (h *harness) expect(want string) {
	h.t.Helper()
	if got := strings.TrimSpace(h.String()); got != want {
		h.t.Fatalf("\n got %s\nwant %s", got, want)
	}
}

func (h *harness) expectText(got string, parts ...string) {
	h.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			h.t.Fatalf("%q is not in:\n%s", part, got)
		}
	}
}
