package plan

import (
	"cmp"

	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

// agentAccess is zero for a step that has no agent.
func (m *Machine) agentAccess(spec StepSpec) run.Access {
	return m.Stored.Config().Agents[spec.Agent].Access
}

// access returns what a step's script or agent is given.
func (m *Machine) access(spec StepSpec) run.Access {
	return m.agentAccess(spec).Within(m.settings().Access).With(spec.Access)
}

// verifyAccess confines a step's check as the step was, since the check runs what the step wrote. The check gets none of
// the variables and secrets that are the agent's own.
func (m *Machine) verifyAccess(spec StepSpec) run.Access {
	step, access := m.access(spec), m.settings().Access.With(spec.Access)
	access.Permissions = cmp.Or(spec.VerifyPermissions, step.Permissions)
	access.Allow = step.Allow
	return access
}

// confineProposed keeps a confined agent from getting out through the steps that it proposes, whether they are scripts or
// name an agent that may do more.
func (m *Machine) confineProposed(steps []StepSpec) {
	if !m.access(m.Plan.Proposal.Spec).Permissions.Confined() {
		return
	}
	for i, step := range steps {
		if !m.access(step).Permissions.Confined() {
			steps[i].Permissions = run.Workspace
		}
	}
}

// checkProposedAccess refuses a proposed step that gives itself anything.
func checkProposedAccess(item document.Value, s StepSpec) {
	lists := len(s.Allow.Read) + len(s.Allow.Write) + len(s.Allow.Env) + len(s.Secrets) + len(s.Env)
	if s.Permissions != "" || s.VerifyPermissions != "" || lists > 0 {
		item.Failf("only a person can give a step `permissions`, `verify_permissions`, `allow`, `env` or `secrets`; remove that")
	}
}
