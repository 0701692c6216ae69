package actors

import (
	"context"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// effect is one activity's request to a terminal. It fills in its part of an outcome.
type effect func(context.Context, *terminal.Conn, *checkpoint.Outcome) error

// job is an activity that is due.
type job struct {
	terminal    string
	intent, era uint64
	// begins says that it is new work, which waits for the terminal to take some.
	begins bool
	// effect reads all that it needs, so it is called within the owner's transaction.
	effect func() effect
}

// underway is the one effect that an actor has in hand.
type underway struct {
	intent uint64
	abort  context.CancelFunc
}

func (u *underway) is(intent uint64) bool { return u.abort != nil && u.intent == intent }

// begin ends any other, and returns the context of this one.
func (u *underway) begin(ctx context.Context, intent uint64) context.Context {
	u.end()
	ctx, u.abort = context.WithCancel(ctx)
	u.intent = intent
	return ctx
}

func (u *underway) end() {
	if u.abort != nil {
		u.abort()
		u.abort = nil
	}
}

// loanFor asks for a terminal for as long as it takes. New work also waits for it to take some.
func loanFor(terminal string, begins bool) loan {
	if begins {
		return loan{terminal: terminal, purpose: toBegin}
	}
	return loan{terminal: terminal, purpose: toFinish}
}

// persist goes on through any number of broken links: only the terminal's own answer is an outcome.
func (t *Tree) persist(ctx context.Context, request loan, ask func(*terminal.Conn) error) *fault.Error {
	for {
		if err := t.withTerminal(ctx, request, ask); !fault.Is(err, fault.Unreachable) || ctx.Err() != nil {
			return fault.From(err)
		}
	}
}

func (t *Tree) prepare(on string, request runner.Prepare) effect {
	if on == config.Local {
		request.Omit = []string{t.DataDir}
	}
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) error {
		saved, err := conn.Prepare(ctx, request)
		out.Sandbox, out.Commit, out.Content, out.Work = saved.Sandbox, saved.Commit, saved.Content, saved.Work
		out.Copied = saved.Copied
		return err
	}
}

func save(request runner.Save) effect {
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) error {
		failpoint.Reach("before-checkpoint")
		defer failpoint.Reach("after-checkpoint")
		saved, err := conn.Save(ctx, request)
		out.Content, out.Breaches, out.Work = saved.Content, saved.Breaches, saved.Work
		return err
	}
}

func rehearse(request runner.Rehearse) effect {
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) (err error) {
		defer failpoint.Reach("after-rehearsal")
		out.Rehearsal, err = conn.Rehearse(ctx, request)
		return err
	}
}

func restore(request runner.Restore) effect {
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) (err error) {
		failpoint.Reach("before-restore")
		defer failpoint.Reach("after-restore")
		out.Kept, err = conn.Restore(ctx, request)
		return err
	}
}

func remove(workspace runner.Workspace) effect {
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) (err error) {
		defer failpoint.Reach("after-delete")
		out.Warning, err = conn.Delete(ctx, workspace)
		return err
	}
}

func free(workspace runner.Workspace) effect {
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) (err error) {
		defer failpoint.Reach("after-free")
		out.Warning, err = conn.Free(ctx, runner.Vacate{Workspace: workspace})
		return err
	}
}

func syncBranch(request runner.Sync) effect {
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) (err error) {
		if !request.Push { // The digest shows whether a person has worked in the workspace since the last round.
			saved, err := conn.Save(ctx, runner.Save{Workspace: request.Workspace})
			if fault.Is(err, fault.Unreachable) {
				return err
			}
			out.Work = saved.Work
		}
		out.Synced, err = conn.Sync(ctx, request)
		if request.Push {
			failpoint.Reach("after-push")
		}
		return err
	}
}

func noteFiles(request runner.NoteFiles) effect {
	return func(ctx context.Context, conn *terminal.Conn, _ *checkpoint.Outcome) error {
		return conn.NoteFiles(ctx, request)
	}
}
