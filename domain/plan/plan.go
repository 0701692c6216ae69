// Package plan decides what happens to a plan next. It reads no clock, disk or
// network, and only describes effects: the leader performs them, possibly more
// than once.
//
// A step goes through these activities. Each that changes anything on the terminal
// is committed before it begins:
//
//	Working -> Verifying -> Saving -> the next step
//	   |           |
//	   +-----------+-> SavingTry -> Working again, Returning, or errored
//	   |           |
//	   +-----------+-> SavingFailure -> Restoring -> Working again, Returning, or errored
//	   |
//	   +-> SavingCutOff -> Working again, or errored
//
// Before Working, a step with an `if` is Deciding, and a review is Diffing. Returning leads to an earlier step.
// The activity outlasts an error, so a resume goes on from exactly there. The table in
// activities.go says what each activity asks of the terminal, and what follows it.
package plan

import (
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Phase is the part of its life that a plan is in.
type Phase string

const (
	// Action is a plan that was created and not started.
	Action Phase = "action"
	// Strategize decides what the steps are. A plan whose file lists its steps skips this phase.
	Strategize Phase = "strategize"
	// Execute runs the steps in the sandbox.
	Execute Phase = "execute"
	// Apply brings the result to the source.
	Apply Phase = "apply"
)

// State is the state of a plan within its phase, or of one of its steps.
type State string

// The states. The last three are final.
const (
	Queued      State = "queued"
	Processing  State = "processing"
	Errored     State = "errored"
	Complete    State = "complete"
	Applied     State = "applied"
	Cancelled   State = "cancelled"
	Constrained State = "constrained"
)

func (s State) final() bool { return s == Applied || s == Cancelled || s == Constrained }

// Plan is the part of a plan that changes as it runs. Its size does not depend
// on the number of steps, which are stored apart.
type Plan struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Terminal  string    `json:"terminal"`
	Session   string    `json:"session,omitempty"`
	Sandbox   string    `json:"sandbox,omitempty"`
	CreatedAt time.Time `json:"created_at"`

	// Workspace is set once the plan has moved. Others are the places that the plan has left, or tried to move to.
	Workspace string  `json:"workspace,omitempty"`
	Others    []Place `json:"others,omitempty"`
	// Mirrors lists terminals. The first that is not the plan's own terminal gets copies of its checkpoints.
	Mirrors []string `json:"mirrors,omitempty"`
	// Seed is the tree of a source that was uploaded. SeedTimes is the tree that holds the times of its files.
	Seed      string `json:"seed,omitempty"`
	SeedTimes string `json:"seed_times,omitempty"`
	// Remade says that Workspace is set only because the plan began again, after its root was wiped.
	Remade bool `json:"remade,omitempty"`
	// Wipe is set from when the plan's terminal is abandoned, until its sandbox is found or made again.
	Wipe Wipe `json:"wipe,omitempty"`
	// Stranded describes each old sandbox that a move kept, because it has files that exist nowhere else.
	Stranded []string `json:"stranded,omitempty"`

	Phase Phase  `json:"phase"`
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
	// Paused keeps the next step from starting.
	Paused bool `json:"paused,omitempty"`
	// ResumedAt is when a person last had the plan go on, which outranks any earlier pause that its terminal has noted.
	ResumedAt time.Time `json:"resumed_at,omitzero"`
	// Environment is the fingerprint of the environment that its runs are to get on `local`.
	Environment string `json:"environment,omitempty"`
	// Interrupted means that no controller is driving the plan, although the plan itself has not failed.
	Interrupted bool `json:"interrupted,omitempty"`
	// Halting means that Ctrl-C was pressed and the step is being stopped and undone.
	Halting bool `json:"halting,omitempty"`

	work.Base
	Try  Try  `json:"try,omitzero"`
	Undo Undo `json:"undo,omitzero"`
	// Round is set while the plan goes through steps again.
	Round Round `json:"round,omitzero"`
	// Returns counts, by the index of a step, how often it has sent the plan back since a person last acted.
	Returns map[int]int `json:"returns,omitempty"`
	// Unsent holds the follow-ups that have yet to reach their step.
	Unsent []FollowUp `json:"unsent,omitempty"`
	// ByHand has the latest work.Edit.Paths of the edits that were made on the plan's current terminal.
	ByHand []checkpoint.Path `json:"by_hand,omitempty"`
	// Unchecked says that the sandbox may have changed since it was last saved, by hand or by a rollback.
	Unchecked bool `json:"unchecked,omitempty"`
	// Request is the last request that a person made.
	Request Request `json:"errand,omitzero"`

	// Proposal serves as the current step until an agent has proposed the real steps.
	Proposal Step `json:"proposal,omitzero"`
	// Approved lets proposed steps start without waiting for a person.
	Approved      bool `json:"approved,omitempty"`
	ApplyWhenDone bool `json:"apply_when_done,omitempty"`
	// FirstApply is the date of the commit that a push makes, so that a retry makes the same commit.
	FirstApply time.Time            `json:"first_apply,omitzero"`
	Delivered  checkpoint.Delivered `json:"delivered,omitzero"`
	Pull       Pull                 `json:"pull,omitzero"`

	TotalSteps int `json:"total_steps"`
	// LastCompleted is the index of the last completed step, or -1.
	LastCompleted int `json:"last_completed_step"`
	// LastGood is what a failed step is undone to.
	LastGood Position `json:"last_good,omitzero"`
	// Baseline is the tree of the sandbox before any step.
	Baseline string `json:"baseline,omitempty"`
	// Commit is the commit that was cloned, or that a directory had checked out when it was copied.
	Commit string `json:"commit,omitempty"`
	// Undoable is false with `checkpoint: false`.
	Undoable bool `json:"undoable"`

	Threads map[string]run.Thread `json:"threads,omitempty"`
	Usage   run.Usage             `json:"usage,omitzero"`
	// Took is the total time of the plan's runs. A rollback lowers neither Took nor Usage.
	Took time.Duration `json:"took,omitempty"`
	// Decisions is the counter from which the ids of steps are made. It never goes down.
	Decisions int `json:"decisions"`
}

// Position is a checkpoint and the decision that led to it.
type Position struct {
	CheckpointID string `json:"checkpoint_id"`
	DecisionID   string `json:"decision_id,omitempty"`
	// Tree is the checkpoint's tree, updated with any single paths that were rolled back since.
	Tree string `json:"tree"`
	// Edit and Began are as in checkpoint.Record.
	Edit  bool   `json:"edit,omitempty"`
	Began string `json:"began,omitempty"`
}

// Undo records the tree change that Restoring or RollingBack is making, and what to do afterwards.
type Undo struct {
	TreeChange checkpoint.TreeChange `json:"move"`
	// Notice is the message to emit once the tree change is made.
	Notice string `json:"notice,omitempty"`
	// Complete says that the plan was complete before the rollback, and stays complete.
	Complete bool `json:"complete,omitempty"`
	// Stopped says that the sandbox is back in the middle of a step, which a resume undoes first.
	Stopped bool `json:"stopped,omitempty"`
}

// Try is the bookkeeping for the current step. It is cleared when the step completes.
type Try struct {
	// Failures counts the failed tries that spent the step's retries.
	Failures int `json:"failures,omitempty"`
	// CutOffs counts the agent runs that were cut off. These do not use up the step's retries.
	CutOffs int `json:"cut_offs,omitempty"`
	// Unchanged counts the latest tries in a row that were kept, and changed no file.
	Unchanged int `json:"unchanged,omitempty"`
	// OnlyVerify says that a person has done the step's work, so that only its check is to run.
	OnlyVerify bool `json:"only_verify,omitempty"`
	// RunBeforeVerify is the number of a run that had begun by then. However that ends, the check follows it.
	RunBeforeVerify int `json:"run_before_verify,omitempty"`
	// Admitted says that the step's `if` has succeeded.
	Admitted bool `json:"admitted,omitempty"`
	// Passed says that only the step's checkpoint is left to take.
	Passed bool `json:"passed,omitempty"`
	// Question is what the step asks of a person.
	Question Question `json:"question,omitzero"`
	// Return is set once the step has failed, and is to send the plan back.
	Return *Return `json:"return,omitempty"`
	// SameThread says that the next run goes on with this try, so that it keeps the thread even with `thread: new`.
	SameThread bool `json:"same_thread,omitempty"`
	// FailedCheck is the run directory of the step's last check, if that failed and is on the plan's terminal.
	FailedCheck string `json:"failed_check,omitempty"`
	// Rebuilt says that the thread was already replaced once.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Dirty says that the sandbox may hold unfinished work of this step.
	Dirty bool `json:"dirty,omitempty"`
	// Left is the tree of the sandbox with that work, if it was saved and no run has started since.
	Left string `json:"left,omitempty"`
	// NotBefore is when the next try may start, while its run is yet to be queued.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Discard says that the step was replaced, so its run's work counts for nothing.
	Discard bool `json:"discard,omitempty"`
	// GiveUp is the plan's error once the failed try is undone or saved.
	GiveUp string `json:"give_up,omitempty"`
	// Note tells an agent what became of its last try.
	Note string `json:"note,omitempty"`
	// Abandoned is a run on an abandoned terminal, whose end nobody has confirmed.
	Abandoned *run.Run `json:"leftover,omitempty"`
}

// renew resets the counts, so that the step has all of its retries again.
func (t *Try) renew() {
	t.Failures, t.CutOffs, t.Unchanged = 0, 0, 0
	t.Rebuilt, t.OnlyVerify = false, false
	t.GiveUp = ""
}

// Step is one step and what has become of it.
type Step struct {
	Index      int      `json:"index"`
	Spec       StepSpec `json:"spec"`
	DecisionID string   `json:"decision_id"`
	State      State    `json:"state"`
	Message    string   `json:"message,omitempty"`
	// Skipped says that the step is complete because its `if` did not succeed.
	Skipped bool `json:"skipped,omitempty"`
	// AfterRun is the number of the plan's last run when the step completed, or when a rollback brought it back.
	AfterRun int `json:"after_run,omitempty"`
	// FollowUps holds what people have said to the step's agent. The first Done of them were there when the step last completed.
	FollowUps []FollowUp `json:"follow_ups,omitempty"`
	Done      int        `json:"follow_ups_done,omitempty"`
	// Earlier is how a script last completed, once it is queued again.
	Earlier Completion `json:"earlier,omitzero"`
	// Failure, Detail and FailedVerify describe the latest failure, until the step completes.
	FailedVerify bool      `json:"failed_verify,omitempty"`
	Failure      run.Class `json:"failure,omitempty"`
	Detail       string    `json:"detail,omitempty"`
	Denied       []string  `json:"denied,omitempty"`
	CheckpointID string    `json:"checkpoint_id,omitempty"`
	// EditID is the checkpoint of a person's edit, if the step completed from one.
	EditID string `json:"edit_id,omitempty"`
	// Run is the id of the run with the most useful log: the last run that did the step's work, or the check that then failed.
	Run string `json:"run,omitempty"`
	// Container is the container of the step's last run.
	Container run.Container `json:"container,omitzero"`
	Usage     run.Usage     `json:"usage,omitzero"`
	StartedAt time.Time     `json:"started_at,omitzero"`
	EndedAt   time.Time     `json:"ended_at,omitzero"`
}

// Settings is the part of a plan that its steps share and running does not change.
type Settings struct {
	Source     config.Source     `json:"source,omitzero"`
	Checkpoint checkpoint.Policy `json:"checkpoint,omitzero"`
	Copy       checkpoint.Copy   `json:"copy,omitzero"`
	Forge      config.Tracker    `json:"forge,omitzero"`
	// Submodules are those that the sandbox began with, where the source is a directory.
	Submodules []checkpoint.Submodule `json:"submodules,omitempty"`
	// SubmodulesKnown distinguishes a sandbox that began with no submodules from a sandbox whose submodules were not recorded.
	SubmodulesKnown bool `json:"submodules_known,omitempty"`
	// SourceOn is the terminal that has the source's directory, once the plan has moved.
	SourceOn string `json:"source_on,omitempty"`
	// Container is the default for steps that do not set their own.
	Container container.Choice `json:"container,omitempty"`
	// Place is the folder of a named devcontainer, which is used in place of a sandbox.
	Place string `json:"place,omitempty"`
	// Shell is the default for steps that do not set their own.
	Shell string `json:"shell,omitempty"`
	// Strict makes a script fail at its first failing command. It is false for a plan that was stored by an older release, in
	// which only a script's last command could fail it.
	Strict bool `json:"strict,omitempty"`
	// Access is for every step.
	run.Access
	// NamedSecrets has the secrets that any step or its agent names. Other steps do not get them, and mask them.
	NamedSecrets []string `json:"named_secrets,omitempty"`
	// Goal is what an agent is to propose the steps for.
	Goal string `json:"goal,omitempty"`
	// Protect holds patterns in gitignore syntax.
	Protect []string `json:"protect,omitempty"`
	Budget  Budget   `json:"budget,omitzero"`
	// Args holds the file's defaults with Given laid over them.
	Args  map[string]string `json:"args,omitempty"`
	Given map[string]string `json:"given,omitempty"`
	// TerminalInFile is the file's own choice, which --terminal may have overridden.
	TerminalInFile string `json:"terminal_in_file,omitempty"`
}

// Ended reports whether the plan has come to the end of its steps, or was ended.
func (p Plan) Ended() bool { return p.State.final() || p.State == Complete && p.Phase != Strategize }

// NextStep is the index of the first step that is not complete.
func (p Plan) NextStep() int { return p.LastCompleted + 1 }

func (p Plan) hasCurrentStep() bool { return p.Proposing() || p.NextStep() < p.TotalSteps }

// Driven reports whether the controller should be moving the plan forward.
func (p Plan) Driven() bool { return p.State == Processing && !p.Interrupted }
