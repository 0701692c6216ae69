package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/transport/api"
)

// ListSessions implements api.Service. A session has no record: it is a name that plans and containers share.
func (s Service) ListSessions(context.Context, api.None) ([]api.Session, error) {
	return view(s, func(tx *cluster.Tx) ([]api.Session, error) {
		sessions := map[string]*api.Session{}
		named := func(name string) *api.Session {
			if sessions[name] == nil {
				sessions[name] = &api.Session{Name: name, Containers: []string{}, Plans: []string{}}
			}
			return sessions[name]
		}
		for name, r := range store.Resources.Scan(tx, "") {
			if r.In("") {
				named(r.Session).Containers = append(named(r.Session).Containers, name)
			}
		}
		for id := range store.LivePlans.Scan(tx, "") {
			if p, _ := store.Plans.Get(tx, id); p.Session != "" {
				named(p.Session).Plans = append(named(p.Session).Plans, id)
			}
		}
		list := []api.Session{}
		for _, name := range slices.Sorted(maps.Keys(sessions)) {
			list = append(list, *sessions[name])
		}
		return list, nil
	})
}

// CloseSession implements api.Service.
func (s Service) CloseSession(ctx context.Context, request api.CloseSession) (api.Closed, error) {
	s, err := s.named(request.Intent)
	if err := cmp.Or(err, container.CheckSession(request.ID), s.System.Superseded()); err != nil {
		return api.Closed{}, err
	}
	if (request.ID == "") != request.All {
		return api.Closed{}, fault.New(fault.Invalid, "give either a session or --all; `agentsctl session list` shows them")
	}
	if request.DryRun {
		return view(s, func(tx *cluster.Tx) (api.Closed, error) { return s.closing(tx, request, true), nil })
	}
	err = s.commitOnce(func(tx *cluster.Tx) error {
		s.closing(tx, request, true)
		return nil
	})
	if err != nil {
		return api.Closed{}, err
	}
	return poll(ctx, s, requestWait, func(tx *cluster.Tx) (api.Closed, error) { return s.closing(tx, request, false), nil },
		func(closed api.Closed) bool { return closed.Done })
}

// otherRunIn returns the id of a run of another session that is alive in a container. Such a run keeps the closing of session
// from stopping the container. If session is empty, all sessions are being closed, and no run counts.
func otherRunIn(tx *cluster.Tx, m *container.Machine, session string) string {
	for _, r := range m.Runs {
		if p, _ := store.Plans.Get(tx, r.Owner); r.HoldsSlot() && session != "" && p.Session != session {
			return r.ID()
		}
	}
	return ""
}

// closing reports the progress of closing a session. With begin, it also asks for each of the session's containers to be stopped.
func (s Service) closing(tx *cluster.Tx, request api.CloseSession, begin bool) api.Closed {
	closed := api.Closed{Pending: api.Pending{Done: true}, Stopped: []string{}, Failed: []api.Unstopped{}, Spared: []api.Unstopped{}}
	for name, r := range store.Resources.Scan(tx, "") {
		q, asked := r.Requests[request.Request]
		if !asked && !r.In(request.ID) {
			continue
		}
		m := store.LoadResource(tx, name)
		otherRun := otherRunIn(tx, m, request.ID)
		switch link := s.System.Status.Terminal(r.Terminal); {
		case !asked && otherRun != "":
			closed.Spared = append(closed.Spared, api.Unstopped{Name: name, Reason: "run " + otherRun + ", which is not of this session, is alive in it"})
		case !asked:
			if begin && m.Ask(request.Request, container.Request{Verb: container.Stop}, "") == nil {
				store.SaveResource(tx, m)
				closed.Stopped = append(closed.Stopped, name)
			}
		case q.Failure != "":
			closed.Failed = append(closed.Failed, api.Unstopped{Name: name, Reason: q.Failure})
		case q.Done:
			closed.Stopped = append(closed.Stopped, name)
		case link.Link == system.Down:
			closed.Failed = append(closed.Failed, api.Unstopped{Name: name, Reason: link.Closed(r.Terminal) + "; it will be stopped when that is back"})
		default:
			closed.Done = false
		}
	}
	return closed
}
