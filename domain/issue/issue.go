// Package issue decides what happens to a tracker's issue next. It reads no clock, disk or network, and only describes effects:
// the leader performs them, possibly more than once.
//
// An issue that people have put in Todo asks for a reservation on a terminal. Once it has one, it goes through:
//
//	reading the tracker -> Preparing (once) -> Fetching -> Working -> Saving -> Pushing -> asking the forge
//
// A project's hooks are runs too, before and after the agent's run. Only a project with pull requests fetches and pushes. Until
// the issue's run is marked for launch, the issue can lose its reservation, which leaves no trace. Whatever the issue has to tell
// the tracker goes in its outbox, and it starts nothing more until the outbox is empty.
package issue

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Key returns an issue's key, such as GW-12. The key is used wherever a plan would use its id.
func Key(project string, number int) string { return fmt.Sprintf("%s-%d", project, number) }

// SplitKey undoes Key. No plan's id is a key.
func SplitKey(key string) (project string, number int, ok bool) {
	project, digits, _ := strings.Cut(key, "-")
	number, err := strconv.Atoi(digits)
	if err != nil || number <= 0 || project == "" {
		return "", 0, false
	}
	return project, number, true
}

// IsKey reports whether an owner's id is an issue's key, and not a plan's id.
func IsKey(owner string) bool {
	_, _, ok := SplitKey(owner)
	return ok
}

// Issue is what the controller knows of an issue.
type Issue struct {
	Key     string `json:"key"`
	Project string `json:"project"`
	// Tracker names the tracker's project in which the issue has its number.
	Tracker string `json:"tracker"`
	// Forgotten says that only its counters and its Remote are kept.
	Forgotten bool `json:"forgotten,omitempty"`
	work.Base
	Counters

	// Item is the issue as it was last read from the tracker. Any later difference that we did not write was made by a person.
	Item Item `json:"item"`
	// SeenAt is when Item last changed. A tracker read that began before then may be stale.
	SeenAt time.Time `json:"seen_at,omitzero"`
	// Account is the assignee that it was last worked for.
	Account string  `json:"account,omitempty"`
	Outbox  []Write `json:"outbox,omitempty"`
	// Unread says that a new comment may ask to send the issue back to its agent. Continued is the id of the last comment that
	// did.
	Unread    bool   `json:"unread,omitempty"`
	Continued string `json:"continued,omitempty"`
	// Shelved says that a person has moved the issue to Waiting or Review since its comments were read. That move overrides any
	// `/continue` among the comments.
	Shelved bool `json:"shelved,omitempty"`
	// TidyAt is when to look for a comment of ours that was posted twice.
	TidyAt time.Time `json:"tidy_at,omitzero"`
	// Unvetted says that the issue was queued after its text was last pinned. It matters only if an outsider wrote the text.
	Unvetted bool `json:"unvetted,omitempty"`
	// Vetted is a digest of the pinned text; a restored store may lack the text itself. Offered is a digest of a text that a
	// trusted person has been asked to read.
	Vetted  string   `json:"vetted,omitempty"`
	Offered string   `json:"offered,omitempty"`
	Blocked *Blocked `json:"blocked,omitempty"`
	// Complaint is the malformed label that we have already commented on.
	Complaint string `json:"complaint,omitempty"`
	// Problem describes a write that the tracker refused, or an internal error. It is cleared when a person next moves the issue.
	Problem string `json:"problem,omitempty"`
	// Stuck says that the issue may be in Todo only because we could not move it. Halted says that the issue was parked after an
	// internal error.
	Stuck  bool `json:"stuck,omitempty"`
	Halted bool `json:"halted,omitempty"`
	// Shut lists the serialize groups in which nothing may start, because of this issue's failure.
	Shut []string `json:"shut,omitempty"`

	// Reservation is the terminal on which the issue has a reservation. Groups are the serialize groups in which the reservation
	// gives the issue its turn.
	Reservation string   `json:"seat,omitempty"`
	Groups      []string `json:"groups,omitempty"`
	Turn        *Turn    `json:"turn,omitempty"`
	// Terminal is the terminal of the issue's last run.
	Terminal string `json:"terminal,omitempty"`
	// Again is set while the issue is due to run again without going through Todo.
	Again *Again `json:"again,omitempty"`
	// Retries counts the retries used since the issue last made progress. Streak counts its [progress] results in a row.
	Retries int `json:"retries,omitempty"`
	Streak  int `json:"streak,omitempty"`
	// Rebuilt says that a failure has replaced its thread, and no round has succeeded since.
	Rebuilt bool      `json:"rebuilt,omitempty"`
	Thread  Thread    `json:"thread,omitzero"`
	History []Entry   `json:"history,omitempty"`
	Usage   run.Usage `json:"usage,omitzero"`
	Spent   Spent     `json:"spent,omitzero"`
	Ready   Ready     `json:"ready,omitzero"`
	// Unused is set from a before_run that has passed until the agent has run, or after_run has in its place.
	Unused *SetUp `json:"unused_set_up,omitempty"`
	Offer  *Offer `json:"offer,omitempty"`
	Pull   Pull   `json:"pull,omitzero"`
	// Refusal is why its last finished round was not delivered, for the agent to read.
	Refusal string `json:"refusal,omitempty"`
	Remote

	Workspaces []Workspace `json:"workspaces,omitempty"`
	// Current names the workspace that was last used.
	Current string `json:"current,omitempty"`
	// Replacement is the template for the issue's next workspace. It is set when a workspace that has a mirror is lost, and
	// cleared when the new workspace has been made.
	Replacement *Workspace `json:"heir,omitempty"`
	// Request is the last rollback or deletion that a person asked for.
	Request work.Request `json:"errand,omitzero"`
}

// Counters holds the counters from which names are made, besides those in work.Base. All of them outlast `issue forget`.
type Counters struct {
	Made int `json:"workspaces_made"`
	// Notice numbers the comments that belong to no run.
	Notice uint64 `json:"notice,omitempty"`
}

// Remote is what is known of an issue's branch on its forge. It outlasts `issue forget`, as the branch may.
type Remote struct {
	// Merged says that the branch has been merged, and not pushed since. Landed is the commit at which it was last merged.
	Merged    bool                 `json:"merged,omitempty"`
	Landed    string               `json:"landed,omitempty"`
	ForkPoint checkpoint.ForkPoint `json:"footing,omitzero"`
}

// Blocked lists the issues that have to be done before this one.
type Blocked struct {
	By    []Blocker `json:"by"`
	Since time.Time `json:"since"`
	// LookAt is when to ask the tracker again, for the blockers that no poll of this project shows.
	LookAt time.Time `json:"look_at"`
}

// Again describes a run that is due without a person asking for it, such as a retry.
type Again struct {
	// CutOff is the failure class of the run that this one continues; empty if this run starts a new thread.
	CutOff    run.Class `json:"cut_off,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
}

// Turn is one run of an issue, from its prompt to its result.
type Turn struct {
	Choice
	Workspace string `json:"workspace"`
	// Hook is set if the turn's run is a hook, and not the agent.
	Hook config.Hook `json:"hook,omitempty"`
	// Noted says that the workspace's files were noted for its hook.
	Noted bool `json:"noted,omitempty"`
	// Title is the issue's title, as the prompt has it. Answers has the ids of the change requests that were open when the prompt
	// was written.
	Title   string   `json:"title,omitempty"`
	Answers []string `json:"answers,omitempty"`
	// Round counts from 1 on each thread. A Retry has the same round as the run before it.
	Round int  `json:"round"`
	Retry bool `json:"retry,omitempty"`
	// Continues is the id of the thread that the turn continues. If there is none, Cause may say why.
	Continues string `json:"continues,omitempty"`
	Cause     Cause  `json:"cause,omitempty"`
	// Shown holds a digest of each text that this turn's prompt gives the thread for the first time.
	Shown    []string `json:"shown,omitempty"`
	Withheld Withheld `json:"withheld,omitzero"`
	// Announced says that the comment about the run's start has been put in the outbox.
	Announced bool `json:"announced,omitempty"`
	// Overruled, if it is set, says why the run's result must not change the issue's state.
	Overruled *Overruled `json:"overruled,omitempty"`
}

func (t Turn) dir() string { return cmp.Or(t.Workdir, t.Workspace) }

// Overruled says what a person did that overrides a run. If neither field is set, a comment has already explained the stop.
type Overruled struct {
	MovedTo    string `json:"moved_to,omitempty"`
	Unassigned bool   `json:"unassigned,omitempty"`
}

// Entry is one run in an issue's history.
type Entry struct {
	Run      string `json:"run"`
	Round    int    `json:"round"`
	Agent    string `json:"agent"`
	Terminal string `json:"terminal"`
	// Tag is empty for a run that has a Failure.
	Tag     Tag       `json:"tag"`
	Failure run.Class `json:"failure"`
	// Message is the start of the agent's final message. It is kept only for the last few runs.
	Message   string        `json:"message,omitempty"`
	Container run.Container `json:"container,omitzero"`
	Usage     run.Usage     `json:"usage"`
	At        time.Time     `json:"at"`
}

// Outcome is the tag, or the class of the failure.
func (e Entry) Outcome() string {
	if e.Tag != "" {
		return e.Tag.String()
	}
	return string(e.Failure)
}

// expectedItem returns the issue as the tracker will show it once the outbox is delivered.
func (i Issue) expectedItem() Item {
	item := i.Item
	for _, w := range i.Outbox {
		item.State = cmp.Or(w.StateChange.To, item.State)
		if w.StateChange.Assignee != "" {
			item.Assignees = []string{w.StateChange.Assignee}
		}
	}
	return item
}

// Closed reports whether nothing more is expected of an issue.
func (s State) Closed() bool { return s == Done || s == Gone }

func (s State) withPerson() bool { return s == Waiting || s == Review }
