package work

import (
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

// RequestRules is the part of Rules that is about requests.
type RequestRules interface {
	// Accept makes a request the owner's current one.
	Accept(Request)
	// HoldRequest gives the current request its Failure, and leaves it for a person to finish.
	HoldRequest(*fault.Error)
	// DropRequest gives up the current request, and puts the owner back as it stood.
	DropRequest(*fault.Error)
}

// Request is a rollback, an apply, a move or a deletion that a person has asked for. An owner has
// one at a time, and starts no run until it is over. A request goes through these activities:
//
//	PreparingRollback -> RollingBack      Staging -> Applying      Pushing      Moving      Deleting
type Request struct {
	// ID is chosen by the client, which uses it to ask for the request's progress. It is empty if no client waits.
	ID string `json:"request"`
	// Activity is what is still needed of the terminal. It is Idle once the request is over.
	Activity Activity `json:"activity,omitempty"`
	// Failure is why the request was given up or, if it still has an Activity, why it is stuck.
	Failure *fault.Error `json:"failure,omitempty"`
	// By names the client that asked.
	By string `json:"by,omitempty"`

	// CheckpointID is the checkpoint that a rollback goes to, or that a person took.
	CheckpointID string            `json:"checkpoint_id,omitempty"`
	Rewind       checkpoint.Rewind `json:"rewind,omitzero"`
	// UndoID is the checkpoint of the workspace from just before the rollback.
	UndoID     string                `json:"undo_id,omitempty"`
	TreeChange checkpoint.TreeChange `json:"move,omitzero"`
	// Discarded names the steps that a rollback took back, and Kept the paths that it left alone.
	Discarded []string          `json:"discarded,omitempty"`
	Kept      []checkpoint.Path `json:"kept,omitempty"`

	// Warning describes space that a deletion could not free, or what a resume will undo of a rollback.
	// Expired says that retention began the deletion.
	Warning string `json:"warning,omitempty"`
	Expired bool   `json:"expired,omitempty"`
}

// The activities that serve a request.
const (
	// PreparingRollback checkpoints the workspace, and checks that the rollback can be made.
	PreparingRollback Activity = "rehearsing"
	// RollingBack rewrites the workspace.
	RollingBack Activity = "rolling_back"
	// Staging looks for conflicts, and checkpoints the paths that an apply will touch.
	Staging Activity = "staging"
	// Applying writes to the source directory.
	Applying Activity = "applying"
	// Moving copies the workspace and its checkpoints to another terminal.
	Moving Activity = "moving"
	// Deleting removes what the owner has on its terminals.
	Deleting Activity = "deleting"
)

// requestStage describes one activity of a request.
type requestStage struct {
	// doing names the request to people.
	doing string
	// writes says that a failure may leave files half changed, so the request cannot simply be given up.
	writes bool
	// failed is the type of event that a failure emits, and lead begins that event's message.
	failed event.Type
	lead   string
}

var requestStages = map[Activity]requestStage{
	PreparingRollback: {"rolling back", false, event.RollbackFailed, "nothing was rolled back: "},
	RollingBack:       {"rolling back", true, event.RollbackFailed, "the rollback was cut short, and nothing runs until one is finished: "},
	Staging:           {"applying", false, event.ApplyFailed, "nothing was applied: "},
	Applying:          {"applying", true, event.ApplyFailed, "nothing was applied: "},
	Pushing:           {"applying", false, event.ApplyFailed, "delivering the branch failed: "},
	Moving:            {"moving", false, event.MoveFailed, "it was not moved: "},
	Deleting:          {"deleting", false, event.Warning, "it was not deleted: "},
}

// Doing names the request to people; empty if it is over.
func (r Request) Doing() string { return requestStages[r.Activity].doing }

// InProgress is false once the request is over, or is stuck and needs a person.
func (r Request) InProgress() bool { return r.Activity != Idle && r.Failure == nil }

// MayHaveWritten reports whether the request may have changed some of its files and not the rest.
func (r Request) MayHaveWritten() bool { return requestStages[r.Activity].writes }

// IsRollback reports whether the request is a rollback that is not over.
func (r Request) IsRollback() bool {
	return r.Activity == PreparingRollback || r.Activity == RollingBack
}

// Request returns the last request that the owner was given.
func (m *Machine) Request() Request { return *m.request }

// BeginRequest makes a request the owner's current one.
func (m *Machine) BeginRequest(request Request) {
	request.By = m.By
	m.rules.Accept(request)
	m.NewIntent()
}

// CheckNoRequest returns an error if a request is in progress, since the owner cannot be changed meanwhile. verb names the
// change, as in "deleted".
func (m *Machine) CheckNoRequest(verb string) error {
	if m.request.InProgress() {
		return m.ErrOccupied(verb)
	}
	return nil
}

// ErrOccupied refuses a change because of the current request.
func (m *Machine) ErrOccupied(verb string) error {
	return fault.Refusal("occupied", "%s %s cannot be %s while it is %s; try again when `agentsctl %[1]s show %[2]s` no longer says so",
		m.rules.Noun(), m.rules.ID(), verb, m.request.Doing())
}

// FailRequest handles a failure of the current request, if there is one. A request that may have left files half changed stays
// current until a person acts. Any other is over.
func (m *Machine) FailRequest(cause *fault.Error) {
	switch {
	case m.request.Activity == Idle:
	case m.request.MayHaveWritten():
		m.rules.HoldRequest(cause)
	default:
		m.rules.DropRequest(cause)
	}
}

// ReportFailure records why the current request cannot go on, and tells people.
func (m *Machine) ReportFailure(cause *fault.Error) {
	stage, failure := requestStages[m.request.Activity], *cause
	failure.Message = stage.lead + failure.Message
	m.request.Failure = &failure
	m.NewIntent()
	m.Emit(stage.failed, "%s", failure.Message)
}

// GiveUpRequest reports a failure, and ends the request.
func (m *Machine) GiveUpRequest(cause *fault.Error) {
	m.ReportFailure(cause)
	m.request.Activity = Idle
}
