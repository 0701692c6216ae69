package issue

import (
	"fmt"

	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// working reports whether the issue has a run that would be stopped if a person changed the issue's state.
func (m *Machine) working() bool { return m.Marked() && !m.Issue.Turn.Hook.Closes() }

// queueHook queues a hook as the run of the current turn, in place of the agent.
func (m *Machine) queueHook(hook config.Hook, terminal string, env ...string) {
	turn, hooks := m.Issue.Turn, m.project().Hooks
	turn.Hook, turn.Announced = hook, true
	command := run.Command{
		Kind: run.Shell, Input: hooks.Script(hook), Shell: m.project().Shell, Strict: true, Dir: turn.dir(), Timeout: hooks.Timeout.Duration,
		Env: append(env, "AGENTS_ISSUE="+m.Issue.Key, "AGENTS_HOOK="+string(hook)),
	}
	m.Changes.Command = new(command.Given(m.project().With(run.Access{Permissions: hooks.Permissions})))
	m.queue(run.Run{Title: "hook " + string(hook), Terminal: terminal, Kind: run.Shell, Owed: hook.Closes()})
}

// setUpWith begins a hook that runs before the agent. If the work will be pushed, the workspace's files are noted first, so that
// the hook's files can be told apart from the rest.
func (m *Machine) setUpWith(hook config.Hook, w Workspace) {
	if m.delivers(w) && !m.Issue.Turn.Noted {
		m.Begin(Noting)
		return
	}
	m.queueHook(hook, m.Issue.Reservation)
}

// notesHookFiles reports whether the project has hooks whose files must be kept out of pull requests.
func (m *Machine) notesHookFiles() bool {
	project := m.project()
	return project.PullRequest != nil && project.Hooks.AfterCreate+project.Hooks.BeforeRun != ""
}

func (m *Machine) noteFiles() work.NoteFiles {
	w := *m.inUse()
	return work.NoteFiles{Workspace: m.target(w), Clone: m.clone(w), AfterHook: w.Unnoted}
}

func (m *Machine) noted(work.Done) {
	w, turn := m.inUse(), m.Issue.Turn
	beforeHook := !w.Unnoted
	w.Unnoted = false
	m.Begin(work.Idle)
	if turn != nil {
		turn.Noted = beforeHook
		m.goOn()
	}
}

// notNoted handles a failure to note the files. No agent may start while a hook's files could be mistaken for its work. If there
// is no current turn, the files are noted before the next run.
func (m *Machine) notNoted(cause *fault.Error) {
	m.Begin(work.Idle)
	if m.Issue.Turn != nil {
		m.handOverFailure(m.noticeKey(), m.notice(notNoted), fenced(cause.Message))
	}
}

// closeWith begins a clean-up hook (after_run or before_remove). It reports false if the hook is not set, or cannot run.
func (m *Machine) closeWith(hook config.Hook, w Workspace, choice Choice, env ...string) bool {
	if m.project().Hooks.Script(hook) == "" || w.Abandoned {
		return false
	}
	err := m.takesRuns(w.Terminal)
	if err == nil && choice.Container.IsNamed() {
		_, err = container.Lookup(m.Stored.Resource).Usable(choice.Container, w.Terminal)
	}
	if err != nil {
		m.reportHook(hook, m.notice(hookSkipped, inline(string(hook))), err.Error())
		return false
	}
	m.Issue.Turn = &Turn{Choice: choice, Workspace: w.Name}
	m.queueHook(hook, w.Terminal, env...)
	return true
}

// SetUp says where before_run ran.
type SetUp struct {
	Choice
	Workspace string `json:"workspace"`
}

// noAgentRan is the outcome that after_run is given if no agent followed before_run.
const noAgentRan = "not_started"

// closeUnused begins after_run if the run that before_run prepared for has been called off, and reports whether it did so.
// Otherwise whatever before_run started, such as a database, would stay up.
func (m *Machine) closeUnused() bool {
	i := &m.Issue
	if i.Unused == nil || i.Halted || i.Ready.Hooked && i.Ready.Workspace == i.Unused.Workspace {
		return false
	}
	m.dropTurn()
	if i.Activity != work.Idle {
		return false
	}
	w := i.firstWorkspace(func(w Workspace) bool { return w.Name == i.Unused.Workspace })
	if w.Name != "" && m.closeWith(config.AfterRun, *w, i.Unused.Choice, "AGENTS_OUTCOME="+noAgentRan) {
		return true
	}
	i.Unused = nil
	return false
}

func (m *Machine) takesRuns(terminal string) error {
	if m.Stored.Config().Terminals[terminal].Concurrency == 0 {
		return fmt.Errorf("terminal %s takes no runs", terminal)
	}
	return nil
}

// skipStrandedHook ends a queued clean-up hook if its terminal takes no runs, since the hook would never get a slot.
func (m *Machine) skipStrandedHook() {
	if err := m.takesRuns(m.Run.Terminal); err != nil && m.Run.Phase == run.Queued {
		ended, events := m.Run.Refuse(err.Error(), m.Now)
		*m.Run, m.Changes.Events = ended, append(m.Changes.Events, events...)
	}
}

// reportHook reports the failure of a clean-up hook. Such a failure stops nothing.
func (m *Machine) reportHook(hook config.Hook, notice, detail string) {
	m.Emit(event.Warning, "the hook %s failed: %s", hook, detail)
	if e := &m.Issue.Request; e.Activity == work.Deleting { // Forgetting an issue writes nothing to the tracker.
		e.Warning = fmt.Sprintf("the hook %s failed: %s", hook, detail)
		return
	}
	m.post(m.noticeKey()+asideSuffix, StateChange{}, notice, fenced(detail))
}

// hookEnded handles the end of a hook. After a hook that runs before the agent, the issue is read from the tracker again for its
// prompt.
func (m *Machine) hookEnded(r run.Run, turn Turn) {
	i, w := &m.Issue, m.Issue.workspace(turn.Workspace)
	notice := m.notice(hookFailed, inline(string(turn.Hook)), r.Terminal, r.Result.Class, m.exitCode(r)) + m.say(seeLog, inline("agentsctl logs "+r.ID()))
	switch failed := !r.Result.Succeeded(); {
	case failed && (w.Abandoned || turn.Overruled != nil && !turn.Hook.Closes()):
	case failed && turn.Hook.Closes():
		m.reportHook(turn.Hook, notice, r.Result.Detail)
	case failed:
		m.handOverFailure(resultKey(r), notice, fenced(r.Result.Detail), m.say(agentNotStarted))
	case turn.Hook == config.AfterCreate:
		w.Stage = Furnished
	case turn.Hook == config.BeforeRun && turn.Overruled == nil:
		i.readied(w.Name).Hooked = true
	}
	if turn.Hook == config.BeforeRun && r.Result.Succeeded() && m.project().Hooks.AfterRun != "" && !m.Stored.Upgrading() {
		i.Unused = &SetUp{turn.Choice, w.Name}
	}
	switch turn.Hook {
	case config.AfterRun:
		if i.Unused == nil { // An agent has run.
			m.beginSaving()
		}
		i.Unused = nil
	case config.BeforeRemove:
		w.Stage = Vacated
	default:
		if turn.Noted && !w.Abandoned {
			w.Unnoted = true
			m.Begin(Noting)
		}
	}
}
