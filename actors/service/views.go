package service

import (
	"time"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
)

func (s Service) summary(tx *cluster.Tx, m *plan.Machine) api.Plan {
	p := m.Plan
	summary := api.Plan{
		ID: p.ID, Name: p.Name, Phase: p.Phase, State: p.State, Paused: p.Paused, Interrupted: p.Interrupted,
		Error: p.Error, Waiting: s.waiting(tx, m), Terminal: p.Terminal, Sandbox: p.Sandbox,
		TotalSteps: p.TotalSteps, LastCompletedStep: p.LastCompleted, LastCheckpointID: p.LastGood.CheckpointID,
		Usage: p.Usage, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
	}
	if m.Run != nil && m.Run.HoldsSlot() {
		summary.Run = m.Run.ID()
	}
	return summary
}

// detail is summary with the steps.
func (s Service) detail(tx *cluster.Tx, m *plan.Machine) api.Plan {
	detail := s.summary(tx, m)
	for _, step := range store.Steps.All(tx, store.Under(m.Plan.ID)) {
		detail.Steps = append(detail.Steps, api.Step{
			Name: step.Spec.Name, DecisionID: step.DecisionID, State: step.State, Message: step.Message,
			Failure: step.Failure, Detail: step.Detail, Agent: step.Spec.Agent, Denied: step.Denied,
			CheckpointID: step.CheckpointID, Usage: step.Usage, StartedAt: step.StartedAt, EndedAt: step.EndedAt,
		})
	}
	return detail
}

// waiting says what holds a plan up, by asking the rules that do.
func (s Service) waiting(tx *cluster.Tx, m *plan.Machine) string {
	name := m.Plan.Terminal
	if !m.Plan.Driven() && (m.Run == nil || !m.Run.HoldsSlot()) {
		return ""
	}
	if err := s.Tree.Superseded(); err != nil {
		return err.Error()
	}
	status := s.Tree.Terminal(name)
	switch {
	case m.Run != nil && m.Run.Phase == run.Queued:
		return s.store().Slots(tx, name, status.Closed(name)).Decide(time.Now()).Waiting[m.Plan.ID]
	case m.Plan.Activity == plan.Preparing && s.store().Config(tx).Terminals[name].Concurrency == 0:
		return dispatch.NoSlots(name)
	case m.Plan.Activity == plan.Preparing || status.Link == actors.Down:
		return status.Closed(name)
	case m.Run != nil:
		return status.Errors[m.Run.Dir()]
	}
	return ""
}
