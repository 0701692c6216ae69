package actors_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

func TestAPlanOfManyQuickStepsCanBeStopped(t *testing.T) {
	const steps = 10_000
	for name, stop := range map[string]func(*rig) func(context.Context, api.Ref) (api.Plan, error){
		"cancel": func(r *rig) func(context.Context, api.Ref) (api.Plan, error) { return r.CancelPlan },
		"pause":  func(r *rig) func(context.Context, api.Ref) (api.Plan, error) { return r.PausePlan },
		"Ctrl-C": func(r *rig) func(context.Context, api.Ref) (api.Plan, error) { return r.HaltPlan },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ref := r.run("checkpoint: false\nsteps:\n" + strings.Repeat("  - run: 'true'\n", steps))
			look := func() api.Plan { return call(r, r.FollowPlan, api.Follow{Ref: ref, NoEvents: true}).Plan }
			r.Until("steps are running", func() bool { return look().LastCompletedStep > 2 })
			asked := look().LastCompletedStep
			equal(t, "steps in the answer", len(call(r, stop(r), ref).Steps), steps)
			r.Until("it has stopped", func() bool { return look().State != plan.Processing })
			if more := look().LastCompletedStep - asked; more > 50 {
				t.Errorf("%d more steps ran", more)
			}
		})
	}
}

func TestATerminalIsNeverRemovedUnderAPlanThatStartsOnIt(t *testing.T) {
	r := newRig(t)
	with := "  far: {ssh: 127.0.0.1, concurrency: 0}\n" // It takes no work, so it is never contacted.
	for range 50 {
		r.configure(with)
		ref := r.create(`{terminal: far, steps: [{run: "true"}]}`)
		var both sync.WaitGroup
		var notStarted, notRemoved error
		both.Go(func() { _, notStarted = r.StartPlan(t.Context(), api.Drive{Ref: ref}) })
		both.Go(func() { _, notRemoved = r.ApplyConfig(t.Context(), r.configFile("")) })
		both.Wait()
		if (notStarted == nil) == (notRemoved == nil) {
			t.Fatalf("just one should be refused; the start: %v; the config: %v", notStarted, notRemoved)
		}
		call(r, r.CancelPlan, ref)
	}
}
