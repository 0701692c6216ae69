package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

const (
	// refresh is how long a follower waits for an event before it looks at the logs.
	refresh = 200 * time.Millisecond
	// batchPause is a follower's pause between requests. It lets the follower fetch the events of quick steps in batches, and
	// keeps it from slowing those steps down.
	batchPause = 50 * time.Millisecond
	// noticeable is how long a plan has to wait before the follower prints the reason.
	noticeable = time.Second
	// maxAutoResumes limits how often a follower resumes a plan whose controller keeps crashing.
	maxAutoResumes = 5
	// floodTailBytes is how much is shown of output that comes too fast to read.
	floodTailBytes = 4 << 10
)

var eventStyles = map[event.Type]style{
	event.PlanStarted: bold, event.PlanResumed: bold, event.RunStarted: bold, event.PlanMoved: bold, event.PlanPrepared: dim,
	event.StepCompleted: green, event.PlanCompleted: green, event.PlanApplied: green, event.StepFailed: red,
	event.StepSentBack: yellow, event.StepCutOff: yellow, event.RunFenced: yellow, event.Warning: yellow, event.PlanOrphaned: yellow,
}

// follower shows a plan's events, and the output of each run between them.
type follower struct {
	*app
	screen *screen
	plan   api.Ref
	after  uint64

	tail *readable.Tail
	// title and since describe what the plan is doing.
	title string
	since time.Time
	// orphaned says that the plan's controller crashed.
	orphaned bool
	// leftWaiting says that the person was asked the plan's question, and gave no reply.
	leftWaiting bool

	waiting, told string
	waitingSince  time.Time
}

// followToEnd follows a plan that this command started or resumed, until the plan stops.
func (a *app) followToEnd(ctx context.Context, driven api.Driven) error {
	f := &follower{app: a, screen: a.progressScreen(), plan: api.Ref{ID: driven.Plan.ID}, after: driven.After, since: time.Now()}
	// Ctrl-C also ends a `| tee`. If the resulting SIGPIPE killed this process, the step would be left running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := f.follow(ctx)
	halted := ctx.Err() != nil && !f.leftWaiting
	if f.leftWaiting {
		ctx = context.WithoutCancel(ctx)
	}
	if halted {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt)
		defer stop()
		f.screen.print(yellow, "stopping the step; Ctrl-C again leaves that to the controller")
		if _, err = call(ctx, a, api.HaltPlan, f.plan); err == nil {
			err = f.follow(ctx)
		}
	}
	if ctx.Err() != nil {
		return interrupted{errors.New("interrupted\n" + plan.ToGoOn(f.plan.ID))}
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, plan.ToGoOn(f.plan.ID))
	}
	if a.applies && !halted {
		if err := f.applyHere(ctx); err != nil {
			return err
		}
	}
	if err = a.conclude(ctx, f.plan, nil); err != nil && halted {
		return interrupted{err}
	}
	return err
}

// applyHere is `run --apply` for a source that was uploaded, which no controller can reach.
func (f *follower) applyHere(ctx context.Context) error {
	p, err := call(ctx, f.app, api.ShowPlan, f.plan)
	if err != nil || !p.Uploaded || p.State != plan.Complete || p.Phase != plan.Execute {
		return err
	}
	f.yes = true // --apply counts as the confirmation.
	if err := f.apply(ctx, api.Apply{Intent: newIntent(p.ID)}, ""); err != nil {
		return fmt.Errorf("%w\n%s", err, plan.ToApply(p.ID))
	}
	return f.follow(ctx)
}

func (f *follower) follow(ctx context.Context) error {
	defer f.screen.show("", time.Time{})
	for autoResumes := 0; ; {
		progress, err := call(ctx, f.app, api.FollowPlan, api.Follow{Ref: f.plan, After: f.after, Wait: refresh})
		if err != nil {
			return err
		}
		for _, e := range progress.Events {
			f.showEvent(ctx, e)
			f.after = e.Seq
		}
		switch p := progress.Plan; {
		case progress.More:
		case p.Moving():
			f.showActivity(ctx, p, progress.Launching)
			err = sleep(ctx, batchPause)
		case f.orphaned && p.State == plan.Processing && !p.Paused && autoResumes < maxAutoResumes:
			// The user who started the plan is still following it, so resume it for them.
			autoResumes, f.orphaned = autoResumes+1, false
			_, err = call(ctx, f.app, api.ResumePlan, api.Drive{Ref: f.plan, Env: f.environment()})
		case p.Needs != "" && f.attended() && !f.leftWaiting:
			err = f.putQuestion(ctx)
			if f.leftWaiting {
				return err
			}
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// putQuestion asks the person what the plan is waiting for. If somebody else has replied meanwhile, it follows what came of that.
func (f *follower) putQuestion(ctx context.Context) error {
	f.screen.show("", time.Time{})
	p, err := call(ctx, f.app, api.ShowPlan, f.plan)
	if err != nil || p.Needs == "" {
		return err
	}
	replied, err := f.askPerson(ctx, p)
	if err != nil && fault.From(err).Reason == plan.Answered {
		f.screen.print(yellow, "somebody else has replied meanwhile, so your reply was not used")
		return nil
	}
	f.leftWaiting = !replied
	return err
}

func (f *follower) showEvent(ctx context.Context, e event.Event) {
	f.title, f.since = "", e.At
	switch e.Type {
	case event.RunEnded:
		if !e.Silent {
			f.showOutput(ctx, e.Run)
		}
		return
	case event.PlanWaiting, event.PlanErrored, event.PlanInterrupted, event.PlanPausing, event.ApplyBegun, event.PlanPaused, event.PlanCancelled, event.PlanConstrained, event.ApplyFailed, event.MoveFailed:
		return // The command's final message reports these.
	case event.RunStarted:
		f.title = e.Message
	case event.PlanOrphaned:
		f.orphaned = true
	default:
	}
	f.screen.print(eventStyles[e.Type], e.Message)
}

func (f *follower) showOutput(ctx context.Context, id string) {
	if f.tail == nil || f.tail.Run != id {
		f.tail = &readable.Tail{Run: id, Keeps: floodTailBytes, Emit: func(_ readable.Stream, text string) { f.screen.print(plain, indent(text)) }}
	}
	_, _ = f.tail.CatchUp(f.logReader(ctx)) // If the terminal is down, the plan's Waiting reports that.
}

func (f *follower) showActivity(ctx context.Context, p api.Plan, launching bool) {
	if p.Waiting != f.waiting {
		f.waiting, f.waitingSince = p.Waiting, time.Now()
	}
	if f.waiting != f.told && time.Since(f.waitingSince) >= noticeable {
		f.told = f.waiting
		if f.told != "" {
			f.screen.print(yellow, "waiting: "+f.told)
		}
	}
	switch {
	case f.told != "":
		f.screen.show("waiting", f.waitingSince)
	case p.Run != "" && p.Phase == plan.Strategize:
		f.screen.show("proposing steps", f.since)
	case p.Run != "":
		f.screen.show(cmp.Or(f.title, fmt.Sprintf("step %d/%d", p.LastCompletedStep+2, p.TotalSteps)), f.since)
	case p.Doing != "":
		f.screen.show(p.Doing, f.since)
	case p.Sandbox == "":
		f.screen.show("making the sandbox", f.since)
	default:
		f.screen.show("between runs", f.since)
	}
	if p.Run != "" && p.Waiting == "" && !launching { // Its log may be readable by now, but its title is yet to be shown.
		f.showOutput(ctx, p.Run)
	}
}

// await waits, in silence, until a plan has stopped.
func (a *app) await(ctx context.Context, ref api.Ref) error {
	const longPoll = 2 * time.Second
	for {
		wait := longPoll
		progress, err := withRetries(ctx, a, func(ctx context.Context, client *api.Client) (api.Progress, error) {
			request := api.Follow{Ref: ref, NoEvents: true, Wait: wait}
			wait = 0 // A retry is answered at once. Leaders that each last less than a long poll would otherwise count as one outage.
			return api.FollowPlan.Call(ctx, client, request)
		})
		if err != nil || !progress.Plan.Moving() {
			return err
		}
	}
}

// conclude prints a plan that has stopped, and returns an error unless it got to its end.
func (a *app) conclude(ctx context.Context, ref api.Ref, text func(io.Writer, api.Plan)) error {
	p, err := call(ctx, a, api.ShowPlan, ref)
	if err != nil {
		return err
	}
	if a.sumsUp && !a.json {
		a.sumUp(ctx, p)
	}
	if err := show(a, p, func(w io.Writer) {
		if text != nil {
			text(w, p)
		} else if usage := readable.Usage(p.Usage); usage != "" {
			fmt.Fprintln(w, "used", usage)
		}
		switch {
		case p.State != plan.Complete || p.Error != "":
		case p.Phase == plan.Strategize:
			fmt.Fprintln(w, nextAction(p))
		case p.Source != "":
			fmt.Fprintln(w, plan.ToApply(p.ID))
		}
	}); err != nil {
		return err
	}
	switch {
	case p.Error != "":
		return fault.New(fault.Failed, "%s", p.Error)
	case p.Needs != "":
		return waitsForPerson{fmt.Errorf("plan %s waits for you. %s", p.ID, nextAction(p))}
	case p.State == plan.Complete || p.State == plan.Applied:
		return nil
	}
	return fault.New(fault.Failed, "%s", strings.TrimSpace(fmt.Sprintf("plan %s is %s\n%s", p.ID, readable.State(p), nextAction(p))))
}
