// Package api is the contract between a controller and its clients: JSON over HTTP.
package api

import (
	"time"

	"agentsctl/domain/checkpoint"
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

	// The rest is left out of lists and of progress.
	Source string `json:"source,omitempty"`
	// Uploaded says that Source is on the machine that started the plan.
	Uploaded bool               `json:"uploaded,omitempty"`
	Copy     checkpoint.Copy    `json:"copy,omitzero"`
	Mirror   *work.MirrorStatus `json:"mirror,omitempty"`
	Goal     string             `json:"goal,omitempty"`
	Applied  *Applied           `json:"applied,omitempty"`
	Steps    []Step             `json:"steps,omitzero"`
}

// Applied is what became of an applied Plan's changes.
type Applied struct {
	Message string `json:"message"`
	// Changes counts the paths that were changed, and Ignored those left out because git ignores them.
	Changes int `json:"changes"`
	Ignored int `json:"ignored"`
	// CheckpointID holds what a directory had at those paths before.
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
	Name       string     `json:"name"`
	DecisionID string     `json:"decision_id"`
	State      plan.State `json:"state"`
	Message    string     `json:"message"`
	// Failure is the class of the step's last failure, and Detail explains it.
	Failure      run.Class `json:"failure"`
	Detail       string    `json:"detail"`
	Agent        string    `json:"agent"`
	Denied       []string  `json:"denied,omitempty"`
	CheckpointID string    `json:"checkpoint_id"`
	// Run is the id of the last run that did its work, or else of the check that failed it.
	Run       string    `json:"run"`
	Usage     run.Usage `json:"usage"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Contained
	// Spec is given for a step that an agent proposed.
	Spec *plan.StepSpec `json:"spec,omitempty"`
}

// Contained says in which container a run was; the first two are empty for the host.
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
	// Session is the one that the containers that it starts belong to.
	Session string `json:"session,omitempty"`
	// Attends says that the client stays until the plan's end, and then applies a source that it has uploaded.
	Attends bool `json:"attends,omitempty"`
	// Apply has the plan applied as soon as its steps are complete.
	Apply bool `json:"apply,omitempty"`
}

// Drive asks for a plan to be started or resumed.
type Drive struct {
	Ref
	// Uploaded is the tree of the source, for a start that needs one. The plan's terminal has all of it.
	Uploaded string `json:"uploaded,omitempty"`
	// Times is the tree of its files' times.
	Times string `json:"times,omitempty"`
	// Env is for runs on the local terminal. It is kept in memory only.
	Env []string `json:"env,omitempty"`
	// Fixed replaces, in a resume, the steps that are not complete.
	Fixed *plan.Draft `json:"fixed,omitempty"`
	// Approve lets, in a start, the steps that an agent proposes run unseen.
	Approve bool `json:"approve,omitempty"`
}

// Driven answers Drive.
type Driven struct {
	Plan Plan `json:"plan"`
	// After is the Follow.After that gives the events from this request on.
	After uint64 `json:"after"`
	// NeedsAwake says that the controller is on the client's machine, and the terminal is not.
	NeedsAwake bool `json:"needs_awake"`
}

// Follow asks for a plan's events after the one whose Seq is After.
type Follow struct {
	Ref
	After uint64 `json:"after"`
	// NoEvents leaves the events out, so that only the plan's stopping ends the wait.
	NoEvents bool `json:"no_events"`
	// Wait is how long to wait for an event if there is none.
	Wait time.Duration `json:"wait"`
}

// Progress answers Follow. Unless More is set, Plan is as of the last of Events.
type Progress struct {
	Plan   Plan          `json:"plan"`
	Events []event.Event `json:"events"`
	More   bool          `json:"more"`
}

// ListEvents asks for the events after the one whose Seq is After: a plan's, an issue's, or all.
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
	// Ended says that the plan is complete, or in a final state; or that the issue is closed.
	Ended bool `json:"ended"`
}

// ListRuns asks for a plan's or an issue's runs that have started, from the one numbered From. Its
// ID may be a run's, which selects that run alone.
type ListRuns struct {
	Ref
	From int `json:"from"`
}

// Runs answers ListRuns.
type Runs struct {
	// Plan is left out for an issue.
	Plan Plan  `json:"plan,omitzero"`
	Runs []Run `json:"runs"`
	// Only says that one run was asked for, and Moving that more may come with no help from a person.
	Only   bool `json:"only"`
	Moving bool `json:"moving"`
}

// Run is one run of a plan or an issue.
type Run struct {
	ID       string    `json:"id"`
	Number   int       `json:"number"`
	Title    string    `json:"title"`
	Dir      string    `json:"dir"`
	Ended    bool      `json:"ended"`
	Failure  run.Class `json:"failure"`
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
	// Kept counts the finished plans and issues that outlast the retention period.
	Kept int `json:"kept"`
	// PausedAgents are those that a usage limit or a failed login holds back.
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
	// Node is its name in a cluster, or `local`.
	Node string `json:"node"`
	PID  int    `json:"pid"`
	// OnDemand marks one that a command started, and that ends when it is idle.
	OnDemand bool      `json:"on_demand"`
	Epoch    run.Epoch `json:"epoch"`
	// Superseded says that a terminal has seen a later epoch, so it has stopped all effects.
	Superseded bool `json:"superseded"`
}

// ConfigFile is a config file and the directory that it is in.
type ConfigFile struct {
	File document.File `json:"file"`
	Dir  string        `json:"dir"`
}

// Stop asks the controller to end.
type Stop struct {
	// HandOver says that a server will take its place at once.
	HandOver bool `json:"hand_over"`
}

// Stopping answers Stop.
type Stopping struct {
	// Envs holds, in a hand-over, the Drive.Env of each plan, which no store has.
	Envs map[string][]string `json:"envs,omitempty"`
}
