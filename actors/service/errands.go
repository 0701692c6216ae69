package service

import (
	"context"
	"fmt"
	"time"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/terminal"
)

// errandWait is how long a request waits for its errand, before it tells the client to ask again.
const errandWait = time.Second

// standing is how a request for an errand stands.
type standing struct {
	api.Pending
	errand checkpoint.Receipt
	known  bool
	facts
}

func checkRequest(request api.Errand) error {
	if len(request.Request) != api.IDLength || !idPattern.MatchString(request.Request) {
		return fault.New(fault.Invalid, "`request` must be %d random lower-case letters and digits", api.IDLength)
	}
	return nil
}

func standingOf[O owner](s Service, find finder[O], request api.Errand) (standing, error) {
	return view(s, func(tx *cluster.Tx) (now standing, err error) {
		o, err := find(s.describe(tx), request.ID)
		if now.id = request.ID; err == nil { // If not, the request may be the one that deleted it.
			now.facts, now.Waiting = o.facts(), o.waiting()
		}
		if now.errand, now.known = store.Errands.Get(tx, store.ID(now.id, request.Request)); !now.known {
			return now, err
		}
		now.Done = now.errand.Settled()
		return now, nil
	})
}

// errand has begin committed, unless this request's was, and waits a while for its end.
func errand[O owner](ctx context.Context, s Service, find finder[O], request api.Errand, begin func(O) error) (standing, error) {
	if err := checkRequest(request); err != nil {
		return standing{}, err
	}
	for timeout := time.After(errandWait); ; {
		commit := s.store().NextCommit()
		now, err := standingOf(s, find, request)
		switch {
		case err != nil:
			return now, err
		case now.Done && now.errand.Failure != nil:
			return now, now.errand.Failure
		case now.Done:
			return now, nil
		case !now.known && !now.occupied:
			if now.Done, err = undertake(ctx, s, find, request, begin); err != nil || now.Done {
				return now, err
			}
		}
		select {
		case <-commit:
		case <-timeout:
			return now, nil
		case <-ctx.Done():
			return now, nil
		}
	}
}

// undertake reports whether there was nothing to ask of the terminal. An errand for one that
// is down is refused, since it would otherwise be carried out at some later time, unwatched.
func undertake[O owner](ctx context.Context, s Service, find finder[O], request api.Errand, begin func(O) error) (done bool, err error) {
	if err := s.Tree.Superseded(); err != nil {
		return false, err
	}
	tried, err := view(s, with(s, find, request.Ref, func(_ *cluster.Tx, o O) (facts, error) {
		err := begin(o)
		return o.facts(), err
	}))
	if err == nil && tried.occupied {
		err = s.Tree.AskTerminal(ctx, tried.terminal, func(*terminal.Conn) error { return nil })
	}
	if err != nil {
		return false, err
	}
	return update(s, with(s, find, request.Ref, func(tx *cluster.Tx, o O) (bool, error) {
		if _, known := store.Errands.Get(tx, store.ID(tried.id, request.Request)); known || o.facts().occupied {
			return false, nil
		}
		if err := begin(o); err != nil {
			return false, err
		}
		o.save()
		return !o.facts().occupied, nil
	}))
}

// ApplyPlan implements api.Service.
func (s Service) ApplyPlan(ctx context.Context, request api.Apply) (api.Pending, error) {
	now, err := errand(ctx, s, findPlan, request.Errand, func(m planOwner) error {
		err := m.Apply(request.Request, request.ApplyOptions)
		if err == nil && m.Plan.Occupied() && m.Plan.Terminal == config.Local {
			s.Tree.SetEnv(m.Plan.ID, request.Env)
		}
		return err
	})
	return now.Pending, err
}

// PreviewDelete implements api.Service.
func (s Service) PreviewDelete(_ context.Context, ref api.Ref) (api.Plan, error) {
	return view(s, withPlan(s, ref, func(tx *cluster.Tx, m *plan.Machine) (api.Plan, error) {
		if m.Plan.Errand.Activity == plan.Deleting {
			return s.describe(tx).summary(m), nil
		}
		return s.describe(tx).summary(m), m.Deletable()
	}))
}

// DeletePlan implements api.Service.
func (s Service) DeletePlan(ctx context.Context, request api.Delete) (api.Deleted, error) {
	now, err := errand(ctx, s, findPlan, request.Errand, func(m planOwner) error {
		if request.RecordsOnly || m.Untouched() {
			return m.Forget(request.Request)
		}
		return m.Delete(request.Request)
	})
	if fault.Is(err, fault.NotFound) && s.wasDeleted(request.ID) { // By an earlier request, which this one waited for.
		return api.Deleted{Pending: api.Pending{Done: true}}, nil
	}
	return deletion(now, err, "plan")
}

func deletion(now standing, err error, what string) (api.Deleted, error) {
	if err != nil && (fault.Is(err, fault.Unreachable) || now.errand.Failure != nil || fault.From(err).Reason == actors.TerminalRemoved) {
		err = fmt.Errorf("%w\nTo forget the %s and leave its files on the terminal, add --records-only", err, what)
	}
	return api.Deleted{Pending: now.Pending, Warning: now.errand.Warning}, err
}

func (s Service) wasDeleted(id string) bool {
	deleted, _ := view(s, func(tx *cluster.Tx) (bool, error) { return store.WasDeleted(tx, id), nil })
	return deleted
}
