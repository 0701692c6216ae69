package api

import (
	"context"
	"io"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/identity"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/preflight"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	objects "agentsctl/transport/checkpoint"
	"agentsctl/transport/tracker"
)

// Service is what a controller does for its clients. Every call is safe to repeat.
// Errors carry a fault.Code.
type Service interface {
	CreatePlan(context.Context, Create) (Plan, error)
	StartPlan(context.Context, Drive) (Driven, error)
	ResumePlan(context.Context, Drive) (Driven, error)
	SayToPlan(context.Context, Drive) (Driven, error)
	ApprovePlan(context.Context, Drive) (Driven, error)
	RejectPlan(context.Context, Drive) (Driven, error)
	// PreviewResume changes nothing.
	PreviewResume(context.Context, Drive) (plan.ResumePreview, error)
	PausePlan(context.Context, Ref) (Plan, error)
	// HaltPlan is what Ctrl-C does: the current step is stopped and undone.
	HaltPlan(context.Context, Ref) (Plan, error)
	CancelPlan(context.Context, Ref) (Plan, error)
	ShowPlan(context.Context, Ref) (Plan, error)
	ListPlans(context.Context, None) ([]Plan, error)
	FollowPlan(context.Context, Follow) (Progress, error)
	ListEvents(context.Context, ListEvents) (Events, error)

	// Each Preview method changes nothing, and fails in the cases in which the real request would be refused.
	PreviewRollback(context.Context, Rollback) (RollbackPreview, error)
	RollbackPlan(context.Context, Rollback) (RollbackReply, error)
	PreviewApply(context.Context, Apply) (ApplyPreview, error)
	ApplyPlan(context.Context, Apply) (Pending, error)
	PreviewDelete(context.Context, Ref) (Plan, error)
	DeletePlan(context.Context, Delete) (Deleted, error)
	// For a plan that was already applied to a directory, DiffPlan returns what the apply changed.
	DiffPlan(context.Context, DiffPlan) (Diff, error)
	DiffCheckpoints(context.Context, DiffCheckpoints) (Diff, error)
	ReadPatch(context.Context, ReadPatch) (PatchChunk, error)

	// A pull request takes these calls, in this order. The client applies the plan before BeginPull, and pushes the branch of its own
	// repository after it. CheckPull asks the forge, and changes nothing.
	PreviewPull(context.Context, Pull) (plan.Offer, error)
	CheckPull(context.Context, Pull) (PullTarget, error)
	BeginPull(context.Context, Pull) (None, error)
	OpenPull(context.Context, Pull) (None, error)

	OpenShell(context.Context, OpenShell) (ShellOpened, error)
	// WriteShell reports whether the input was taken. If not, it must be sent again.
	WriteShell(context.Context, WriteShell) (bool, error)
	ReadShell(context.Context, ReadShell) (run.ShellOutput, error)

	ListCheckpoints(context.Context, Ref) ([]checkpoint.Record, error)
	CreateCheckpoint(context.Context, Intent) (checkpoint.Record, error)
	PreviewDeleteCheckpoint(context.Context, DeleteCheckpoint) (checkpoint.Record, error)
	DeleteCheckpoint(context.Context, DeleteCheckpoint) (Deleted, error)

	ListIssues(context.Context, ListIssues) ([]Issue, error)
	ShowIssue(context.Context, Ref) (Issue, error)
	// ExplainIssue asks the tracker about an issue that has not been taken up.
	ExplainIssue(context.Context, Ref) (Why, error)
	PreviewIssueRollback(context.Context, IssueRollback) (RollbackPreview, error)
	RollbackIssue(context.Context, IssueRollback) (RollbackReply, error)
	PreviewForget(context.Context, Delete) (Issue, error)
	ForgetIssue(context.Context, Delete) (Deleted, error)
	SetUpProject(context.Context, Ref) ([]tracker.Finding, error)
	ListDays(context.Context, Ref) ([]issue.Day, error)

	AddResource(context.Context, AddResource) (Resource, error)
	ListResources(context.Context, ListResources) ([]Resource, error)
	ShowResource(context.Context, Ref) (Resource, error)
	PreviewManage(context.Context, ResourceAction) (Resource, error)
	ManageResource(context.Context, ResourceAction) (ResourceManaged, error)
	ExecInResource(context.Context, Exec) (Executed, error)
	ListSessions(context.Context, None) ([]Session, error)
	CloseSession(context.Context, CloseSession) (Closed, error)

	MovePlan(context.Context, Move) (Driven, error)
	// These three carry objects between a client and a plan's terminal.
	ListLacking(context.Context, Lacks) (objects.Wanted, error)
	TakeObjects(context.Context, ObjectBatch) (None, error)
	SupplyObjects(context.Context, Wants) (Supplied, error)
	ExportPlan(context.Context, Export) (Exported, error)
	BeginApply(context.Context, BeginApply) (Begun, error)
	EndApply(context.Context, EndApply) (Plan, error)

	ListRuns(context.Context, ListRuns) (Runs, error)
	ReadLog(context.Context, ReadLog) (Log, error)

	ApplyConfig(context.Context, ConfigFile) (config.Config, error)
	ShowConfig(context.Context, None) (config.Config, error)
	// TryReceivers sends a test notice to each receiver, also when the call is a repeat.
	TryReceivers(context.Context, Trial) ([]preflight.Finding, error)

	// OfferedKey asks a terminal for its host key, but does not trust the key.
	OfferedKey(context.Context, Ref) (HostKey, error)
	TrustKey(context.Context, HostKey) (HostKey, error)
	CheckTerminal(context.Context, Check) ([]preflight.Finding, error)
	// FindAgents lists the agents that are installed on a terminal, the likeliest choice first.
	FindAgents(context.Context, Check) ([]string, error)
	DrainTerminal(context.Context, Drain) (Terminal, error)
	// ListKept takes a terminal's name. An empty name means all terminals.
	ListKept(context.Context, Ref) ([]work.Finished, error)
	AbandonTerminal(context.Context, Abandon) (Abandoned, error)

	ShowCluster(context.Context, None) (Cluster, error)
	AddNode(context.Context, AddNode) (None, error)
	RemoveNode(context.Context, Ref) (None, error)
	// Transfer hands the leadership to the named node. An empty name means any other node.
	Transfer(context.Context, Ref) (None, error)
	ListCredentials(context.Context, None) ([]identity.Credential, error)
	GrantCredential(context.Context, identity.Holder) (identity.Credential, error)
	RevokeCredential(context.Context, Ref) (identity.Credential, error)
	Backup(context.Context) (io.ReadCloser, error)
	Restore(context.Context, io.Reader) error

	Status(context.Context, None) (Status, error)
	StopServer(context.Context, Stop) (Stopping, error)
}

// The routes, each a POST to its path.
var (
	CreatePlan            = route("plan/create", Writes, Service.CreatePlan)
	StartPlan             = route("plan/start", Writes, Service.StartPlan)
	ResumePlan            = route("plan/resume", Writes, Service.ResumePlan)
	SayToPlan             = route("plan/say", Writes, Service.SayToPlan)
	ApprovePlan           = route("plan/approve", Writes, Service.ApprovePlan)
	RejectPlan            = route("plan/reject", Writes, Service.RejectPlan)
	PreviewResume         = route("plan/preview-resume", ReadsStore, Service.PreviewResume)
	PausePlan             = route("plan/pause", Relieves, Service.PausePlan)
	HaltPlan              = route("plan/halt", Relieves, Service.HaltPlan)
	CancelPlan            = route("plan/cancel", Relieves, Service.CancelPlan)
	ShowPlan              = route("plan/show", ReadsStore, Service.ShowPlan)
	ListPlans             = route("plan/list", ReadsStore, Service.ListPlans)
	FollowPlan            = route("plan/follow", ReadsStore, Service.FollowPlan)
	ListCheckpoints       = route("checkpoint/list", ReadsStore, Service.ListCheckpoints)
	ListAllEvents         = route("event/list", ReadsStore, Service.ListEvents)
	PreviewRollback       = route("plan/preview-rollback", Reads, Service.PreviewRollback)
	RollbackPlan          = route("plan/rollback", Writes, Service.RollbackPlan)
	PreviewApply          = route("plan/preview-apply", Reads, Service.PreviewApply)
	ApplyPlan             = route("plan/apply", Writes, Service.ApplyPlan)
	PreviewPull           = route("plan/preview-pull", Reads, Service.PreviewPull)
	CheckPull             = route("plan/check-pull", Administers, Service.CheckPull)
	BeginPull             = route("plan/begin-pull", Writes, Service.BeginPull)
	OpenPull              = route("plan/open-pull", Writes, Service.OpenPull)
	OpenPlanShell         = route("plan/open-shell", Writes, Service.OpenShell)
	WritePlanShell        = route("plan/write-shell", Relieves, Service.WriteShell)
	ReadPlanShell         = route("plan/read-shell", Relieves, Service.ReadShell)
	MovePlan              = route("plan/move", Writes, Service.MovePlan)
	ListLacking           = route("plan/lacks", Writes, Service.ListLacking)
	TakeObjects           = route("plan/take", Writes, Service.TakeObjects)
	SupplyObjects         = route("plan/supply", Reads, Service.SupplyObjects)
	ExportPlan            = route("plan/export", Reads, Service.ExportPlan)
	BeginApplying         = route("plan/begin-apply", Writes, Service.BeginApply)
	EndApplying           = route("plan/end-apply", Writes, Service.EndApply)
	PreviewDelete         = route("plan/preview-delete", Reads, Service.PreviewDelete)
	DeletePlan            = route("plan/delete", Relieves, Service.DeletePlan)
	ComparePlan           = route("plan/diff", Reads, Service.DiffPlan)
	CompareCheckpoints    = route("checkpoint/diff", Reads, Service.DiffCheckpoints)
	ReadPlanPatch         = route("plan/patch", Reads, Service.ReadPatch)
	CreateCheckpoint      = route("checkpoint/create", Writes, Service.CreateCheckpoint)
	PreviewDropCheckpoint = route("checkpoint/preview-delete", Reads, Service.PreviewDeleteCheckpoint)
	DropCheckpoint        = route("checkpoint/delete", Relieves, Service.DeleteCheckpoint)
	ListAllIssues         = route("issue/list", ReadsStore, Service.ListIssues)
	ShowIssue             = route("issue/show", ReadsStore, Service.ShowIssue)
	ExplainIssue          = route("issue/why", Reads, Service.ExplainIssue)
	PreviewIssueRollback  = route("issue/preview-rollback", Reads, Service.PreviewIssueRollback)
	RollbackIssue         = route("issue/rollback", Writes, Service.RollbackIssue)
	PreviewForget         = route("issue/preview-forget", Reads, Service.PreviewForget)
	ForgetIssue           = route("issue/forget", Relieves, Service.ForgetIssue)
	SetUpProject          = route("project/setup", Writes, Service.SetUpProject)
	ListDays              = route("project/usage", ReadsStore, Service.ListDays)
	CreateResource        = route("resource/add", Writes, Service.AddResource)
	ListAllResources      = route("resource/list", ReadsStore, Service.ListResources)
	ShowResource          = route("resource/show", ReadsStore, Service.ShowResource)
	PreviewManage         = route("resource/preview-tend", Reads, Service.PreviewManage)
	ManageResource        = route("resource/tend", Writes, Service.ManageResource)
	ExecInResource        = route("resource/exec", Writes, Service.ExecInResource)
	ListSessions          = route("session/list", ReadsStore, Service.ListSessions)
	EndSession            = route("session/close", Relieves, Service.CloseSession)
	ListPlanRuns          = route("run/list", ReadsStore, Service.ListRuns)
	ReadRunLog            = route("run/log", Reads, Service.ReadLog)
	ApplyConfig           = route("config/apply", Writes, Service.ApplyConfig)
	ShowConfig            = route("config/show", ReadsStore, Service.ShowConfig)
	TryReceivers          = route("notify/test", Administers, Service.TryReceivers)
	OfferedKey            = route("terminal/offered-key", Writes, Service.OfferedKey)
	TrustKey              = route("terminal/trust", Writes, Service.TrustKey)
	FindAgents            = route("terminal/agents", Writes, Service.FindAgents)
	CheckTerminal         = route("terminal/check", Writes, Service.CheckTerminal)
	DrainTerminal         = route("terminal/drain", Relieves, Service.DrainTerminal)
	ListKept              = route("terminal/kept", ReadsStore, Service.ListKept)
	AbandonTerminal       = route("terminal/abandon", Writes, Service.AbandonTerminal)
	ShowCluster           = route("cluster/status", ReadsStore, Service.ShowCluster)
	JoinNode              = route("cluster/add", Writes, Service.AddNode)
	RemoveNode            = route("cluster/remove", Writes, Service.RemoveNode)
	Transfer              = route("cluster/transfer", Administers, Service.Transfer)
	ListCredentials       = route("credential/list", ReadsStore, Service.ListCredentials)
	GrantCredential       = route("credential/grant", Writes, Service.GrantCredential)
	RevokeCredential      = route("credential/revoke", Relieves, Service.RevokeCredential)
	ShowStatus            = route("status", ReadsStore, Service.Status)
	StopServer            = route("server/stop", Administers, Service.StopServer)
)
