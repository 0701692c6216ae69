package api

import (
	"context"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/plan"
)

// Service is what a controller does for its clients. Every call is safe to repeat.
// Errors carry a fault.Code.
type Service interface {
	CreatePlan(context.Context, Create) (Plan, error)
	StartPlan(context.Context, Drive) (Driven, error)
	ResumePlan(context.Context, Drive) (Driven, error)
	// PreviewResume changes nothing.
	PreviewResume(context.Context, Drive) (plan.Outlook, error)
	PausePlan(context.Context, Ref) (Plan, error)
	// HaltPlan is Ctrl-C: the step in hand is stopped and undone.
	HaltPlan(context.Context, Ref) (Plan, error)
	CancelPlan(context.Context, Ref) (Plan, error)
	ShowPlan(context.Context, Ref) (Plan, error)
	ListPlans(context.Context, None) ([]Plan, error)
	FollowPlan(context.Context, Follow) (Progress, error)
	ListEvents(context.Context, ListEvents) (Events, error)

	// Each Preview refuses what its request would, and changes nothing.
	PreviewRollback(context.Context, Rollback) (RollbackPreview, error)
	RollbackPlan(context.Context, Rollback) (RollbackReply, error)
	PreviewApply(context.Context, Apply) (ApplyPreview, error)
	ApplyPlan(context.Context, Apply) (Pending, error)
	PreviewDelete(context.Context, Ref) (Plan, error)
	DeletePlan(context.Context, Delete) (Deleted, error)
	// DiffPlan gives, for a plan that was applied to a directory, what that changed.
	DiffPlan(context.Context, DiffPlan) (Diff, error)
	DiffCheckpoints(context.Context, DiffCheckpoints) (Diff, error)
	ReadPatch(context.Context, ReadPatch) (PatchChunk, error)

	ListCheckpoints(context.Context, Ref) ([]checkpoint.Record, error)
	CreateCheckpoint(context.Context, Errand) (checkpoint.Record, error)
	PreviewDeleteCheckpoint(context.Context, DeleteCheckpoint) (checkpoint.Record, error)
	DeleteCheckpoint(context.Context, DeleteCheckpoint) (Deleted, error)

	ListRuns(context.Context, ListRuns) (Runs, error)
	ReadLog(context.Context, ReadLog) (Log, error)

	ApplyConfig(context.Context, ConfigFile) (config.Config, error)
	ShowConfig(context.Context, None) (config.Config, error)

	// OfferedKey asks a terminal for its host key, and trusts nothing.
	OfferedKey(context.Context, Ref) (HostKey, error)
	TrustKey(context.Context, HostKey) (HostKey, error)
	AbandonTerminal(context.Context, Abandon) (Abandoned, error)

	Status(context.Context, None) (Status, error)
	StopServer(context.Context, Stop) (Stopping, error)
}

// The routes, each a POST to its path.
var (
	CreatePlan            = route("plan/create", Service.CreatePlan)
	StartPlan             = route("plan/start", Service.StartPlan)
	ResumePlan            = route("plan/resume", Service.ResumePlan)
	PreviewResume         = route("plan/preview-resume", Service.PreviewResume)
	PausePlan             = route("plan/pause", Service.PausePlan)
	HaltPlan              = route("plan/halt", Service.HaltPlan)
	CancelPlan            = route("plan/cancel", Service.CancelPlan)
	ShowPlan              = route("plan/show", Service.ShowPlan)
	ListPlans             = route("plan/list", Service.ListPlans)
	FollowPlan            = route("plan/follow", Service.FollowPlan)
	ListCheckpoints       = route("checkpoint/list", Service.ListCheckpoints)
	ListAllEvents         = route("event/list", Service.ListEvents)
	PreviewRollback       = route("plan/preview-rollback", Service.PreviewRollback)
	RollbackPlan          = route("plan/rollback", Service.RollbackPlan)
	PreviewApply          = route("plan/preview-apply", Service.PreviewApply)
	ApplyPlan             = route("plan/apply", Service.ApplyPlan)
	PreviewDelete         = route("plan/preview-delete", Service.PreviewDelete)
	DeletePlan            = route("plan/delete", Service.DeletePlan)
	ComparePlan           = route("plan/diff", Service.DiffPlan)
	CompareCheckpoints    = route("checkpoint/diff", Service.DiffCheckpoints)
	ReadPlanPatch         = route("plan/patch", Service.ReadPatch)
	CreateCheckpoint      = route("checkpoint/create", Service.CreateCheckpoint)
	PreviewDropCheckpoint = route("checkpoint/preview-delete", Service.PreviewDeleteCheckpoint)
	DropCheckpoint        = route("checkpoint/delete", Service.DeleteCheckpoint)
	ListPlanRuns          = route("run/list", Service.ListRuns)
	ReadRunLog            = route("run/log", Service.ReadLog)
	ApplyConfig           = route("config/apply", Service.ApplyConfig)
	ShowConfig            = route("config/show", Service.ShowConfig)
	OfferedKey            = route("terminal/offered-key", Service.OfferedKey)
	TrustKey              = route("terminal/trust", Service.TrustKey)
	AbandonTerminal       = route("terminal/abandon", Service.AbandonTerminal)
	ShowStatus            = route("status", Service.Status)
	StopServer            = route("server/stop", Service.StopServer)
)
