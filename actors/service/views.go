package service

import (
	"strings"
	"sync"
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

// describer turns plans and issues into what clients see, within one transaction.
type describer struct {
	Service
	tx *cluster.Tx
	// queues caches the dispatcher's decision for each terminal. Making a decision reads every run on the terminal, which is too
	// costly to repeat for each plan of a list.
	queues map[string]dispatch.Decision
	// admission is computed only once, for the same reason.
	admission func() dispatch.Admission
}

func (s Service) describe(tx *cluster.Tx) describer {
	return describer{s, tx, map[string]dispatch.Decision{}, sync.OnceValue(func() dispatch.Admission { return s.System.Slots.Fleet(tx).Admit(time.Now()) })}
}

func (d describer) queue(name string) dispatch.Decision {
	if _, decided := d.queues[name]; !decided {
		d.queues[name] = d.System.Slots.Decide(d.tx, name)
	}
	return d.queues[name]
}

func (d describer) summary(m *plan.Machine) api.Plan {
	p := m.Plan
	summary := api.Plan{
		ID: p.ID, Name: p.Name, Phase: p.Phase, State: p.State, Paused: p.Paused, Interrupted: p.Interrupted,
		Error: p.Error, Waiting: d.waiting(m), Terminal: p.Terminal, Sandbox: p.Sandbox, Session: p.Session,
		TotalSteps: p.TotalSteps, LastCompletedStep: p.LastCompleted, LastCheckpointID: p.LastGood.CheckpointID,
		Doing: p.Request.Doing(), Usage: p.Usage, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
	}
	summary.Needs = p.Needs()
	if summary.Needs != "" {
		summary.Question, summary.AskedAt = p.Try.Question.Text, p.Try.Question.AskedAt
	}
	if m.Run != nil && m.Run.HoldsSlot() {
		summary.Run = m.Run.ID()
	}
	return summary
}

// detail is summary with the steps.
func (d describer) detail(m *plan.Machine) api.Plan {
	detail, settings := d.summary(m), m.Stored.Settings()
	detail.Source = settings.Source.String()
	detail.Goal = settings.Goal
	detail.Steps = []api.Step{}
	detail.Uploaded, detail.Mirror = settings.Source.Uploaded, d.mirror(m.Plan.ID, m.Plan.Terminal, m.MirrorStatus())
	detail.Copy = settings.Copy
	describePull(&detail, m)
	detail.Threads = m.OpenThreads()
	if delivered := m.Plan.Delivered; m.Plan.State == plan.Applied {
		detail.Applied = &api.Applied{
			Message: m.Result(), Changes: delivered.Changes, Ignored: delivered.Ignored, CheckpointID: delivered.CheckpointID,
			Branch: delivered.Branch, Commit: delivered.Commit, Unfinished: listed(m.Unfinished()), Merged: listed(delivered.Merged),
		}
	}
	for _, step := range store.Steps.All(d.tx, store.Under(m.Plan.ID)) {
		described := api.Step{
			Name: step.Spec.Name, DecisionID: step.DecisionID, State: step.State, Message: step.Message,
			Failure: step.Failure, FailedVerify: step.FailedVerify, Detail: step.Detail, Agent: step.Spec.Agent, Denied: step.Denied,
			CheckpointID: step.CheckpointID, Run: step.Run, Usage: step.Usage, StartedAt: step.StartedAt, EndedAt: step.EndedAt,
			Contained: contained(step.Container, step.Failure), Skipped: step.Skipped, FollowUps: listed(step.FollowUps), Kind: step.Spec.Kind(),
		}
		if settings.Goal != "" { // An agent proposed the steps, so no file shows them.
			described.Spec = &step.Spec
		}
		detail.Steps = append(detail.Steps, described)
	}
	return detail
}

func contained(c run.Container, failure run.Class) api.Contained {
	return api.Contained{ContainerID: c.ID, Image: c.Image, TimedOut: failure == run.Timeout}
}

// holdUp says what keeps an owner's request from going on, if anything does.
func (d describer) holdUp(o work.Owner) string {
	if m, isPlan := o.(*plan.Machine); isPlan {
		return d.waiting(m)
	}
	if wait := d.why(o.(*issue.Machine)); wait.Reason == dispatch.TerminalDown {
		return wait.Detail
	}
	return ""
}

// waiting says what holds a plan up. It asks the same rules that make the plan wait.
func (d describer) waiting(m *plan.Machine) (reason string) {
	if err := d.store().Guard(d.tx, m.Plan.ID, func() { reason = d.askWaiting(m) }); err != nil {
		return err.Error()
	}
	return reason
}

func (d describer) askWaiting(m *plan.Machine) string {
	name := m.Plan.Terminal
	if _, configured := d.store().Config(d.tx).Terminals[name]; configured && d.store().Unscanned(d.tx, name) {
		return strings.TrimSuffix("the store was restored, and "+name+" has yet to say what ran there since: "+d.System.Status.Terminal(name).Reason, ": ")
	}
	if d.Stale || !m.Plan.Driven() && (m.Run == nil || !m.Run.HoldsSlot()) {
		return ""
	}
	if err := d.System.Superseded(); err != nil {
		return err.Error()
	}
	status := d.System.Status.Terminal(name)
	switch to := m.Plan.Request.To.Terminal; {
	case m.Plan.Request.Activity == work.Moving && d.System.Status.Terminal(to).Link == system.Down:
		return d.System.Status.Terminal(to).Closed(to)
	case m.Plan.Request.Activity == work.Moving && d.store().Upgrading():
		return "its move waits until every node of the cluster is upgraded"
	case m.Run != nil && m.Run.Phase == run.Queued:
		return d.queue(name).Waiting[m.Plan.ID]
	case m.Plan.Activity == work.Preparing && d.store().Config(d.tx).Terminals[name].Concurrency == 0:
		return dispatch.NoSlots(name)
	case m.Plan.Activity == work.Preparing && store.DrainOf(d.tx, name).InForce():
		return dispatch.Drained(name).String()
	case m.Plan.Activity == work.Preparing || status.Link == system.Down:
		return status.Closed(name)
	case m.Run != nil:
		return status.Errors[m.Run.Dir()]
	}
	return ""
}
