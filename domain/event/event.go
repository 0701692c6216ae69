// Package event describes the history of an owner of runs. Events are committed
// with the change that they report, so they are never missing or repeated.
package event

import "time"

// Type names what happened.
type Type string

// The types of event.
const (
	PlanCreated       Type = "plan.created"
	PlanStarted       Type = "plan.started"
	PlanPrepared      Type = "plan.prepared"
	PlanPausing       Type = "plan.pausing"
	PlanPaused        Type = "plan.paused"
	PlanFollowedUp    Type = "plan.followed_up"
	PlanWaiting       Type = "plan.waiting"
	PlanResumed       Type = "plan.resumed"
	PlanInterrupted   Type = "plan.interrupted"
	PlanOrphaned      Type = "plan.orphaned"
	PlanErrored       Type = "plan.errored"
	PlanCancelled     Type = "plan.cancelled"
	PlanCompleted     Type = "plan.completed"
	PlanProposed      Type = "plan.proposed"
	PlanConstrained   Type = "plan.constrained"
	PlanRolledBack    Type = "plan.rolled_back"
	PlanApplied       Type = "plan.applied"
	PlanDeleted       Type = "plan.deleted"
	PlanMoved         Type = "plan.moved"
	MoveBegun         Type = "move.begun"
	MoveFailed        Type = "move.failed"
	RollbackBegun     Type = "rollback.begun"
	ApplyBegun        Type = "apply.begun"
	RollbackFailed    Type = "rollback.failed"
	ApplyFailed       Type = "apply.failed"
	PullBegun         Type = "pull.begun"
	PullOpened        Type = "pull.opened"
	ShellOpened       Type = "shell.opened"
	CheckpointCreated Type = "checkpoint.created"
	CheckpointDeleted Type = "checkpoint.deleted"
	PlanCaughtUp      Type = "plan.caught_up"
	IssueQueued       Type = "issue.queued"
	IssueMoved        Type = "issue.moved"
	IssueBlocked      Type = "issue.blocked"
	IssuePrepared     Type = "issue.prepared"
	IssueResult       Type = "issue.result"
	IssueHandedOver   Type = "issue.handed_over"
	IssueFetched      Type = "issue.fetched"
	IssuePushed       Type = "issue.pushed"
	IssueOffered      Type = "issue.offered"
	IssueMerged       Type = "issue.merged"
	IssueFreed        Type = "issue.freed"
	IssueCaughtUp     Type = "issue.caught_up"
	IssueRolledBack   Type = "issue.rolled_back"
	IssueForgotten    Type = "issue.forgotten"
	ResourceAdded     Type = "resource.added"
	ConfigApplied     Type = "config.applied"
	TerminalTrusted   Type = "terminal.trusted"
	TerminalDrained   Type = "terminal.drained"
	TerminalUndrained Type = "terminal.undrained"
	TerminalDown      Type = "terminal.down"
	TerminalUp        Type = "terminal.up"
	AgentPaused       Type = "agent.paused"
	AgentResumed      Type = "agent.resumed"
	NodeAdded         Type = "node.added"
	NodeRemoved       Type = "node.removed"
	CredentialIssued  Type = "credential.issued"
	CredentialRevoked Type = "credential.revoked"
	StepSentBack      Type = "step.sent_back"
	StepApproved      Type = "step.approved"
	StepCompleted     Type = "step.completed"
	StepFailed        Type = "step.failed"
	StepKept          Type = "step.kept"
	StepUndone        Type = "step.undone"
	StepCutOff        Type = "step.cut_off"
	RunStarted        Type = "run.started"
	RunFenced         Type = "run.fenced"
	RunEnded          Type = "run.ended"
	Warning           Type = "warning"
)

// Cluster is the Owner of the events that concern no plan or issue.
const Cluster = "cluster"

// Event is one line of history.
type Event struct {
	// Seq orders all events of a cluster. The store assigns it.
	Seq     uint64    `json:"seq"`
	At      time.Time `json:"at"`
	Owner   string    `json:"owner"`
	Type    Type      `json:"type"`
	Run     string    `json:"run,omitempty"`
	Message string    `json:"message"`
	// By names the credential of the client that asked for it, if one did.
	By string `json:"by,omitempty"`
	// Silent says, when a run has ended, that it printed nothing: its logs need no read.
	Silent bool `json:"silent,omitempty"`
}
