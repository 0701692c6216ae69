// Package api is the contract between a controller and its clients: JSON over HTTP.
package api

import (
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// None is the request or the reply of a call that needs none.
type None struct{}

// Ref names a plan by its id or a unique prefix of it, an issue by its key, or anything else by its name.
type Ref struct {
	ID string `json:"id"`
}

// Plan is a plan as people and scripts see it.
type Plan struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	Phase       plan.Phase `json:"phase"`
	State       plan.State `json:"state"`
	Paused      bool       `json:"paused"`
	Interrupted bool       `json:"interrupted"`
	Error       string     `json:"error"`
	// Waiting is what keeps a processing plan from going on, if anything does.
	Waiting string `json:"waiting"`
	// Needs is what a queued plan waits for from a person, if anything. Question is then what it asks.
	Needs    plan.Need `json:"needs"`
	Question string    `json:"question,omitempty"`
	AskedAt  time.Time `json:"asked_at,omitzero"`
	// Doing is "rolling back", "applying", "moving" or "deleting", until that is finished.
	Doing             string `json:"doing"`
	Terminal          string `json:"terminal"`
	Sandbox           string `json:"sandbox"`
	Session           string `json:"session"`
	TotalSteps        int    `json:"total_steps"`
	LastCompletedStep int    `json:"last_completed_step"`
	LastCheckpointID  string `json:"last_checkpoint_id"`
	// Run is the id of a run that may have a process now.
	Run       string    `json:"run"`
	Usage     run.Usage `json:"usage"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`

	// The fields below are left out of lists and of Progress.
	Source string `json:"source,omitempty"`
	// Uploaded says that Source is on the machine that started the plan.
	Uploaded bool               `json:"uploaded,omitempty"`
	Copy     checkpoint.Copy    `json:"copy,omitzero"`
	Mirror   *work.MirrorStatus `json:"mirror,omitempty"`
	Goal     string             `json:"goal,omitempty"`
	Applied  *Applied           `json:"applied,omitempty"`
	Steps    []Step             `json:"steps,omitzero"`

	Forge       config.Tracker    `json:"forge,omitzero"`
	PullRequest *PullRequest      `json:"pull_request,omitempty"`
	Threads     []plan.OpenThread `json:"threads,omitempty"`
}

// Applied describes the result of applying a Plan.
type Applied struct {
	Message string `json:"message"`
	// Changes counts the paths that were changed. Ignored counts the paths that were left out because git ignores them.
	Changes int `json:"changes"`
	Ignored int `json:"ignored"`
	// Merged lists the files that had also changed in the source, and got the changes of both.
	Merged []checkpoint.Path `json:"merged"`
	// CheckpointID names the checkpoint of what the source directory had at the changed paths before the apply.
	CheckpointID string   `json:"checkpoint_id"`
	Branch       string   `json:"branch"`
	Commit       string   `json:"commit"`
	Unfinished   []string `json:"unfinished_steps"`
}

// Moving reports whether the plan will change soon, with no help from a person.
func (p Plan) Moving() bool {
	stopping := p.State == plan.Cancelled && p.Run != "" && p.Waiting == ""
	return stopping || p.State == plan.Processing && !p.Interrupted
}

// Step is one step of a Plan.
type Step struct {
	Name       string        `json:"name"`
	DecisionID string        `json:"decision_id"`
	State      plan.State    `json:"state"`
	Message    string        `json:"message"`
	Kind       plan.StepKind `json:"kind"`
	// Skipped says that the step is complete because its `if` did not succeed.
	Skipped   bool            `json:"skipped"`
	FollowUps []plan.FollowUp `json:"follow_ups"`
	// Failure is the class of the step's last failure, and Detail explains it. FailedVerify says that it was its check's.
	FailedVerify bool      `json:"failed_verify"`
	Failure      run.Class `json:"failure"`
	Detail       string    `json:"detail"`
	Agent        string    `json:"agent"`
	Denied       []string  `json:"denied,omitempty"`
	CheckpointID string    `json:"checkpoint_id"`
	// Run is the id of the last run that did the step's work, or else of the check that failed the step.
	Run       string    `json:"run"`
	Usage     run.Usage `json:"usage"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Contained
	// Spec is given for a step that an agent proposed.
	Spec *plan.StepSpec `json:"spec,omitempty"`
}

// Contained says in which container a run took place. ContainerID and Image are empty for a run on the host.
type Contained struct {
	ContainerID string `json:"container_id"`
	Image       string `json:"image"`
	TimedOut    bool   `json:"timed_out"`
}

// IDLength is the length of every plan's id, so that none is a prefix of another.
const IDLength = 12

// Create asks for a new plan.
type Create struct {
	// ID is chosen by the client, so that sending the request again creates nothing more.
	ID    string     `json:"id"`
	Draft plan.Draft `json:"draft"`
	// Session names the session that will own the containers which the plan starts.
	Session string `json:"session,omitempty"`
	// Attends says that the client follows the plan to its end, and so can then apply the result to an uploaded source.
	Attends bool `json:"attends,omitempty"`
	// Apply has the plan applied as soon as its steps are complete.
	Apply bool `json:"apply,omitempty"`
}

// Drive asks for a plan to be set going.
type Drive struct {
	Ref
	// Uploaded is the tree of the uploaded source, if the plan needs one to start. The plan's terminal must already have all of
	// the tree's objects.
	Uploaded string `json:"uploaded,omitempty"`
	// Times is the tree that holds the modification times of the uploaded files.
	Times string `json:"times,omitempty"`
	// Env is for runs on the local terminal. It is kept in memory only.
	Env []string `json:"env,omitempty"`
	// Fixed is for a resume. It replaces the steps that are not complete.
	Fixed *plan.Draft `json:"fixed,omitempty"`
	// OnlyVerify is for a resume. It keeps the files as they are, and runs only the current step's check.
	OnlyVerify bool `json:"only_verify,omitempty"`
	// Reply is for a follow-up, an approval or a rejection.
	Reply plan.Reply `json:"reply,omitzero"`
	// Approve is for a start. It lets the steps that an agent proposes run without a person's review.
	Approve bool `json:"approve,omitempty"`
}

// Driven answers Drive.
type Driven struct {
	Plan Plan `json:"plan"`
	// After is the value to pass as Follow.After to get the events from this request on.
	After uint64 `json:"after"`
	// NeedsAwake says that the controller is on the client's machine but the terminal is not. Later steps then start only while
	// the client's machine is awake.
	NeedsAwake bool `json:"needs_awake"`
}

// Follow asks for a plan's events after the one whose Seq is After.
type Follow struct {
	Ref
	After uint64 `json:"after"`
	// NoEvents leaves the events out, so that the call returns early only if the plan stops.
	NoEvents bool `json:"no_events"`
	// Wait is how long to wait for an event if there is none.
	Wait time.Duration `json:"wait"`
}

// Progress answers Follow. Unless More is set, Plan is as of the last of Events.
type Progress struct {
	Plan   Plan          `json:"plan"`
	Events []event.Event `json:"events"`
	More   bool          `json:"more"`
	// Launching says that the event for the start of Plan.Run is yet to come.
	Launching bool `json:"launching,omitempty"`
}

// ListEvents asks for the events whose Seq is greater than After. Plan may name a plan or an issue; nil means all events.
type ListEvents struct {
	Plan  *Ref   `json:"plan,omitempty"`
	After uint64 `json:"after"`
	// Wait is how long to wait for an event if there is none.
	Wait time.Duration `json:"wait"`
}

// Events answers ListEvents.
type Events struct {
	Events []event.Event `json:"events"`
	More   bool          `json:"more"`
	// Ended says that the plan is complete or in a final state, or that the issue is closed.
	Ended bool `json:"ended"`
}

// ListRuns asks for the started runs of a plan or an issue, beginning with run number From. If ID names a run, only that run is
// listed.
type ListRuns struct {
	Ref
	From int `json:"from"`
}

// Runs answers ListRuns.
type Runs struct {
	// Plan is left out for an issue.
	Plan Plan  `json:"plan,omitzero"`
	Runs []Run `json:"runs"`
	// Only says that a single run was asked for. Moving says that more runs may start with no help from a person.
	Only   bool `json:"only"`
	Moving bool `json:"moving"`
}

// Run is one run of a plan or an issue.
type Run struct {
	ID      string    `json:"id"`
	Number  int       `json:"number"`
	Title   string    `json:"title"`
	Dir     string    `json:"dir"`
	Ended   bool      `json:"ended"`
	Failure run.Class `json:"failure"`
	// Verifies says that the run is the check of a step.
	Verifies bool      `json:"verifies"`
	ExitCode *int      `json:"exit_code"`
	Usage    run.Usage `json:"usage"`
	Contained
}

// ReadLog asks for a run's output from the given offsets.
type ReadLog struct {
	Run    string `json:"run"`
	Stdout int64  `json:"stdout"`
	Stderr int64  `json:"stderr"`
}

// Log answers ReadLog.
type Log struct {
	Kind   run.Kind `json:"kind"`
	Stdout Chunk    `json:"stdout"`
	Stderr Chunk    `json:"stderr"`
	// Ended says that the logs will grow no more.
	Ended bool `json:"ended"`
}

// Chunk is part of a log whose whole length is Size.
type Chunk struct {
	Data []byte `json:"data"`
	Size int64  `json:"size"`
}

// Status is the controller's heartbeat. Its lists are never null.
type Status struct {
	At        time.Time  `json:"at"`
	Inflight  []Flight   `json:"inflight"`
	Launching []Flight   `json:"launching"`
	Waiting   []Wait     `json:"waiting"`
	Down      []string   `json:"down"`
	Errors    []string   `json:"errors"`
	Terminals []Terminal `json:"terminals"`
	Projects  []Project  `json:"projects"`
	// Kept counts the finished plans and issues that have been kept past the retention period.
	Kept int `json:"kept"`
	// PausedAgents lists the agents that are paused by a usage limit or a failed login.
	PausedAgents []dispatch.Hold `json:"paused_agents"`
	Controller   Controller      `json:"controller"`
}

// Flight is a run that holds a slot.
type Flight struct {
	Run      string    `json:"run"`
	Terminal string    `json:"terminal"`
	Title    string    `json:"title"`
	Dir      string    `json:"dir"`
	Since    time.Time `json:"since"`
}

// Wait is a plan that is held up.
type Wait struct {
	Plan   string `json:"plan"`
	Reason string `json:"reason"`
}

// Controller describes the process that answered.
type Controller struct {
	// Node is the controller's name in its cluster, or `local`.
	Node string `json:"node"`
	PID  int    `json:"pid"`
	// OnDemand marks a controller that a command started, and that exits when it is idle.
	OnDemand bool      `json:"on_demand"`
	Epoch    run.Epoch `json:"epoch"`
	// Superseded says that a terminal has seen a later epoch, so this controller has stopped all effects.
	Superseded bool `json:"superseded"`
}

// ConfigFile is a config file and the directory that it is in.
type ConfigFile struct {
	File document.File `json:"file"`
	Dir  string        `json:"dir"`
}

// Stop asks the controller to end.
type Stop struct {
	// HandOver says that a server will replace this controller at once.
	HandOver bool `json:"hand_over"`
}

// Stopping answers Stop.
type Stopping struct {
	// Envs is set in a hand-over. It holds each plan's Drive.Env, which is never stored and would otherwise be lost.
	Envs map[string][]string `json:"envs,omitempty"`
}
