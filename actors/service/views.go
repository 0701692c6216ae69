package service

import (
	"strings"
	"sync"
	"time"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
)

// describer turns plans and items into what clients see, within one transaction.
type describer struct {
	Service
	tx *cluster.Tx
	// queues holds the dispatcher's decision for each terminal asked about. Making one
	// reads every run there, which must not be repeated for each plan of a list.
	queues map[string]dispatch.Decision
	// admission is made once, likewise.
	admission func() dispatch.Admission
}

func (s Service) describe(tx *cluster.Tx) describer {
	return describer{s, tx, map[string]dispatch.Decision{}, sync.OnceValue(func() dispatch.Admission { return s.Tree.Fleet(tx).Admit(time.Now()) })}
}

func (d describer) queue(name string) dispatch.Decision {
	if _, decided := d.queues[name]; !decided {
		d.queues[name] = d.store().Slots(d.tx, name, d.Tree.Terminal(name).Closed(name)).Decide(time.Now())
	}
	return d.queues[name]
}

func (d describer) summary(m *plan.Machine) api.Plan {
	p := m.Plan
	summary := api.Plan{
		ID: p.ID, Name: p.Name, Phase: p.Phase, State: p.State, Paused: p.Paused, Interrupted: p.Interrupted,
		Error: p.Error, Waiting: d.waiting(m), Terminal: p.Terminal, Sandbox: p.Sandbox, Session: p.Session,
		TotalSteps: p.TotalSteps, LastCompletedStep: p.LastCompleted, LastCheckpointID: p.LastGood.CheckpointID,
		Doing: p.Doing(), Usage: p.Usage, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
	}
	if m.Run != nil && m.Run.HoldsSlot() {
		summary.Run = m.Run.ID()
	}
	return summary
}

// detail is summary with the steps.
func (d describer) detail(m *plan.Machine) api.Plan {
	detail, settings := d.summary(m), m.Stored.Settings()
	detail.Source, detail.Goal, detail.Steps = settings.Source.String(), settings.Goal, []api.Step{}
	detail.Uploaded, detail.Mirror = settings.Source.Uploaded, d.mirror(m.Plan.ID, m.Plan.Terminal, m.Mirrored())
	detail.Copy = settings.Copy
	if delivered := m.Plan.Delivered; m.Plan.State == plan.Applied {
		detail.Applied = &api.Applied{
			Message: m.Result(), Changes: delivered.Changes, Ignored: delivered.Ignored, CheckpointID: delivered.CheckpointID,
			Branch: delivered.Branch, Commit: delivered.Commit, Unfinished: listed(m.Unfinished()),
		}
	}
	for _, step := range store.Steps.All(d.tx, store.Under(m.Plan.ID)) {
		described := api.Step{
			Name: step.Spec.Name, DecisionID: step.DecisionID, State: step.State, Message: step.Message,
			Failure: step.Failure, Detail: step.Detail, Agent: step.Spec.Agent, Denied: step.Denied,
			CheckpointID: step.CheckpointID, Run: step.Run, Usage: step.Usage, StartedAt: step.StartedAt, EndedAt: step.EndedAt,
			Contained: contained(step.Container, step.Failure),
		}
		if settings.Goal != "" { // No file has them.
			described.Spec = &step.Spec
		}
		detail.Steps = append(detail.Steps, described)
	}
	return detail
}

func contained(c run.Container, failure run.Class) api.Contained {
	return api.Contained{ContainerID: c.ID, Image: c.Image, TimedOut: failure == run.Timeout}
}

// waiting says what holds a plan up, by asking the rules that do.
func (d describer) waiting(m *plan.Machine) string {
	name := m.Plan.Terminal
	if _, configured := d.store().Config(d.tx).Terminals[name]; configured && d.store().Unscanned(d.tx, name) {
		return strings.TrimSuffix("the store was restored, and "+name+" has yet to say what ran there since: "+d.Tree.Terminal(name).Reason, ": ")
	}
	if d.Stale || !m.Plan.Driven() && (m.Run == nil || !m.Run.HoldsSlot()) {
		return ""
	}
	if err := d.Tree.Superseded(); err != nil {
		return err.Error()
	}
	status := d.Tree.Terminal(name)
	switch to := m.Plan.Errand.To.Terminal; {
	case m.Plan.Errand.Activity == plan.Moving && d.Tree.Terminal(to).Link == actors.Down:
		return d.Tree.Terminal(to).Closed(to)
	case m.Run != nil && m.Run.Phase == run.Queued:
		return d.queue(name).Waiting[m.Plan.ID]
	case m.Plan.Activity == plan.Preparing && d.store().Config(d.tx).Terminals[name].Concurrency == 0:
		return dispatch.NoSlots(name)
	case m.Plan.Activity == plan.Preparing && store.DrainOf(d.tx, name).InForce():
		return dispatch.Drained(name).String()
	case m.Plan.Activity == plan.Preparing || status.Link == actors.Down:
		return status.Closed(name)
	case m.Run != nil:
		return status.Errors[m.Run.Dir()]
	}
	return ""
}
