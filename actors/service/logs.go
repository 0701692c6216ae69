package service

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/terminal"
)

// logChunk bounds a reply, and so the memory that a log of any size takes.
const logChunk = 256 << 10

// findRun takes an owner's id, a run's or a run directory's name. number is 0 for the first.
func findRun(d describer, id string) (o owner, number int, err error) {
	parts := strings.Split(id, "-")
	length := 1
	if len(parts) > 1 {
		// GW-12 is an item, and k3v9-12 a plan's run.
		key, _ := d.spell(parts[0] + "-" + parts[1])
		project, _, _ := issue.SplitKey(key)
		if _, configured := d.store().Config(d.tx).Projects[project]; configured || d.store().LoadIssue(d.tx, key).Issue.Known() {
			length = 2
		}
	}
	if len(parts) > length {
		if number, _ = strconv.Atoi(parts[length]); number <= 0 {
			return nil, 0, errNoRun(id)
		}
	}
	o, err = findOwner(d, strings.Join(parts[:length], "-"))
	return o, number, err
}

func errNoRun(id string) error {
	return fault.New(fault.NotFound, "run %q not found; `agentsctl logs` with a plan's id or an item's key shows all of its runs", id)
}

// ListRuns implements api.Service.
func (s Service) ListRuns(_ context.Context, request api.ListRuns) (api.Runs, error) {
	return view(s, func(tx *cluster.Tx) (api.Runs, error) {
		o, only, err := findRun(s.describe(tx), request.ID)
		if err != nil {
			return api.Runs{}, err
		}
		now := o.facts()
		first, last := max(request.From, 1), now.runs
		if only > last {
			return api.Runs{}, errNoRun(request.ID)
		}
		if only > 0 {
			first, last = max(first, only), only
		}
		list := api.Runs{Only: only > 0}
		switch o := o.(type) {
		case planOwner:
			list.Plan = o.summary(o.Machine)
			list.Moving = list.Plan.Moving()
		case itemOwner:
			list.Moving = o.Run != nil || o.Obstacle() == nil
		}
		for number := first; number <= last; number++ {
			if r, _ := store.RunOf(tx, now.id, number, now.run); !r.StartedAt.IsZero() {
				list.Runs = append(list.Runs, api.Run{
					ID: r.ID(), Number: r.Number, Title: r.Title, Dir: r.Dir(), Ended: r.Phase == run.Ended,
					Failure: r.Result.Class, ExitCode: r.Result.ExitCode, Usage: r.Result.Usage, Contained: contained(r.Container, r.Result.Class),
				})
			}
		}
		return list, nil
	})
}

// ReadLog implements api.Service.
func (s Service) ReadLog(ctx context.Context, request api.ReadLog) (api.Log, error) {
	r, err := view(s, func(tx *cluster.Tx) (run.Run, error) {
		o, number, err := findRun(s.describe(tx), request.Run)
		if err != nil {
			return run.Run{}, err
		}
		now := o.facts()
		r, found := store.RunOf(tx, now.id, number, now.run)
		if !found {
			return r, errNoRun(request.Run)
		}
		return r, nil
	})
	// Ended is settled before the read, so an ended log is whole.
	log := api.Log{Kind: r.Kind, Ended: r.Phase == run.Ended}
	if err != nil || r.StartedAt.IsZero() || r.Result.Silent {
		return log, err
	}
	err = s.Tree.ReadTerminal(ctx, r.Terminal, func(conn *terminal.Conn) error {
		var errOut, errErr error
		log.Stdout.Data, log.Stdout.Size, errOut = conn.ReadLog(r.Dir(), rundir.StdoutFile, max(request.Stdout, 0), logChunk)
		log.Stderr.Data, log.Stderr.Size, errErr = conn.ReadLog(r.Dir(), rundir.StderrFile, max(request.Stderr, 0), logChunk)
		return errors.Join(errOut, errErr)
	})
	return log, err
}
