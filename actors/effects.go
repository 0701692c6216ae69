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

// seeThrough performs a job's effect through any number of broken links: only the terminal's own answer is an outcome.
func (t *Tree) seeThrough(ctx context.Context, j job, perform effect) checkpoint.Outcome {
	request := loan{terminal: j.terminal, purpose: toFinish}
	if j.begins {
		request.purpose = toBegin
	}
	for {
		outcome := checkpoint.Outcome{Intent: j.intent, Era: j.era}
		err := t.withTerminal(ctx, request, func(conn *terminal.Conn) error { return perform(ctx, conn, &outcome) })
		if !fault.Is(err, fault.Unreachable) || ctx.Err() != nil {
			outcome.Error = fault.From(err)
			return outcome
		}
	}
}

func (t *Tree) prepare(on string, request runner.Prepare) effect {
	if on == config.Local {
		request.Omit = []string{t.DataDir}
	}
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) error {
		saved, err := conn.Prepare(ctx, request)
		out.Sandbox, out.Commit, out.Content = saved.Sandbox, saved.Commit, saved.Content
		return err
	}
}

func save(request runner.Save) effect {
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) error {
		failpoint.Reach("before-checkpoint")
		defer failpoint.Reach("after-checkpoint")
		saved, err := conn.Save(ctx, request)
		out.Content, out.Breaches = saved.Content, saved.Breaches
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
