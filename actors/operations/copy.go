package operations

import (
	"context"
	"slices"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// treesAtOnce bounds the number of trees in one request.
const treesAtOnce = 256

// Mirror copies some trees to their mirror. It returns, for each, the first few paths that were left out.
func (p Performer) Mirror(ctx context.Context, from work.Selection, trees []string, to work.Copy) (map[string][]record.Path, error) {
	filtered, err := p.filter(ctx, runner.Filter{Selection: from, Trees: trees})
	if err != nil {
		return nil, err
	}
	arrival := arrivalOf(work.Workspace{Name: to.Workspace, Terminal: to.To}, trees, filtered.Aliases)
	arrival.Origin = filtered.Origin
	copier := p.copier(to.From, arrival)
	copier.Gentle = true
	return filtered.LeftOut, copier.Copy(ctx)
}

func (p Performer) relocate(ctx context.Context, move work.Relocate) (work.Prepared, error) {
	filtered, err := p.filter(ctx, runner.Filter{Selection: move.Selection, Trees: move.Trees, Live: true})
	if err != nil {
		return work.Prepared{}, err
	}
	prepare := work.Prepare{Workspace: move.To, Tree: filtered.Tree, Times: filtered.Times, Inherited: filtered.Inherited, Unseen: true}
	made, err := p.rebuild(ctx, move.Terminal, move.Trees, filtered, prepare)
	made.Copied = filtered.Copied
	return made, err
}

func (p Performer) recover(ctx context.Context, recovery work.Recover) (work.Prepared, error) {
	var filtered runner.Filtered
	copies := work.Workspace{Name: work.MirrorOf(recovery.Lost)}
	err := p.use(ctx, recovery.Mirror, func(conn *terminal.Conn) (err error) {
		filtered.Aliases, err = conn.Aliases(ctx, copies)
		if err != nil {
			return err
		}
		filtered.Origin, err = conn.Origin(ctx, copies)
		return err
	})
	if err != nil {
		return work.Prepared{}, err
	}
	prepare := work.Prepare{Workspace: recovery.Workspace, Tree: filtered.Aliases.Of(recovery.Tree), Unseen: recovery.Unseen}
	prepare.Times = filtered.Aliases[checkpoint.TimesOf(recovery.Tree)]
	return p.rebuild(ctx, recovery.Mirror, recovery.Trees, filtered, prepare)
}

// filter has a terminal work out which files of some trees may leave it.
func (p Performer) filter(ctx context.Context, request runner.Filter) (filtered runner.Filtered, err error) {
	request.Env, err = p.environment(request.Terminal)
	if err != nil {
		return filtered, err
	}
	err = p.use(ctx, request.Terminal, func(conn *terminal.Conn) (err error) {
		filtered, err = conn.Filter(ctx, request)
		return err
	})
	return filtered, err
}

// rebuild sends a new workspace's terminal the workspace's own tree and the recorded trees, and then has the workspace made. from
// may be that same terminal.
func (p Performer) rebuild(ctx context.Context, from string, recorded []string, filtered runner.Filtered, prepare work.Prepare) (work.Prepared, error) {
	var arrivals []runner.Arrival
	for some := range slices.Chunk(recorded, treesAtOnce) {
		arrivals = append(arrivals, arrivalOf(prepare.Workspace, some, filtered.Aliases))
	}
	own := slices.DeleteFunc([]string{prepare.Tree, prepare.Times}, func(tree string) bool { return tree == "" })
	arrivals = append(arrivals, runner.Arrival{Workspace: prepare.Workspace, Trees: own, Origin: filtered.Origin})
	for _, arrival := range arrivals {
		if err := p.copier(from, arrival).Copy(ctx); err != nil {
			return work.Prepared{}, err
		}
	}
	defer failpoint.Reach("after-arrival")
	prepare.Resumes = true
	return Perform(ctx, p, prepare)
}

// copier copies between two terminals, through this process. Each call leases its own connection, so a failure affects only the
// link on which it happened.
func (p Performer) copier(from string, arrival runner.Arrival) checkpoint.Copier {
	return checkpoint.Copier{
		Lacks: func(ctx context.Context) (wanted checkpoint.Wanted, err error) {
			err = p.use(ctx, arrival.Terminal, func(conn *terminal.Conn) (err error) {
				wanted, err = conn.Lacks(ctx, arrival)
				return err
			})
			return wanted, err
		},
		Supply: func(ctx context.Context, list []byte) (objects []byte, err error) {
			err = p.use(ctx, from, func(conn *terminal.Conn) (err error) {
				objects, err = conn.Supply(ctx, list)
				return err
			})
			return objects, err
		},
		Take: func(ctx context.Context, objects []byte) error {
			return p.use(ctx, arrival.Terminal, func(conn *terminal.Conn) error {
				return conn.Take(ctx, runner.ObjectBatch{Workspace: arrival.Workspace, Objects: objects})
			})
		},
	}
}

// arrivalOf describes the trees that a workspace is to get. A tree that a record names is sent as its
// alias, which lacks the files that git ignores, and with its times.
func arrivalOf(workspace work.Workspace, recorded []string, aliases checkpoint.Aliases) runner.Arrival {
	arrival := runner.Arrival{Workspace: workspace, Aliases: checkpoint.Aliases{}}
	for _, tree := range recorded {
		if tree == "" || arrival.Aliases[tree] != "" {
			continue
		}
		arrival.Aliases[tree] = aliases.Of(tree)
		arrival.Trees = append(arrival.Trees, aliases.Of(tree))
		if times, known := aliases[checkpoint.TimesOf(tree)]; known {
			arrival.Aliases[checkpoint.TimesOf(tree)] = times
			arrival.Trees = append(arrival.Trees, times)
		}
	}
	return arrival
}
