package actors

import (
	"context"
	"slices"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/travel"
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

// arrivalOf lists some trees, as the records name them, for a workspace that is to get those that stand for them.
func arrivalOf(workspace runner.Workspace, recorded []string, aliases checkpoint.Aliases) runner.Arrival {
	arrival := runner.Arrival{Workspace: workspace, Aliases: checkpoint.Aliases{}}
	for _, tree := range recorded {
		if tree != "" && arrival.Aliases[tree] == "" {
			arrival.Aliases[tree] = aliases.Of(tree)
			arrival.Trees = append(arrival.Trees, aliases.Of(tree))
		}
	}
	return arrival
}

// move has a terminal make a sandbox like the one on another, and gives it the trees that sift names.
func (t *Tree) move(from, to string, sift runner.Sift, request runner.Prepare) effect {
	sift.Live = true
	return func(ctx context.Context, conn *terminal.Conn, out *record.Outcome) error {
		sifted, err := conn.Sift(ctx, sift)
		if err != nil {
			return err
		}
		request.Tree, request.Times, request.Inherited = sifted.Tree, sifted.Times, sifted.Inherited
		err = t.settleOn(ctx, from, to, sift.Trees, sifted, request, out)
		out.Copied = sifted.Copied
		return err
	}
}

// fromMirror has a terminal make a sandbox of a checkpoint that was mirrored, and gives it some others. mirrored names the workspace that they were of.
func (t *Tree) fromMirror(mirror, mirrored, to string, others []string, request runner.Prepare) effect {
	return func(ctx context.Context, _ *terminal.Conn, out *record.Outcome) error {
		var sifted runner.Sifted
		err := t.await(ctx, mirror, func(conn *terminal.Conn) (err error) {
			workspace := runner.Workspace{Owner: travel.MirrorOf(mirrored)}
			if sifted.Aliases, err = conn.Aliases(ctx, workspace); err == nil {
				sifted.Origin, err = conn.Origin(ctx, workspace)
			}
			return err
		})
		if err != nil {
			return err
		}
		resolved := request
		resolved.Tree = sifted.Aliases.Of(request.Tree)
		return t.settleOn(ctx, mirror, to, others, sifted, resolved, out)
	}
}

// settleOn has a terminal make a sandbox of a tree, once it has that and some recorded ones from another terminal, or from itself.
func (t *Tree) settleOn(ctx context.Context, from, to string, recorded []string, sifted runner.Sifted, request runner.Prepare, out *record.Outcome) error {
	request.Resumes = true
	var arrivals []runner.Arrival
	for some := range slices.Chunk(recorded, treesAtOnce) {
		arrivals = append(arrivals, arrivalOf(request.Workspace, some, sifted.Aliases))
	}
	own := slices.DeleteFunc([]string{request.Tree, request.Times}, func(tree string) bool { return tree == "" })
	for _, arrival := range append(arrivals, runner.Arrival{Workspace: request.Workspace, Trees: own, Origin: sifted.Origin}) {
		if err := t.ferry(t.await, from, to, arrival).Carry(ctx); err != nil {
			return err
		}
	}
	defer failpoint.Reach("after-arrival")
	return t.await(ctx, to, func(conn *terminal.Conn) error { return t.prepare(to, request)(ctx, conn, out) })
}
