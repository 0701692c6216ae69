package issue

import (
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
)

// State is where an issue stands in its tracker.
type State string

// The states. Any other state of the tracker counts as Backlog or, if it closes the issue, as Done.
const (
	Backlog    State = "backlog"
	Todo       State = "todo"
	InProgress State = "in_progress"
	Review     State = "review"
	Waiting    State = "waiting"
	Done       State = "done"
	// Gone is deleted, archived or moved to another project.
	Gone State = "gone"
)

// Priority is higher for what starts sooner.
type Priority int

// The priorities.
const (
	NoPriority Priority = iota
	Low
	Medium
	High
	Urgent
)

// Ref names an issue to its tracker.
type Ref struct {
	Number int `json:"number"`
	// ID is the tracker's own id, if it has one besides Number. It is empty until the issue has been seen.
	ID string `json:"id,omitempty"`
}

// Item is an entry in a tracker's listing: an issue as the tracker showed it. Accounts are spelled as the project's config spells them.
type Item struct {
	Ref
	Title string `json:"title"`
	// URL is the address of the issue's web page.
	URL   string `json:"url,omitempty"`
	State State  `json:"state"`
	// StateName is what people see.
	StateName string `json:"state_name"`
	// Assignees and Labels are sorted. Labels leaves out the labels that stand for states.
	Assignees []string `json:"assignees,omitempty"`
	Labels    []string `json:"labels,omitempty"`
	Priority  Priority `json:"priority,omitempty"`
	// Outsider says that its author is not trusted.
	Outsider bool `json:"outsider,omitempty"`
	// Version changes when the issue does, or gets a comment.
	Version string `json:"version,omitempty"`
}

// Rank returns a ticket that has only the issue's place in the order of starting.
func (item Item) Rank() dispatch.Ticket {
	return dispatch.Ticket{Number: item.Number, Priority: int(item.Priority)}
}

// Comment is a comment on an issue.
type Comment struct {
	ID     string
	Author string
	// Trusted says that the author is trusted.
	Trusted bool
	// Key is set only if the controller's account wrote the comment, and gave it a key.
	Key string
	// Body is Markdown.
	Body string
}

// Blocker is an unfinished issue that has to be done first.
type Blocker struct {
	// Number is zero for an issue of another project.
	Number int `json:"number,omitempty"`
	// Name is what people call it.
	Name string `json:"name"`
}

// Queueing describes the last time that an issue was put in Todo or assigned.
type Queueing struct {
	// Trusted says that the person who queued the issue is trusted.
	Trusted bool
	// Altered says that the title or the description may have changed since.
	Altered bool
}

// StateChange moves an issue to another state. If Assignee is set, that account replaces all other assignees.
type StateChange struct {
	To       State  `json:"to"`
	Assignee string `json:"assignee,omitempty"`
}

// Named returns a project's name for one of the four states that it can be given.
func Named(names config.States, state State) string {
	return map[State]string{Todo: names.Todo, InProgress: names.InProgress, Review: names.Review, Waiting: names.Waiting}[state]
}

// Workflow lists the four states that a project can name, in the order in which an issue goes through them.
var Workflow = [...]State{Todo, InProgress, Waiting, Review}

// StateNamed is the inverse of Named. It ignores case.
func StateNamed(names config.States, name string) (State, bool) {
	for _, state := range Workflow {
		if strings.EqualFold(Named(names, state), name) {
			return state, true
		}
	}
	return "", false
}
