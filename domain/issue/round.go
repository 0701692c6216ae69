package issue

import (
	"cmp"
	"fmt"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Ready records what has been done in a workspace to prepare the agent's next run. It outlasts the reservation, which an issue
// loses at every failover, so that none of the preparation is done twice.
type Ready struct {
	Workspace string `json:"workspace"`
	// Fetched says that the issue's branch has been fetched. Advice is what the fetch found for the agent to deal with.
	Fetched bool     `json:"fetched,omitempty"`
	Advice  []string `json:"advice,omitempty"`
	// Hooked says that before_run has succeeded.
	Hooked bool `json:"hooked,omitempty"`
}

func (i *Issue) readied(workspace string) *Ready {
	if i.Ready.Workspace != workspace {
		i.Ready = Ready{Workspace: workspace}
	}
	return &i.Ready
}

// advance begins the first thing that the current turn still needs. The last of these is the agent's run.
func (m *Machine) advance() {
	i, turn, p := &m.Issue, m.Issue.Turn, m.project()
	switch w, ready := i.workspace(turn.Workspace), i.readied(turn.Workspace); {
	case w.Unnoted:
		m.Begin(Noting)
	case w.Stage == Bare && p.Hooks.AfterCreate != "":
		m.setUpWith(config.AfterCreate, *w)
	case w.Dir == "" || w.Stage != InUse:
		m.Begin(work.Preparing)
	case m.delivers(*w) && !ready.Fetched && i.Again == nil: // An agent that was cut off must find things as it left them.
		m.Begin(Fetching)
	case p.Hooks.BeforeRun != "" && !ready.Hooked:
		m.setUpWith(config.BeforeRun, *w)
	default:
		m.queue(run.Run{
			Title: fmt.Sprint("round ", turn.Round), Terminal: i.Reservation, Kind: turn.Kind, Agent: turn.Agent, Thread: turn.Continues,
			Price: m.Stored.Config().Agents[turn.Agent].PriceOf(turn.Model),
		})
	}
}

// queue gives the turn its run.
func (m *Machine) queue(r run.Run) {
	i, turn := &m.Issue, m.Issue.Turn
	m.Begin(work.Working)
	i.Runs++
	i.Terminal, i.Current = r.Terminal, turn.Workspace
	r.Owner, r.Number, r.Phase, r.QueuedAt, r.Grace = i.Key, i.Runs, run.Queued, m.Now, m.Stored.Config().Runs.Grace.Duration
	r.Container = run.Container{Resource: turn.Container.Resource(turn.Workspace)}
	m.Run = &r
}

func (m *Machine) prepare() work.Returns[work.Prepared] {
	i, w, project := m.Issue, m.inUse(), m.project()
	if from := w.RestoreSource; from != nil && w.Dir == "" {
		return work.Recover{Workspace: m.target(*w), Mirror: from.Mirror, Lost: from.Workspace, Tree: from.Tree}
	}
	source := config.SourceAt(project.Source)
	operation := work.Prepare{Workspace: m.target(*w), Dir: source.Dir, URL: source.URL, Rules: project.Copy, Start: work.Start{Branch: i.Branch()}}
	if project.PullRequest != nil {
		operation.From = project.PullRequest.Base
		operation.Merged = i.Merged
		operation.NeedsCommit = true
	}
	return operation
}

// prepared handles a workspace that was just made. With an after_create hook, it is called again after the hook, when the
// workspace has been saved for its first checkpoint.
func (m *Machine) prepared(made work.Prepared) {
	i, w := &m.Issue, m.inUse()
	i.Current = w.Name
	w.Stage = InUse
	w.Work = made.Work
	if w.Dir == "" {
		w.Dir, w.Commit = made.Dir, cmp.Or(w.Commit, made.Commit)
		i.readied(w.Name).Fetched = w.RestoreSource == nil // A new clone is up to date.
		i.Replacement = nil
		if m.project().Hooks.AfterCreate != "" {
			w.Stage = Bare
		}
		m.Emit(event.IssuePrepared, "workspace %s on %s", w.Dir, w.Terminal)
		m.AnnounceCopy(made.Copied)
	}
	if w.Stage == InUse && w.checkpointed() {
		m.Record(checkpoint.PreExecute, made.Content)
	}
	m.goOn()
}

func (m *Machine) notPrepared(cause *fault.Error) {
	m.Emit(event.Warning, "making the workspace failed: %v", cause)
	m.handOverFailure(m.noticeKey(), m.notice(noWorkspace, m.inUse().Terminal), fenced(cause.Message))
}

func (m *Machine) fetch() work.FetchBranch { return work.FetchBranch{Sync: m.sync(*m.inUse())} }

// fetched lets the round start even if the fetch failed. Only a push has to reach the remote.
func (m *Machine) fetched(fetched work.BranchFetched) {
	w := m.inUse()
	ready := m.Issue.readied(w.Name)
	ready.Fetched, ready.Advice = true, nil
	w.Edited = w.Edited || w.Work != "" && fetched.Before != w.Work
	w.Work = cmp.Or(fetched.Work, w.Work)
	for _, advice := range fetched.Advice {
		ready.Advice = append(ready.Advice, fit(advice, maxRefusal))
	}
	if fetched.Failure != nil {
		m.Emit(event.Warning, "fetching %s failed, so the round may lack other people's commits: %v", m.Issue.Branch(), fetched.Failure)
	} else if fetched.Taken {
		m.Emit(event.IssueFetched, "took in other people's commits on %s", m.Issue.Branch())
	}
	if len(ready.Advice) > 0 {
		m.dropTurn() // The prompt has to be written again, with the advice.
		return
	}
	m.goOn()
}

func (m *Machine) notFetched(cause *fault.Error) { m.fetched(work.BranchFetched{Failure: cause}) }

func (m *Machine) goOn() {
	if m.hasContainer(m.Issue.Turn.Choice) { // The container may have been removed meanwhile.
		m.advance()
	}
}

// beginSaving follows each run of the agent. With checkpoints off, saving only finds out whether a file has changed.
func (m *Machine) beginSaving() {
	if m.Issue.Workspace().own() {
		m.Begin(work.Saving)
	} else {
		m.endActivity()
	}
}

// save is unordered because an issue's intents are times, so those that follow it are new even in a store from a backup.
func (m *Machine) save() work.Save { return work.Save{Workspace: m.Workspace(), Unordered: true} }

func (m *Machine) saved(saved work.Saved) {
	i, w := &m.Issue, m.Issue.workspace(m.Issue.Current)
	m.endActivity()
	if saved.Work != w.Work {
		w.Work = saved.Work
		w.Unoffered = true
		i.Spent.Unchanged = 0
	} else if i.History[len(i.History)-1].Tag != "" { // A run that was cut off does not count as a round.
		i.Spent.Unchanged++
	}
	if w.checkpointed() {
		m.Record(checkpoint.Round, saved.Content)
	}
}

// endActivity makes the issue idle, and releases the comments that were held back for its checkpoint.
func (m *Machine) endActivity() {
	m.Begin(work.Idle)
	for n := range m.Issue.Outbox {
		m.Issue.Outbox[n].NotBefore = time.Time{}
	}
}

// notSaved handles a failed checkpoint. A rollback could not return to this round, so no further round starts until a person asks
// for one.
func (m *Machine) notSaved(cause *fault.Error) {
	w, reason := m.Issue.workspace(m.Issue.Current), cause.Message
	m.endActivity()
	w.Unoffered = true
	m.Emit(event.Warning, "the checkpoint after the last run failed: %s", reason)
	switch _, wait := m.wanted(); {
	case w.Policy.Off:
	case wait == nil:
		m.handOverFailure(m.noticeKey(), m.notice(noCheckpoint), fenced(reason))
	default:
		m.post(m.noticeKey()+asideSuffix, StateChange{}, m.notice(noCheckpoint), fenced(reason))
	}
}
