package actors

import (
	"context"
	"slices"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/runner/checkpoint"
	"agentsctl/transport/terminal"
)

// treesAtOnce bounds a request.
const treesAtOnce = 256

// asker makes one request of a terminal.
type asker func(ctx context.Context, name string, ask func(*terminal.Conn) error) error

// await is AskTerminal, but waits for as long as the terminal is down.
func (t *Tree) await(ctx context.Context, name string, ask func(*terminal.Conn) error) error {
	if failure := t.persist(ctx, loan{terminal: name, purpose: toFinish}, ask); failure != nil {
		return failure
	}
	return nil
}

// ferry copies between two terminals, through this process. Each call borrows its own link, so a failure is that link's.
func (t *Tree) ferry(ask asker, from, to string, arrival runner.Arrival) checkpoint.Ferry {
	return checkpoint.Ferry{
		Lacks: func(ctx context.Context) (wanted checkpoint.Wanted, err error) {
			err = ask(ctx, to, func(conn *terminal.Conn) (err error) { wanted, err = conn.Lacks(ctx, arrival); return err })
			return wanted, err
		},
		Supply: func(ctx context.Context, list []byte) (parcel []byte, err error) {
			err = ask(ctx, from, func(conn *terminal.Conn) (err error) { parcel, err = conn.Supply(ctx, list); return err })
			return parcel, err
		},
		Take: func(ctx context.Context, parcel []byte) error {
			return ask(ctx, to, func(conn *terminal.Conn) error {
				return conn.Take(ctx, runner.Parcel{Workspace: arrival.Workspace, Objects: parcel})
			})
		},
	}
}

// settleOn has a terminal make a sandbox of a tree, once it has that and some others from another terminal, or from itself.
func (t *Tree) settleOn(from, to string, others []string, request runner.Prepare) effect {
	request.Resumes = true
	trees := slices.DeleteFunc(slices.Compact(append(slices.Clone(others), request.Tree)), func(tree string) bool { return tree == "" })
	return func(ctx context.Context, _ *terminal.Conn, out *record.Outcome) error {
		for some := range slices.Chunk(trees, treesAtOnce) {
			if err := t.ferry(t.await, from, to, runner.Arrival{Workspace: request.Workspace, Trees: some}).Carry(ctx); err != nil {
				return err
			}
		}
		defer failpoint.Reach("after-arrival")
		return t.await(ctx, to, func(conn *terminal.Conn) error { return t.prepare(to, request)(ctx, conn, out) })
	}
}
