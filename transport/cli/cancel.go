package cli

import (
	"context"
	"fmt"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// cancel returns once the step has stopped, or its terminal is known to be down.
func (a *app) cancel(ctx context.Context, args []string) error {
	ref := api.Ref{ID: args[0]}
	if err := a.withdrawApply(ctx, ref); err != nil {
		return err
	}
	if _, err := call(ctx, a, api.CancelPlan, ref); err != nil {
		return err
	}
	if err := a.await(ctx, ref); err != nil {
		return err
	}
	return query(ctx, a, api.ShowPlan, ref, writeBrief)
}

// withdrawApply undoes an interrupted apply to this machine, if the plan has one. A failure to undo it is only printed, because
// it must be possible to end a plan whose source cannot be reached.
func (a *app) withdrawApply(ctx context.Context, ref api.Ref) error {
	request := api.Export{Ref: ref, OnlyBegun: true}
	exported, err := call(ctx, a, api.ExportPlan, request)
	if fault.Is(err, fault.Unavailable) {
		return err
	}
	if exported.Begun == "" { // After any other error, the request that follows says what is wrong.
		return nil
	}
	if err := a.undoApply(ctx, request, exported); err != nil {
		fmt.Fprintf(a.stderr, "note: the apply to %s that was cut short could not be taken back: %s\n", exported.Dir, readable.Text(err.Error()))
	}
	return nil
}

func (a *app) undoApply(ctx context.Context, request api.Export, exported api.Exported) error {
	ref := api.Ref{ID: exported.ID}
	source, err := directory(exported.Dir, planTerminal{app: a, plan: ref})
	if err != nil {
		return err
	}
	changes, err := source.Open(ctx, exported.ID)
	if err != nil {
		return err
	}
	defer changes.Close()
	changes.Unfinished = true
	// Open waited for any apply that was still running. That apply may have finished, so ask again.
	if now, err := call(ctx, a, api.ExportPlan, request); err != nil || now.Begun != exported.Begun {
		changes.Unfinished = err != nil || now.Begun != ""
		return err
	}
	try, _ := checkpoint.Number(exported.Begun)
	undone, err := changes.TakeBack(context.WithoutCancel(ctx), exported.TreeChange, uint64(try))
	if err != nil {
		return err
	}
	if _, err := call(ctx, a, api.EndApplying, api.EndApply{Ref: ref, Begun: api.Begun{CheckpointID: exported.Begun}, Undone: fault.From(undone)}); err != nil {
		return err
	}
	changes.Unfinished = false
	fmt.Fprintf(a.stderr, "note: the apply to %s that was cut short is taken back: %s\n", exported.Dir, readable.Text(undone.Error()))
	return nil
}
