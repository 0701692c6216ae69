package plan

import (
	"cmp"
	"fmt"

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
	step, access := m.access(spec), m.settings().With(spec.Access)
	if step.Permissions == run.ReadOnly && m.inContainer(spec) { // Only an agent's CLI can be read-only there.
		step.Permissions = run.Workspace
	}
	access.Permissions = cmp.Or(spec.VerifyPermissions, step.Permissions)
	access.Allow = step.Allow
	return access
}

func (m *Machine) inContainer(spec StepSpec) bool {
	return cmp.Or(spec.Container, m.settings().Container).Resource(m.Plan.WorkspaceName()) != ""
}

// permissionsToLook makes an agent read-only while it proposes steps or reviews, where that can be enforced. Elsewhere its changes are undone.
func (m *Machine) permissionsToLook(command run.Command) run.Permissions {
	if m.inContainer(m.step().Spec) || command.Kind == run.Custom && !command.Permissions.Confined() {
		return command.Permissions
	}
	return run.ReadOnly
}

// denialAdvice names the settings that would give a script more, if it may have failed because it was confined.
func (m *Machine) denialAdvice(result run.Result) string {
	spec := m.step().Spec
	access, key := m.access(spec), "permissions"
	if m.Plan.Activity == Verifying {
		access, key = m.verifyAccess(spec), "verify_permissions"
	} else if spec.Agent != "" {
		return ""
	}
	if !access.Permissions.Confined() || m.inContainer(spec) || !result.LooksDenied() {
		return ""
	}
	return fmt.Sprintf("\nIt was confined (%s). If it needs more, as for Docker or private modules, give the step `allow` or `%s: full`.", access.Permissions, key)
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
