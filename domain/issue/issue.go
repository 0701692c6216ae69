// Package issue decides what happens to a tracker's issue next. It reads no clock, disk or
// network, and only describes effects: the leader performs them, possibly more than once.
//
// An issue that people have put in Todo bids for a reservation on a terminal. With one, it goes through:
//
//	reading the tracker -> Preparing (once) -> Fetching -> Working -> Saving -> Pushing -> asking the forge
//
// A project's hooks are runs too, around that of its agent. Only one with pull requests fetches and pushes.
// Until its run is marked it can lose the reservation, and leaves no trace. Whatever it has to tell the
// tracker goes in its outbox, and it starts nothing more until that is empty.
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

// Key names an issue wherever a plan would have its id.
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

// IsKey tells an issue from a plan, among the owners of runs.
func IsKey(owner string) bool {
	_, _, ok := SplitKey(owner)
	return ok
}

// Issue is what the controller knows of an issue.
type Issue struct {
	Key     string `json:"key"`
	Project string `json:"project"`
	// Tracker is the project that its number belongs to.
	Tracker string `json:"tracker"`
	// Forgotten says that only its counters and its Remote are kept.
	Forgotten bool `json:"forgotten,omitempty"`
	work.Base
	Counters

	// Item is as it was last read, so whatever differs from it and is not ours is a person's doing.
	Item Item `json:"item"`
	// SeenAt is when Item last changed. A look that began earlier may show an older one.
	SeenAt time.Time `json:"seen_at,omitzero"`
	// Account is the assignee that it was last worked for.
	Account string  `json:"account,omitempty"`
	Outbox  []Write `json:"outbox,omitempty"`
	// Unread says that a comment may be sending it back, and Continued is the last that did.
	Unread    bool   `json:"unread,omitempty"`
	Continued string `json:"continued,omitempty"`
	// Shelved says that a person has put it with a person since its comments were read, which outranks any of them.
	Shelved bool `json:"shelved,omitempty"`
	// TidyAt is when to look for a comment of ours that was posted twice.
	TidyAt time.Time `json:"tidy_at,omitzero"`
	// Unvetted says that it was queued since its text, if that is an outsider's, was last pinned.
	Unvetted bool `json:"unvetted,omitempty"`
	// Vetted is a digest of the pinned text, which a restored store may lack, and Offered
	// of a text that a trusted person has been asked to read.
	Vetted  string   `json:"vetted,omitempty"`
	Offered string   `json:"offered,omitempty"`
	Blocked *Blocked `json:"blocked,omitempty"`
	// Complaint is the trouble with its labels that it has had a comment about.
	Complaint string `json:"complaint,omitempty"`
	// Problem is a write that the tracker refused, or an internal error, until a person next moves the issue.
	Problem string `json:"problem,omitempty"`
	// Stuck says that it may be in Todo only because it could not be moved, and Halted that its actor was given up on.
	Stuck  bool `json:"stuck,omitempty"`
	Halted bool `json:"halted,omitempty"`
	// Shut lists the groups that its failure has stopped.
	Shut []string `json:"shut,omitempty"`

	// Reservation is a terminal, and Groups are those in which the reservation gives it the turn.
	Reservation string   `json:"seat,omitempty"`
	Groups      []string `json:"groups,omitempty"`
	Turn        *Turn    `json:"turn,omitempty"`
	// Terminal is that of its last run.
	Terminal string `json:"terminal,omitempty"`
	// Again is set while it is to run again without going through Todo.
	Again *Again `json:"again,omitempty"`
	// Retries counts those spent since it last got anywhere, and Streak its [progress] results in a row.
	Retries int `json:"retries,omitempty"`
	Streak  int `json:"streak,omitempty"`
	// Rebuilt says that a failure has replaced its thread, and no round has succeeded since.
	Rebuilt bool      `json:"rebuilt,omitempty"`
	Thread  Thread    `json:"thread,omitzero"`
	History []Entry   `json:"history,omitempty"`
	Usage   run.Usage `json:"usage,omitzero"`
	Spent   Spent     `json:"spent,omitzero"`
	Ready   Ready     `json:"ready,omitzero"`
	Offer   *Offer    `json:"offer,omitempty"`
	Pull    Pull      `json:"pull,omitzero"`
	// Refusal is why its last finished round was not delivered, for the agent to read.
	Refusal string `json:"refusal,omitempty"`
	Remote

	Workspaces []Workspace `json:"workspaces,omitempty"`
	// Current names the workspace that was last used.
	Current string `json:"current,omitempty"`
	// Replacement is what its next workspace begins as, from the loss of one that had a mirror until that is made.
	Replacement *Workspace `json:"heir,omitempty"`
	// Request is the last rollback or deletion that a person asked for.
	Request work.Request `json:"errand,omitzero"`
}

// Counters are what names are made from, besides those of work.Base. All of them outlast `issue forget`.
type Counters struct {
	Made int `json:"workspaces_made"`
	// Notice numbers the comments that belong to no run.
	Notice uint64 `json:"notice,omitempty"`
}

// Remote is what is known of an issue's branch on its forge. It outlasts `issue forget`, as the branch may.
type Remote struct {
	// Merged says that it has been merged, and not pushed since. Landed is the commit at which it last was.
	Merged    bool                 `json:"merged,omitempty"`
	Landed    string               `json:"landed,omitempty"`
	ForkPoint checkpoint.ForkPoint `json:"footing,omitzero"`
}

// Blocked is the issues that have to be done first.
type Blocked struct {
	By    []Blocker `json:"by"`
	Since time.Time `json:"since"`
	// LookAt is when to ask again, for those that no poll of this project shows.
	LookAt time.Time `json:"look_at"`
}

// Again is a run that is owed.
type Again struct {
	// CutOff is the class of the run that it goes on from; empty if it starts a new thread.
	CutOff    run.Class `json:"cut_off,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
}

// Turn is one run of an issue, from its prompt to its result.
type Turn struct {
	Choice
	Workspace string `json:"workspace"`
	// Hook is set if its run is not the agent's.
	Hook config.Hook `json:"hook,omitempty"`
	// Noted says that the workspace's files were noted for its hook.
	Noted bool `json:"noted,omitempty"`
	// Title is the issue's, as its prompt has it, and Answers has the ids of the change requests that stood then.
	Title   string   `json:"title,omitempty"`
	Answers []string `json:"answers,omitempty"`
	// Round counts from 1 on each thread. A Retry has that of the run before it.
	Round int  `json:"round"`
	Retry bool `json:"retry,omitempty"`
	// Continues is the thread that it goes on with. If there is none, Cause may say why.
	Continues string `json:"continues,omitempty"`
	Cause     Cause  `json:"cause,omitempty"`
	// Shown holds a digest of each text that its prompt is the first to have.
	Shown    []string `json:"shown,omitempty"`
	Withheld Withheld `json:"withheld,omitzero"`
	// Announced says that its start is in the outbox.
	Announced bool `json:"announced,omitempty"`
	// Overruled says why its result is to move nothing.
	Overruled *Overruled `json:"overruled,omitempty"`
}

func (t Turn) dir() string { return cmp.Or(t.Workdir, t.Workspace) }

// Overruled is a person's doing. With neither field set, they have had their comment already.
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
	// Message is the start of what it said, for the last few runs.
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

// standing returns the issue as it will be once the outbox is delivered.
func (i Issue) standing() Item {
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
