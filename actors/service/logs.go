package service

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/terminal"
)

// logChunk bounds a reply, and so the memory that a log of any size takes.
const logChunk = 256 << 10

// splitRunID takes a plan's id, a run's or a run directory's name. number is 0 for the first.
func splitRunID(id string) (owner api.Ref, number int, err error) {
	prefix, rest, isRun := strings.Cut(id, "-")
	digits, _, _ := strings.Cut(rest, "-r")
	if number, _ = strconv.Atoi(digits); isRun && number <= 0 {
		return owner, 0, errNoRun(id)
	}
	return api.Ref{ID: prefix}, number, nil
}

func errNoRun(id string) error {
	return fault.New(fault.NotFound, "run %q not found; `agentsctl logs` with a plan's id shows all of its runs", id)
}

// ListRuns implements api.Service.
func (s Service) ListRuns(_ context.Context, request api.ListRuns) (api.Runs, error) {
	owner, only, err := splitRunID(request.ID)
	if err != nil {
		return api.Runs{}, err
	}
	return view(s, withPlan(s, owner, func(tx *cluster.Tx, m *plan.Machine) (api.Runs, error) {
		first, last := max(request.From, 1), m.Plan.Runs
		if only > last {
			return api.Runs{}, errNoRun(request.ID)
		}
		if only > 0 {
			first, last = max(first, only), only
		}
		list := api.Runs{Plan: s.describe(tx).summary(m)}
		for number := first; number <= last; number++ {
			if r, _ := store.RunOf(tx, m, number); !r.StartedAt.IsZero() {
				list.Runs = append(list.Runs, api.Run{
					ID: r.ID(), Number: r.Number, Title: r.Title, Dir: r.Dir(), Ended: r.Phase == run.Ended,
					Failure: r.Result.Class, ExitCode: r.Result.ExitCode, Usage: r.Result.Usage,
				})
			}
		}
		return list, nil
	}))
}

// ReadLog implements api.Service.
func (s Service) ReadLog(ctx context.Context, request api.ReadLog) (api.Log, error) {
	owner, number, err := splitRunID(request.Run)
	if err != nil {
		return api.Log{}, err
	}
	r, err := view(s, withPlan(s, owner, func(tx *cluster.Tx, m *plan.Machine) (run.Run, error) {
		r, found := store.RunOf(tx, m, number)
		if !found {
			return r, errNoRun(request.Run)
		}
		return r, nil
	}))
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
