package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"pgregory.net/rapid"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// loopModel follows a plan through loops, follow-ups, rollbacks and restores.
type loopModel struct {
	*harness
	// tries has the files and the position at each try.
	tries map[string]string
	// owed has the follow-ups that no agent's run has been given yet.
	owed []string
	said int
	// runs counts the launches since a person last acted.
	runs int

	saved *harness
	since []launch
}

// position describes all that decides what the plan does from here.
func (l *loopModel) position() string {
	round := l.plan.Round
	round.Unchanged = 0 // A person's request renews it.
	step := l.steps[l.plan.NextStep()]
	return fmt.Sprintf("[%s] %s %+v %+v %d", l.sandbox, l.completed(), round, step.FollowUps, step.Done)
}

// bound is the most runs that the manual allows between two acts of a person, if no run is cut off.
func (l *loopModel) bound() int {
	rounds, runs := 1, 0
	for _, step := range l.steps {
		tries := 1 + step.Spec.Retries
		if step.Spec.RetryFrom != "" {
			rounds, tries = rounds+step.Spec.Retries, 1
		}
		runs += 1 + 2*tries // Its `if`, and each try's run and check.
	}
	return rounds * runs
}

func (l *loopModel) step(t *rapid.T) {
	queued, taken := l.run != nil && l.run.Phase == run.Queued, l.plan.Checkpoints
	l.move(t, rapid.SampledFrom([]run.Class{"", "", "", objects, objects, asks, run.Crash}).Draw(t, "class"))
	if queued {
		l.launched(t)
	}
	if last := l.checkpoints[len(l.checkpoints)-1]; l.plan.Checkpoints > taken && last.Kind == checkpoint.Try && l.plan.NextStep() == last.Step {
		l.tries[last.ID] = l.position()
	}
}

func (l *loopModel) launched(t *rapid.T) {
	if l.runs++; l.runs > l.bound() {
		t.Fatalf("%d runs with no person's act, and the bound is %d", l.runs, l.bound())
	}
	l.owed = slices.DeleteFunc(l.owed, func(text string) bool { return strings.Contains(l.command.Input, text) })
	kept := launch{run: *l.run}
	if err := json.Unmarshal(l.machine().Bookkeeping(), &kept.then); err != nil {
		t.Fatal(err)
	}
	l.since = append(l.since, kept)
}

func (l *loopModel) ask(transition func(*plan.Machine) error) bool {
	accepted := l.try(transition) == nil
	if accepted {
		l.runs = 0
	}
	return accepted
}

func (l *loopModel) followUp(*rapid.T) {
	l.said++
	text := fmt.Sprintf("<follow-up %d>", l.said)
	if l.ask(func(m *plan.Machine) error { return m.Say(plan.Reply{Text: text}) }) {
		l.owed = append(l.owed, text)
	}
}

func (l *loopModel) rollBack(t *rapid.T) {
	to := rapid.SampledFrom(l.checkpoints).Draw(t, "checkpoint")
	if !l.ask(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Checkpoint: to.ID}) }) {
		return
	}
	if l.run != nil && l.run.HoldsSlot() {
		l.exit(stopped)
	}
	l.settle()
	l.owed = nil
	if want, isTry := l.tries[to.ID]; isTry && l.position() != want {
		t.Fatalf("after the rollback to %s:\n got %s\nwant %s", to.ID, l.position(), want)
	}
}

// restore goes on from the backup, just after a launch.
func (l *loopModel) restore(t *rapid.T) {
	if l.saved == nil || len(l.since) == 0 || l.run == nil || l.run.Phase != run.Running || l.run.Unwanted || len(l.plan.Unsent) > 0 {
		return
	}
	was, restored := l.harness, l.saved
	for _, launched := range l.since {
		restored.catchUp(launched)
	}
	restored.run, restored.command, restored.sandbox = was.run, was.command, was.sandbox
	for i := range was.plan.NextStep() + 1 {
		got, want := restored.steps[i], was.steps[i]
		if got.Message != want.Message || got.Skipped != want.Skipped || fmt.Sprint(got.FollowUps, got.Done) != fmt.Sprint(want.FollowUps, want.Done) {
			t.Fatalf("after the restore, step %d is\n%+v, want\n%+v", i, got, want)
		}
	}
	l.harness, l.saved = restored, nil
	l.tries = map[string]string{} // The checkpoints since the backup are not on record.
}

func (l *loopModel) check(t *rapid.T) {
	var texts []string
	lastWork := 0
	for i := range l.plan.TotalSteps {
		step := l.steps[i]
		for _, said := range step.FollowUps {
			texts = append(texts, said.Text)
		}
		judges := step.Spec.Kind() == plan.ReviewStep || step.Spec.Kind() == plan.ApproveStep
		if step.State == plan.Complete && judges && step.AfterRun < lastWork {
			t.Fatalf("step %d passed before the work of run %d", i, lastWork)
		}
		if step.State == plan.Complete && step.Spec.Kind() == plan.PromptStep {
			lastWork = step.AfterRun
		}
	}
	if slices.Sort(texts); len(slices.Compact(slices.Clone(texts))) != len(texts) {
		t.Fatalf("a follow-up was taken twice: %q", texts)
	}
	if l.plan.State == plan.Complete && (len(l.owed) > 0 || l.plan.LastGood.Began != "") {
		t.Fatalf("it is complete, with %q owed: %s", l.owed, l)
	}
}

// However loops, follow-ups, rollbacks and restores are mixed: a rollback to a try gives exactly its files and its position, each
// follow-up is taken once and reaches an agent, a verdict is newer than the work before it, and the plan stops within its bound.
func TestLoopsAndFollowUpsCanBeRolledBackAndEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := append([]string{"{name: a, agent: codex, prompt: x, verify: v, retries: 1}"}, drawSteps(t, 1)...)
		l := &loopModel{harness: started(t, planOf(steps)), tries: map[string]string{}}
		goOn := func(t *rapid.T) {
			for range rapid.IntRange(1, 12).Draw(t, "moves") {
				l.step(t)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"go on 1": goOn, "go on 2": goOn, "go on 3": goOn, "go on 4": goOn,
			"say":      l.followUp,
			"approve":  func(*rapid.T) { l.ask(approve) },
			"reject":   func(*rapid.T) { l.ask(reject) },
			"resume":   func(*rapid.T) { l.ask(func(m *plan.Machine) error { return m.Resume(nil) }) },
			"rollback": l.rollBack,
			"backup":   func(*rapid.T) { l.saved, l.since = l.backup(), nil },
			"restore":  l.restore,
			"":         l.check,
		})
		for moves := 0; l.plan.Driven(); moves++ {
			if moves > 10*l.bound() {
				t.Fatalf("it does not stop: %s", l)
			}
			l.step(t)
		}
		l.check(t)
	})
}
