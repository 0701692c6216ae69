package work

import "agentsctl/domain/fault"

// Activity is what an owner is doing, or will continue with when it is resumed. An activity that changes anything on a terminal
// is committed before it begins.
type Activity string

// The activities that plans and issues both have. Each has more of its own.
const (
	// Idle means that nothing is being done to the workspace.
	Idle Activity = ""
	// Preparing makes the workspace and its first checkpoint.
	Preparing Activity = "preparing"
	// Working means that the owner has a run, which the dispatcher starts.
	Working Activity = "working"
	// Saving checkpoints what a run has done.
	Saving Activity = "saving"
	// Pushing pushes a branch.
	Pushing Activity = "pushing"
)

// Operation is a piece of work on a terminal, with all of its arguments. Performing one again is harmless.
type Operation interface {
	// Target returns the workspace that the operation is about.
	Target() Workspace
	// StartsWork reports whether the operation is new work, and so has to wait while the terminal accepts none.
	StartsWork() bool
}

// Result is what an operation gives back.
type Result interface{ isResult() }

// Returns is an operation whose result has the type R.
type Returns[R Result] interface {
	Operation
	returns(R)
}

// Done is the result of an operation that has nothing to report.
type Done struct{}

func (Done) isResult() {}

// Outcome is how an operation ended: with a Result, or with an Error.
type Outcome struct {
	// Intent and Era are those of the operation's workspace.
	Intent, Era uint64
	Result      Result
	Error       *fault.Error
}

// OutcomeOf returns the Outcome of an operation, with the operation's intent and era.
func OutcomeOf(operation Operation, result Result, err error) Outcome {
	w := operation.Target()
	return Outcome{Intent: w.Intent, Era: w.Era, Result: result, Error: fault.From(err)}
}

// Handler is all that an owner of the type M does in one activity.
type Handler[M Owner] struct {
	due       func(M) Operation
	succeeded func(M, Result)
	failed    func(M, *fault.Error)
}

// Handle makes a Handler from three functions: due describes the operation, succeeded handles its result, and failed handles its
// error. The compiler checks that succeeded takes the type of result that the operation returns.
func Handle[M Owner, O Returns[R], R Result](due func(M) O, succeeded func(M, R), failed func(M, *fault.Error)) Handler[M] {
	return Handler[M]{
		due:       func(m M) Operation { return due(m) },
		succeeded: func(m M, result Result) { succeeded(m, result.(R)) },
		failed:    failed,
	}
}

// Activities has a handler for each activity in which an owner needs a terminal.
type Activities[M Owner] map[Activity]Handler[M]

// Due returns the operation of an activity; nil if it has none.
func (table Activities[M]) Due(m M, activity Activity) Operation {
	if handler, found := table[activity]; found {
		return handler.due(m)
	}
	return nil
}

// Finish gives an outcome to the activity's handler. It reports false, and changes nothing,
// if the owner has moved on since the operation began.
func (table Activities[M]) Finish(m M, activity Activity, outcome Outcome) bool {
	handler, found := table[activity]
	base := m.Core().base
	if !found || outcome.Intent != base.Intent || outcome.Era != base.Era {
		return false
	}
	if outcome.Error != nil {
		handler.failed(m, outcome.Error)
	} else {
		handler.succeeded(m, outcome.Result)
	}
	return true
}
