package issue

import (
	"cmp"
	"fmt"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
)

// Ready is what has been done in a workspace for the agent's next run. It outlasts a seat, which
// an item loses at every failover, so that none of it is done twice.
type Ready struct {
	Workspace string `json:"workspace"`
	// Fetched is about the item's branch. Advice is what that found for the agent to deal with.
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

// advance begins the first thing that the turn in hand still needs. The last is its agent.
func (m *Machine) advance() {
	i, turn, p := &m.Issue, m.Issue.Turn, m.project()
	switch w, ready := i.workspace(turn.Workspace), i.readied(turn.Workspace); {
	case w.Unnoted:
		m.begin(Noting)
	case w.Stage == Bare && p.Hooks.AfterCreate != "":
		m.setUpWith(config.AfterCreate, *w)
	case w.Dir == "" || w.Stage != InUse:
		m.begin(Preparing)
	case m.delivers(*w) && !ready.Fetched && i.Again == nil: // An agent that was cut off finds things as it left them.
		m.begin(Fetching)
	case p.Hooks.BeforeRun != "" && !ready.Hooked:
		m.setUpWith(config.BeforeRun, *w)
	default:
		m.queue(run.Run{
			Title: fmt.Sprint("round ", turn.Round), Terminal: i.Seat, Kind: turn.Kind, Agent: turn.Agent, Thread: turn.Continues,
			Price: m.Stored.Config().Agents[turn.Agent].PriceOf(turn.Model),
		})
	}
}

// queue gives the turn its run.
func (m *Machine) queue(r run.Run) {
	i, turn := &m.Issue, m.Issue.Turn
	m.begin(Working)
	i.Runs++
	i.Terminal, i.Current = r.Terminal, turn.Workspace
	r.Owner, r.Number, r.Phase, r.QueuedAt, r.Grace = i.Key, i.Runs, run.Queued, m.Now, m.Stored.Config().Runs.Grace.Duration
	r.Container = run.Container{Resource: turn.Container.Resource(turn.Workspace)}
	m.Run = &r
}

// prepared takes in a workspace that was made or, if after_create has run since, saved for the first time.
func (m *Machine) prepared(w *Workspace, outcome checkpoint.Outcome) {
	i := &m.Issue
	if outcome.Error != nil {
		m.emit(event.Warning, "making the workspace failed: %v", outcome.Error)
		m.handOver(m.noticeKey(), Waiting, m.notice(noWorkspace, w.Terminal), fenced(outcome.Error.Message))
		return
	}
	if i.Current, w.Stage = w.Name, InUse; w.Dir == "" {
		w.Dir, w.Commit, i.readied(w.Name).Fetched, i.Heir = outcome.Sandbox, cmp.Or(w.Commit, outcome.Commit), w.Heritage == nil, nil
		if m.emit(event.IssuePrepared, "workspace %s on %s", w.Dir, w.Terminal); m.project().Hooks.AfterCreate != "" {
			w.Stage = Bare
		}
		for _, notice := range outcome.Copied.Notices {
			m.emit(event.Warning, "%s", notice)
		}
	}
	if w.Work = outcome.Work; w.Stage == InUse && w.checkpointed() {
		m.record(checkpoint.PreExecute, outcome.Content)
	}
	m.goOn()
}

// fetched lets the round start whatever the remote said: it is a push that has to reach it.
func (m *Machine) fetched(w *Workspace, outcome checkpoint.Outcome) {
	ready := m.Issue.readied(w.Name)
	ready.Fetched, ready.Advice = true, nil
	w.Edited = w.Edited || w.Work != "" && outcome.Work != w.Work
	w.Work = cmp.Or(outcome.Synced.Work, w.Work)
	for _, advice := range outcome.Synced.Advice {
		ready.Advice = append(ready.Advice, fit(advice, maxRefusal))
	}
	if outcome.Error != nil {
		m.emit(event.Warning, "fetching %s failed, so the round may lack other people's commits: %v", m.Issue.Branch(), outcome.Error)
	} else if outcome.Synced.Taken {
		m.emit(event.IssueFetched, "took in other people's commits on %s", m.Issue.Branch())
	}
	if len(ready.Advice) > 0 {
		m.dropTurn() // The prompt has to say so.
		return
	}
	m.goOn()
}

func (m *Machine) goOn() {
	if m.hasContainer(m.Issue.Turn.Choice) { // It may have been removed meanwhile.
		m.advance()
	}
}

// save follows each run of the agent. Without checkpoints it only finds out whether a file has changed.
func (m *Machine) save() {
	if m.Issue.Workspace().own() {
		m.begin(Saving)
	} else {
		m.rest()
	}
}

func (m *Machine) saved(w *Workspace, outcome checkpoint.Outcome) {
	i := &m.Issue
	if m.rest(); outcome.Error != nil {
		w.Unoffered = true
		m.unsaved(*w, outcome.Error.Message)
		return
	}
	if outcome.Work != w.Work {
		w.Work, w.Unoffered, i.Spent.Unchanged = outcome.Work, true, 0
	} else if i.History[len(i.History)-1].Tag != "" { // A run that was cut off is no round.
		i.Spent.Unchanged++
	}
	if w.checkpointed() {
		m.record(checkpoint.Round, outcome.Content)
	}
}

// rest ends the activity, and lets go of the results that were held back for it.
func (m *Machine) rest() {
	m.begin(Idle)
	for n := range m.Issue.Outbox {
		m.Issue.Outbox[n].NotBefore = time.Time{}
	}
}

// unsaved lets no round follow one that could not be gone back to, unless a person says so.
func (m *Machine) unsaved(w Workspace, reason string) {
	m.emit(event.Warning, "the checkpoint after the last run failed: %s", reason)
	switch _, wait := m.wanted(); {
	case w.Policy.Off:
	case wait == nil:
		m.handOver(m.noticeKey(), Waiting, m.notice(noCheckpoint), fenced(reason))
	default:
		m.post(m.noticeKey()+asideSuffix, Move{}, m.notice(noCheckpoint), fenced(reason))
	}
}
