package service

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/secret"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/terminal"
)

// logChunk bounds a reply, and so the memory that a log of any size takes.
const logChunk = 256 << 10

// withRun is like with, but accepts an owner's id, a run's id or the name of a run's directory. For an owner's id, the run's
// number is 0.
func withRun[T any](s Service, id string, use func(tx *cluster.Tx, o work.Owner, number int) (T, error)) func(*cluster.Tx) (T, error) {
	return func(tx *cluster.Tx) (none T, err error) {
		parts := strings.Split(id, "-")
		ownerParts, number := 1, 0
		if len(parts) > 1 && s.isIssue(tx, parts[0]+"-"+parts[1]) {
			ownerParts = 2
		}
		if len(parts) > ownerParts {
			number, _ = strconv.Atoi(parts[ownerParts])
			if number <= 0 {
				return none, errNoRun(id)
			}
		}
		owner := strings.Join(parts[:ownerParts], "-")
		return with(s, owner, func(tx *cluster.Tx, o work.Owner) (T, error) { return use(tx, o, number) })(tx)
	}
}

// isIssue tells a key such as GW-12 from a plan's run such as k3v9-12.
func (s Service) isIssue(tx *cluster.Tx, written string) bool {
	key, _ := s.canonicalKey(tx, written)
	project, _, _ := issue.SplitKey(key)
	_, configured := s.store().Config(tx).Projects[project]
	i, _ := store.Issues.Get(tx, key)
	return configured || i.Known()
}

func errNoRun(id string) error {
	return fault.New(fault.NotFound, "run %q not found; `agentsctl logs` with a plan's id or an issue's key shows all of its runs", id)
}

// ListRuns implements api.Service.
func (s Service) ListRuns(_ context.Context, request api.ListRuns) (api.Runs, error) {
	return view(s, withRun(s, request.ID, func(tx *cluster.Tx, o work.Owner, only int) (api.Runs, error) {
		first, last := max(request.From, 1), o.Core().Base().Runs
		if only > last {
			return api.Runs{}, errNoRun(request.ID)
		}
		if only > 0 {
			first, last = max(first, only), only
		}
		list := api.Runs{Only: only > 0}
		switch m := o.(type) {
		case *plan.Machine:
			list.Plan = s.describe(tx).summary(m)
			list.Moving = list.Plan.Moving()
		case *issue.Machine:
			list.Moving = m.Run != nil || m.Obstacle() == nil
		}
		for number := first; number <= last; number++ {
			if r, _ := store.RunOf(tx, o, number); !r.StartedAt.IsZero() {
				list.Runs = append(list.Runs, api.Run{
					ID: r.ID(), Number: r.Number, Title: r.Title, Dir: r.Dir(), Ended: r.Phase == run.Ended,
					Failure: r.Result.Class, Verifies: r.Verifies, ExitCode: r.Result.ExitCode, Usage: r.Result.Usage, Contained: contained(r.Container, r.Result.Class),
				})
			}
		}
		return list, nil
	}))
}

// ReadLog implements api.Service.
func (s Service) ReadLog(ctx context.Context, request api.ReadLog) (api.Log, error) {
	var secrets system.Secrets
	r, err := view(s, withRun(s, request.Run, func(tx *cluster.Tx, o work.Owner, number int) (run.Run, error) {
		r, found := store.RunOf(tx, o, number)
		if !found {
			return r, errNoRun(request.Run)
		}
		secrets = s.System.SecretsOf(tx, r.Owner)
		return r, nil
	}))
	// Ended is determined before the read, so the log of a run that is reported as ended is complete.
	log := api.Log{Kind: r.Kind, Ended: r.Phase == run.Ended}
	if err != nil || r.StartedAt.IsZero() || r.Result.Silent {
		return log, err
	}
	mask := secrets.UnknownTo(r.Terminal)
	err = s.System.Links.Use(ctx, system.Need{Terminal: r.Terminal, Purpose: system.ToRead}, func(conn *terminal.Conn) error {
		var errOut, errErr error
		log.Stdout, errOut = readChunk(ctx, conn, r, rundir.StdoutFile, max(request.Stdout, 0), secret.Excerpts{Mask: mask, Events: r.Kind.HasThreads()})
		log.Stderr, errErr = readChunk(ctx, conn, r, rundir.StderrFile, max(request.Stderr, 0), secret.Excerpts{Mask: mask})
		return errors.Join(errOut, errErr)
	})
	return log, err
}

// readChunk reads a part of one log, and masks the secrets that its terminal could not.
func readChunk(ctx context.Context, conn *terminal.Conn, r run.Run, file string, offset int64, mask secret.Excerpts) (api.Chunk, error) {
	before := int(min(offset, int64(mask.Reach())))
	start := offset - int64(before)
	part, err := conn.ReadLog(ctx, runner.ReadLog{Dir: r.Dir(), File: file, Offset: start, Limit: before + logChunk + mask.Reach()})
	text, size := part.Data, part.Size
	if err != nil || len(text) <= before {
		return api.Chunk{Size: size}, err
	}
	end := min(len(text), before+logChunk)
	data := mask.Of(text, before, end, r.Phase != run.Ended)
	if before+len(data) < end { // The rest is held back, so the reader must not take itself to be behind.
		size = offset + int64(len(data))
	}
	return api.Chunk{Data: data, Size: size}, nil
}
