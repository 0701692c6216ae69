package issue

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
)

// Thread is the conversation that an issue's rounds continue. An agent of kind command keeps
// none, and has only its rounds counted.
type Thread struct {
	run.Thread
	Agent     string `json:"agent"`
	Terminal  string `json:"terminal"`
	Workspace string `json:"workspace"`
	Rounds    int    `json:"rounds"`
	// Seen holds a digest of each text that the thread has been given.
	Seen []string `json:"seen,omitempty"`
	// Ended, if it is set, is why the thread must not be continued.
	Ended Cause `json:"ended,omitempty"`
}

// Cause is why a thread was rebuilt.
type Cause string

// The causes.
const (
	Crashed          Cause = "crash"
	ThreadLost       Cause = "thread_lost"
	TooManyRounds    Cause = "rounds"
	TerminalChanged  Cause = "terminal"
	WorkspaceChanged Cause = "workspace"
	AgentChanged     Cause = "agent"
	TierChanged      Cause = "tier"
	RolledBack       Cause = "rollback"
)

// chooseThread decides which thread the turn continues, if any, and which round it is.
func (m *Machine) chooseThread(turn *Turn) {
	i, thread := m.Issue, m.Issue.Thread
	turn.Retry = i.Again != nil && i.Again.CutOff != ""
	switch {
	case thread.Agent == "":
	case thread.Terminal != i.Reservation:
		turn.Cause = TerminalChanged
	case thread.Agent != turn.Agent:
		turn.Cause = AgentChanged
	case thread.Workspace != turn.Workspace:
		turn.Cause = WorkspaceChanged
	case thread.Ended != "":
		turn.Cause = thread.Ended
	case thread.ID != "" && agent.For(turn.Kind).HasTiers && thread.Tier != turn.Tier:
		turn.Cause = TierChanged
	case thread.ID != "" && !turn.Retry && thread.Rounds >= m.project().MaxThreadRounds:
		turn.Cause = TooManyRounds
	}
	switch {
	case turn.Cause != "" || thread.ID == "" && turn.Kind.HasThreads():
		turn.Round = 1
	case turn.Retry:
		turn.Round, turn.Continues = max(thread.Rounds, 1), thread.ID
	default:
		turn.Round, turn.Continues = thread.Rounds+1, thread.ID
	}
}

// recordOnThread updates the issue's thread after a run, and returns the run's usage.
func (m *Machine) recordOnThread(turn Turn, r run.Run) (used run.Usage) {
	thread := &m.Issue.Thread
	if turn.Continues == "" {
		*thread = Thread{Thread: run.Thread{Tier: turn.Tier}, Agent: turn.Agent, Terminal: r.Terminal, Workspace: turn.Workspace}
	}
	thread.Rounds = turn.Round
	thread.Thread, used = thread.Follow(r)
	switch {
	case r.Result.Class == run.ThreadLost:
		thread.Ended = ThreadLost
	case r.Result.Thread != "": // If not, the CLI ended before it read its prompt.
		thread.Seen = slices.Concat(thread.Seen, turn.Shown)
	}
	return used
}

// note tells an agent what it cannot know from its thread.
func (m *Machine) note(turn Turn) string {
	i := m.Issue
	var lines []string
	if turn.Retry {
		lines = append(lines, fmt.Sprintf("Your last run was cut off (%s). Its changes are still in the working directory. Go on from there.", i.Again.CutOff))
	}
	if turn.Continues != "" || len(i.History) == 0 {
		return strings.Join(lines, "\n")
	}
	if turn.Cause != "" {
		lines = append(lines, "This is a new thread, because "+causes[turn.Cause].en+".")
	}
	if turn.Cause == RolledBack || turn.Workspace != i.Thread.Workspace {
		lines = append(lines, "Work that the results below describe may not be in the working directory. Look there first.")
	}
	var outcomes, results []string
	for _, e := range i.History {
		outcomes = append(outcomes, e.Outcome())
		if e.Message != "" {
			results = append(results, fmt.Sprintf("\nThe result of run %s:\n%s", e.Run, e.Message))
		}
	}
	lines = append(lines, "The earlier runs on this issue ended so, oldest first: "+strings.Join(outcomes, ", ")+".")
	return strings.Join(append(lines, results...), "\n")
}

// These limit how much history is kept, for people and for a new thread.
const (
	keptEntries  = 200
	keptMessages = 3
	keptBytes    = 4 << 10
)

func (m *Machine) remember(e Entry) {
	history := append(m.Issue.History, e)
	history[len(history)-1].Message = fit(e.Message, keptBytes)
	messages := 0
	for n := len(history) - 1; n >= 0; n-- {
		messages += min(len(history[n].Message), 1)
		if messages > keptMessages {
			history[n].Message = ""
		}
	}
	m.Issue.History = history[max(0, len(history)-keptEntries):]
}
