package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"agentsctl/domain/agent"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/lazy"
	"agentsctl/domain/run"
)

// ShellOptions is what a person can ask of a shell.
type ShellOptions struct {
	// Agent gives the shell what that agent's latest step had: its variables, secrets, permissions, container and threads.
	Agent      string `json:"agent,omitempty"`
	Unconfined bool   `json:"unconfined,omitempty"`
}

// Shell says how a person's shell, or command, is started in a plan's sandbox.
type Shell struct {
	// Command has no Input. Its Kind is run.Shell, or else the agent's.
	Command run.Command
	// Resource names its container; empty for the host.
	Resource string
	// Warning is empty unless a step may change the files meanwhile.
	Warning string
}

// Shell returns how a shell is started now, or why it cannot be.
func (m *Machine) Shell(options ShellOptions) (shell Shell, err error) {
	p, settings := m.Plan, m.settings()
	switch {
	case p.Sandbox == "":
		return shell, fault.New(fault.Refused, "plan %s has no sandbox yet; start it, or let it go on", p.ID)
	case p.Request.InProgress():
		return shell, m.ErrOccupied("given a shell")
	case m.HoldsSlot() && options.Agent != "" && m.Run.Agent == options.Agent:
		return shell, fault.Refusal("processing", "%s is working on its thread in run %s; wait for it, or first: agentsctl plan pause %s", options.Agent, m.Run.ID(), p.ID)
	case m.HoldsSlot():
		shell.Warning = m.Run.Title + " is running. It sees what you change, and that is undone with it if it fails"
	case p.Driven():
		shell.Warning = "the plan is running, and a step that fails is undone with whatever you changed meanwhile"
	}
	var spec StepSpec
	if options.Agent == "" {
		shell.Command = run.Command{Kind: run.Shell}.Given(settings.Access)
		shell.Command.Permissions = m.shellPermissions()
	} else if spec, shell.Command, err = m.asAgent(options.Agent); err != nil {
		return shell, err
	}
	if options.Unconfined {
		shell.Command.Permissions = run.Full
	}
	shell.Command.Dir = cmp.Or(settings.Place, p.Workspace)
	shell.Command.Env = slices.Concat(shell.Command.Env, argEnv(settings.Args), []string{"AGENTS_PLAN_ID=" + p.ID})
	shell.Resource, err = m.containerFor(settings, spec)
	return shell, err
}

// shellPermissions confines a shell if any step is confined, by its permissions or by a container. Such a step may have left a
// git hook or a setting in the sandbox, which even a shell's prompt would run.
func (m *Machine) shellPermissions() run.Permissions {
	for _, spec := range m.allSpecs() {
		if m.access(spec).Permissions.Confined() || m.inContainer(spec) {
			return run.Workspace
		}
	}
	return run.Full
}

// allSpecs returns the proposal of a plan that has a goal, and then its steps.
func (m *Machine) allSpecs() (specs []StepSpec) {
	if proposal := m.Plan.Proposal.Spec; proposal.Agent != "" {
		specs = append(specs, proposal)
	}
	for i := range m.Plan.TotalSteps {
		specs = append(specs, m.stepAt(i).Spec)
	}
	return specs
}

// asAgent returns an agent's latest step, and the command with which it runs there.
func (m *Machine) asAgent(name string) (StepSpec, run.Command, error) {
	configured, err := m.Stored.Config().Agent(name)
	if err != nil {
		return StepSpec{}, run.Command{}, err
	}
	spec := m.Plan.Proposal.Spec
	for i := range m.Plan.TotalSteps {
		if step := m.stepAt(i); step.Spec.Agent == name && (spec.Agent != name || !step.StartedAt.IsZero()) {
			spec = step.Spec
		}
	}
	if spec.Agent != name {
		return spec, run.Command{}, fault.New(fault.Invalid, "no step of plan %s is %s's; `agentsctl plan show %[1]s` gives the command for each of its threads", m.Plan.ID, name)
	}
	command := configured.Invocation().Given(m.access(spec))
	command.Thread = m.Plan.Threads[name].ID
	return spec, command, nil
}

// ShellOpened notes a shell in the plan's history. It leaves out the command, which may hold a secret.
func (m *Machine) ShellOpened() { m.Emit(event.ShellOpened, "a shell was opened in the sandbox") }

// OpenThread is an agent's thread, with the command line that opens it for a person.
type OpenThread struct {
	Agent   string `json:"agent"`
	ID      string `json:"id"`
	Command string `json:"command"`
}

var (
	// threadID keeps an id, which an agent's own output gave, from being an option.
	threadID  = lazy.Regexp(`^\w[\w.-]*$`)
	plainWord = lazy.Regexp(`^[\w./:@+-][\w./:@+=-]*$`)
)

// OpenThreads lists the threads that a person can go on with by hand, by their agents' names.
func (m *Machine) OpenThreads() (threads []OpenThread) {
	for _, key := range slices.Sorted(maps.Keys(m.Plan.Threads)) {
		name, _, _ := strings.Cut(key, "/") // See threadKey.
		command := m.Stored.Config().Agents[name].Invocation()
		command.Thread = m.Plan.Threads[key].ID
		if reopen := agent.For(command.Kind).Reopen; reopen != nil && threadID().MatchString(command.Thread) {
			words := slices.Concat([]string{"agentsctl", "plan", "shell", m.Plan.ID, "--agent", name, "--"}, command.Program, reopen(command))
			threads = append(threads, OpenThread{Agent: name, ID: command.Thread, Command: shellLine(words)})
		}
	}
	return threads
}

// shellLine quotes words for a POSIX shell.
func shellLine(words []string) string {
	for i, word := range words {
		if !plainWord().MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
