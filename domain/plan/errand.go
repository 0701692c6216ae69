package plan

import (
	"cmp"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

// Errand is a rollback, an apply, a move or a deletion: what a person has asked of a plan, between
// its steps. The plan is processing until it is over. It starts no run, so any controller
// sees it through.
//
//	Rehearsing -> RollingBack        Staging -> Applying        Pushing        Moving        Deleting
//
// Rehearsing and Staging change nothing. If one fails, the plan stands as it did before.
type Errand struct {
	// Request is chosen by the client, so that asking again does nothing more.
	Request string `json:"request"`
	// Activity is what is still needed of the terminal; Idle once the errand is over.
	Activity Activity `json:"activity,omitempty"`
	// Failure is why the errand was given up or, if it still has an Activity, is stuck.
	Failure *fault.Error `json:"failure,omitempty"`
	// By names the client that asked for a deletion, whose event is all that will be left.
	By  string   `json:"by,omitempty"`
	Was Standing `json:"was,omitzero"`

	// CheckpointID is the checkpoint that a rollback goes to, or that a person took.
	CheckpointID string            `json:"checkpoint_id,omitempty"`
	Rewind       checkpoint.Rewind `json:"rewind,omitzero"`
	// UndoID is the checkpoint of how things were before.
	UndoID string          `json:"undo_id,omitempty"`
	Move   checkpoint.Move `json:"move,omitzero"`
	// Discarded names the steps that a rollback took back, and Kept the paths that it left alone.
	Discarded []string          `json:"discarded,omitempty"`
	Kept      []checkpoint.Path `json:"kept,omitempty"`

	Apply ApplyOptions `json:"apply,omitzero"`
	// Dir is set for an apply that a client makes, to a directory of its own.
	Dir string `json:"dir,omitempty"`
	// To is where a move goes.
	To Place `json:"to,omitzero"`
	// Warning is what a deletion could not free, and Expired says that nobody asked for it.
	Warning string `json:"warning,omitempty"`
	Expired bool   `json:"expired,omitempty"`
}

// Standing is what an errand that comes to nothing puts back.
type Standing struct {
	Phase       Phase  `json:"phase"`
	State       State  `json:"state"`
	Paused      bool   `json:"paused,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"`
	Error       string `json:"error,omitempty"`
}

// Receipt is the part of it that answers the request.
func (e Errand) Receipt() checkpoint.Receipt {
	return checkpoint.Receipt{
		Request: e.Request, Doing: string(e.Activity), Failure: e.Failure, CheckpointID: e.CheckpointID,
		UndoID: e.UndoID, Move: e.Move, Discarded: e.Discarded, Kept: e.Kept, Warning: e.Warning,
	}
}

const rollingBack = "rolling back"

// Doing names the errand in hand, for people; empty if there is none.
func (p Plan) Doing() string {
	switch p.Errand.Activity {
	case Rehearsing, RollingBack:
		return rollingBack
	case Staging, Applying, Pushing:
		return "applying"
	case Moving:
		return "moving"
	case Deleting:
		return "deleting"
	default:
		return ""
	}
}

// Occupied reports whether an errand is under way, which another has to wait for.
func (p Plan) Occupied() bool { return !p.Errand.Receipt().Settled() }

func (p Plan) occupied(verb string) error {
	return fault.Refusal("occupied", "plan %s cannot be %s while it is %s; wait with: agentsctl plan wait %[1]s", p.ID, verb, p.Doing())
}

// errandWaits reports whether an errand has yet to take the plan's own activity over.
func (p Plan) errandWaits() bool {
	return p.Errand.Activity != Idle && p.Errand.Activity != RollingBack
}

// errandOverrides is errandWaits, but for a move and a rollback of single paths. Those keep
// the sandbox, so they let the step in hand be undone first.
func (p Plan) errandOverrides() bool {
	return p.errandWaits() && (len(p.Errand.Rewind.Paths) == 0 && p.Errand.Activity != Moving || p.Activity == Idle)
}

// errandIsDue also needs every process of the plan to be gone.
func (m *Machine) errandIsDue() bool {
	return m.Plan.errandOverrides() && m.Plan.Try.Leftover == nil && (m.Run == nil || !m.Run.HoldsSlot())
}

// stopping reports whether the plan is to start no further run.
func (p Plan) stopping() bool { return p.Halting || p.errandWaits() }

func (m *Machine) undertake(errand Errand) {
	p := &m.Plan
	errand.Was = Standing{p.Phase, p.State, p.Paused, p.Interrupted, p.Error}
	p.Errand, p.State, p.Error, p.Interrupted, p.Halting = errand, Processing, "", false, false
	m.newIntent()
}

func (m *Machine) finishErrand(outcome checkpoint.Outcome) {
	switch activity := m.Plan.Errand.Activity; {
	case activity == Applying:
		m.finishApplying(outcome)
	case outcome.Error != nil:
		m.dropErrand(outcome.Error)
	case activity == Rehearsing:
		m.rewind(outcome.Rehearsal)
	case activity == Staging:
		m.staged(outcome.Delivered)
	case activity == Pushing:
		m.Plan.Delivered = outcome.Delivered
		m.Plan.Delivered.Branch = m.Plan.Errand.Apply.Branch
		m.applied()
	case activity == Moving:
		m.moved(outcome.Sandbox, outcome.Copied)
	case activity == Deleting:
		m.erase(outcome.Warning)
	}
}

// dropErrand gives up an errand that has changed nothing.
func (m *Machine) dropErrand(cause *fault.Error) {
	p := &m.Plan
	e, failure := &p.Errand, *cause
	kind, lead := event.ApplyFailed, "nothing was applied: "
	switch e.Activity {
	case Rehearsing:
		kind, lead = event.RollbackFailed, "nothing was rolled back, and the sandbox was not touched: "
		if e.Was.State == Processing {
			lead = "nothing was rolled back: "
			failure.Message += "\nThe plan was stopped for it, as by Ctrl-C. " + ToGoOn(p.ID)
		}
	case Pushing:
		lead = "the push failed: "
	case Moving:
		kind, lead, p.Paused = event.MoveFailed, "the plan was not moved, and stays on "+p.Terminal+": ", true
		m.leave(e.To)
	case Deleting:
		kind, lead = event.Warning, "the plan was not deleted: "
	default:
	}
	failure.Message = lead + failure.Message
	e.Activity, e.Failure = Idle, &failure
	m.newIntent()
	m.emit(kind, "%s", failure.Message)
	if e.Was.State != Processing {
		p.Phase, p.State, p.Paused, p.Interrupted, p.Error = e.Was.Phase, e.Was.State, e.Was.Paused, e.Was.Interrupted, e.Was.Error
	} else if p.Activity == Idle {
		m.advance(0)
	}
	if kind == event.ApplyFailed && e.Request == "" && e.Dir == "" { // Nobody is waiting for the answer.
		p.Error = failure.Message + "\n" + ToApply(p.ID)
	} else if kind == event.MoveFailed {
		p.Error = failure.Message
	}
}

// failErrand is the errand's part in Fail. One that has begun to change things stays, for
// a resume to finish.
func (m *Machine) failErrand(reason string) {
	switch e := &m.Plan.Errand; e.Activity {
	case Idle:
	case RollingBack, Applying:
		e.Failure = fault.New(fault.Failed, "%s\n%s", reason, ToGoOn(m.Plan.ID))
	default:
		m.dropErrand(fault.New(fault.Failed, "%s", reason))
	}
}

// Delete ends a plan that is at rest, and has its sandbox, checkpoints and logs removed.
func (m *Machine) Delete(request string) error {
	if err := m.Deletable(); err != nil {
		return err
	}
	if !m.Plan.State.final() {
		if err := m.Cancel(); err != nil {
			return err
		}
	}
	m.undertake(Errand{Request: request, Activity: Deleting, By: m.By})
	return nil
}

// Untouched reports whether the plan can have nothing on its terminal.
func (m *Machine) Untouched() bool { return m.Plan.Phase == Action && !m.settings().Source.Uploaded }

// Forget is Delete with no word to the terminal, where the plan's files stay.
func (m *Machine) Forget(request string) error {
	err := m.Deletable()
	if err == nil {
		m.Plan.Errand = Errand{Request: request}
		m.erase("")
	}
	return err
}

// Deletable returns why the plan cannot be deleted now; nil if it can.
func (m *Machine) Deletable() error {
	switch p := m.Plan; {
	case p.Occupied():
		return p.occupied("deleted")
	case p.Errand.Activity == Applying:
		return p.halfApplied("deleted")
	case p.State == Cancelled && m.Run != nil:
		return fault.New(fault.Refused, "plan %s cannot be deleted until its run %s is confirmed stopped; "+
			"wait, or if the terminal is gone: agentsctl terminal abandon %s", p.ID, m.Run.ID(), p.Terminal)
	case p.Driven() || m.Run != nil && m.Run.HoldsSlot():
		return fault.New(fault.Refused, "plan %s is running, so it cannot be deleted; first: agentsctl plan cancel %[1]s", p.ID)
	}
	return nil
}

func (m *Machine) erase(warning string) {
	m.Changes.Erased, m.Plan.Errand.Activity, m.Plan.Errand.Warning = true, Idle, warning
	m.leaveAll()
	m.Changes.Events, m.By = nil, cmp.Or(m.By, m.Plan.Errand.By)
	if m.Plan.Errand.Expired {
		m.emit(event.PlanDeleted, "plan %s (%s) deleted, as it was older than `retention`", m.Plan.Name, m.Plan.ID)
	} else {
		m.emit(event.PlanDeleted, "plan %s (%s) deleted", m.Plan.Name, m.Plan.ID)
	}
}
