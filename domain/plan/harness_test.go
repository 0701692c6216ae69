package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// harness stands in for the store, the clock and the terminal.
type harness struct {
	t         failer
	plan      plan.Plan
	run       *run.Run
	command   run.Command
	steps     map[int]plan.Step
	settings  plan.Settings
	config    config.Config
	resources map[string]container.Resource
	now       time.Time
	upgrading bool
	// restored says that the store is from a backup, and so may lack steps that were retired.
	restored bool

	finished    []run.Run
	checkpoints []checkpoint.Record
	retired     map[string]plan.Retired
	bookmarks   map[string]plan.Bookmark
	events      []event.Event
	leftovers   []work.Cleanup
	lifted      string
	erased      bool
	// source is what has been applied.
	source string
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

func (h *harness) Checkpoint(number int) (checkpoint.Record, bool) {
	for _, record := range h.checkpoints {
		if record.Number == number {
			return record, true
		}
	}
	return checkpoint.Record{}, false
}

func (h *harness) Retired(checkpointID string) plan.Retired {
	retired, found := h.retired[checkpointID]
	if !found && !h.restored {
		h.t.Fatalf("no retired step ended in %q", checkpointID)
	}
	return retired
}

func (h *harness) Bookmark(checkpointID string) plan.Bookmark { return h.bookmarks[checkpointID] }

func (h *harness) Resource(name string) (container.Resource, bool) {
	r, found := h.resources[name]
	return r, found
}

func (h *harness) Settings() plan.Settings { return h.settings }
func (h *harness) Config() config.Config   { return h.config }
func (h *harness) Upgrading() bool         { return h.upgrading }

func (h *harness) spec(text string) *plan.Spec {
	h.t.Helper()
	spec, err := parse(text)
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	return &spec
}

func created(t failer, text string) *harness {
	h := &harness{
		t: t, steps: map[int]plan.Step{},
		retired: map[string]plan.Retired{}, bookmarks: map[string]plan.Bookmark{},
		config: config.Default(), now: time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC),
	}
	h.config.Agents["script"] = config.Agent{Kind: run.Custom, Command: []string{"agent.sh"}}
	h.config.Terminals["build1"], h.config.Terminals["build2"] = config.Terminal{SSH: "build1"}, config.Terminal{SSH: "build2"}
	h.do(func(m *plan.Machine) { m.Create("p", *h.spec(text)) })
	return h
}

func start(m *plan.Machine) error { return m.Start(false) }

// started returns a plan whose first run is queued.
func started(t failer, text string) *harness {
	h := created(t, text)
	h.must(start)
	h.settle()
	return h
}

func (h *harness) machine() *plan.Machine {
	m := plan.NewMachine(h.plan, nil, h, h.now)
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
	h.leftovers = append(h.leftovers, slices.DeleteFunc(slices.Clone(m.Changes.Cleanups), func(c work.Cleanup) bool { return c.Intervention != nil })...)
	stopsRun := slices.ContainsFunc(m.Changes.Cleanups, func(l work.Cleanup) bool { return l.Run != nil })
	if old := h.run; old != nil && old.HoldsSlot() && m.Plan.Try.Abandoned == nil && !stopsRun && (m.Run == nil || m.Run.ID() != old.ID()) {
		h.t.Fatalf("run %s was let go of while it may have a process", old.ID())
	}
	h.plan, h.run = m.Plan, m.Run
	for index, step := range m.Changes.Steps {
		h.steps[index] = *step
	}
	maps.DeleteFunc(h.steps, func(index int, _ plan.Step) bool { return index >= h.plan.TotalSteps })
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
	if m.Changes.Bookmark != nil {
		h.bookmarks[m.Changes.Checkpoint.ID] = *m.Changes.Bookmark
	}
	if dropped := m.Changes.Dropped; dropped != nil {
		h.checkpoints = slices.DeleteFunc(h.checkpoints, func(r checkpoint.Record) bool { return r.ID == dropped.ID })
	}
	for _, retired := range m.Changes.Retired {
		h.retired[retired.Step.CheckpointID] = retired
	}
	h.events = append(h.events, m.Changes.Events...)
	h.lifted, h.erased = m.Changes.LiftAuthHold, m.Changes.Erased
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

func (h *harness) say(text string) {
	h.t.Helper()
	h.must(func(m *plan.Machine) error { return m.Say(plan.Reply{Text: text}) })
}

func (h *harness) rollback(target work.Target) error {
	return h.try(func(m *plan.Machine) error { return m.RollBack("request", target) })
}

func (h *harness) rollBackTo(id string, paths ...checkpoint.Path) {
	h.t.Helper()
	h.must(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Checkpoint: id, Paths: paths}) })
	h.settle()
}

func (h *harness) apply(options plan.ApplyOptions) error {
	return h.try(func(m *plan.Machine) error { return m.Apply("request", options) })
}

func (h *harness) deleteCheckpoint(id string) error {
	return h.try(func(m *plan.Machine) error {
		_, err := m.DeleteCheckpoint(id)
		return err
	})
}

func (h *harness) expectError(err error, parts ...string) {
	h.t.Helper()
	if err == nil {
		h.t.Fatalf("no error, want one with %q", parts)
	}
	h.expectText(err.Error(), parts...)
}

// said returns the message of the last event of a type.
func (h *harness) said(kind event.Type) string {
	for _, e := range slices.Backward(h.events) {
		if e.Type == kind {
			return e.Message
		}
	}
	return ""
}

func (h *harness) abandon() (loss work.Loss) {
	h.do(func(m *plan.Machine) { loss = m.Abandon(m.Plan.Terminal) })
	return loss
}

// rescue returns how the plan would go on without its terminal, and changes nothing.
func (h *harness) rescue() *work.Rescue { return h.machine().Abandon(h.plan.Terminal).Rescue }

func (h *harness) takeCheckpoint() error {
	return h.try(func(m *plan.Machine) error {
		_, began, err := m.BeginCheckpoint()
		m.FinishCheckpoint(began, work.Saved{Content: checkpoint.Content{Tree: h.sandbox}})
		return err
	})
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
	if due == nil {
		return false
	}
	outcome := work.OutcomeOf(due, nil, fault.New(fault.Failed, "%s", failure))
	if failure == "" {
		outcome = work.OutcomeOf(due, h.perform(due), nil)
	}
	h.do(func(m *plan.Machine) { m.Finish(outcome) })
	return true
}

// perform takes each letter of a tree for a path.
func (h *harness) perform(due work.Operation) work.Result {
	if h.run != nil && h.run.HoldsSlot() {
		h.t.Fatalf("%T is due while run %s may have a process", due, h.run.ID())
	}
	saved := work.Saved{Content: checkpoint.Content{Tree: h.sandbox}}
	switch op := due.(type) {
	case work.Reclaim:
		return work.Reclaimed{}
	case work.Prepare, work.Relocate:
		return work.Prepared{Dir: "/sandbox", Saved: saved}
	case work.Recover:
		h.sandbox = op.Tree
		return work.Prepared{Dir: "/sandbox"}
	case work.Save:
		saved.Unchanged = op.Against == h.sandbox
		for _, pattern := range op.Guard.Patterns {
			if strings.Contains(h.sandbox, pattern) || pattern == "*" && h.sandbox != "" {
				saved.Breaches = append(saved.Breaches, checkpoint.Breach{Path: checkpoint.Path(pattern), Rule: pattern})
			}
		}
		return saved
	case work.Restore:
		if h.sandbox != op.From {
			h.t.Fatalf("the sandbox is %q, and would be moved from %q", h.sandbox, op.From)
		}
		h.sandbox = op.To
		return work.Restored{}
	case work.PrepareRollback:
		take := func(onto string) string {
			if len(op.Paths) == 0 {
				return op.Tree
			}
			return strings.ReplaceAll(onto, string(op.Paths[0]), "")
		}
		return work.RollbackPrepared{PreparedRollback: checkpoint.PreparedRollback{Safety: saved.Content, TreeChange: checkpoint.TreeChange{From: h.sandbox, To: take(h.sandbox)}, Good: take(op.Good)}}
	case work.Stage:
		return work.Delivered{Delivered: checkpoint.Delivered{Before: checkpoint.Content{Tree: "before"}, TreeChange: checkpoint.TreeChange{From: "before", To: h.sandbox}, Changes: 1}}
	case work.Apply:
		h.source = op.To
		return work.Applied{}
	case work.Push:
		return work.Delivered{}
	case work.Delete:
		return work.Deleted{}
	}
	return work.Done{}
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
	if h.plan.Activity == work.Working && !h.plan.Proposing() {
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
