package service

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

// Status implements api.Service.
func (s Service) Status(context.Context, api.None) (api.Status, error) {
	return view(s, func(tx *cluster.Tx) (api.Status, error) {
		status := api.Status{
			At: time.Now().UTC(), Inflight: []api.Flight{}, Launching: []api.Flight{}, Waiting: []api.Wait{},
			Down: []string{}, Errors: listed(slices.Concat(s.System.Status.FailingActors(), s.store().Panics())), PausedAgents: []dispatch.Hold{}, Projects: []api.Project{},
			Controller: api.Controller{Node: s.store().Name(), PID: os.Getpid(), OnDemand: s.System.OnDemand, Epoch: s.store().Epoch},
		}
		if err := s.System.Superseded(); err != nil {
			status.Errors = append(status.Errors, err.Error())
			status.Controller.Superseded = true
		}
		if s.Warnings != nil {
			status.Errors = append(status.Errors, s.Warnings()...)
		}
		status.Errors = append(status.Errors, s.receiverErrors(tx)...)
		terminals := s.store().Config(tx).Terminals
		for _, name := range slices.Sorted(maps.Keys(terminals)) {
			s.addTerminal(tx, &status, name, terminals[name])
		}
		projects := s.store().Config(tx).Projects
		for _, name := range slices.Sorted(maps.Keys(projects)) {
			s.addProject(tx, &status, name, projects[name])
		}
		for id, f := range store.Kept.Scan(tx, "") {
			if s.stillKept(tx, id, f) {
				status.Kept++
			}
		}
		describe := s.describe(tx)
		for id := range store.LivePlans.Scan(tx, "") {
			if reason := describe.waiting(s.store().LoadPlan(tx, id)); reason != "" {
				status.Waiting = append(status.Waiting, api.Wait{Plan: id, Reason: reason})
			}
		}
		return status, nil
	})
}

func (s Service) addTerminal(tx *cluster.Tx, status *api.Status, name string, settings config.Terminal) {
	seen := s.System.Status.Terminal(name)
	row := api.Terminal{Name: name, Address: settings.SSH, State: string(seen.Link), Reason: seen.Reason, Concurrency: settings.Concurrency}
	row.Unscanned = s.store().Unscanned(tx, name)
	switch {
	case seen.Link == system.Down:
		status.Down = append(status.Down, name)
	case seen.Reason != "":
		row.State = "busy"
	}
	status.Errors = append(status.Errors, slices.Sorted(maps.Values(seen.Errors))...)
	for _, r := range store.Runs.Scan(tx, store.Under(name)) {
		flight := api.Flight{Run: r.ID(), Terminal: name, Title: r.Title, Dir: r.Dir(), Since: r.StartedAt}
		switch r.Phase {
		case run.Running:
			status.Inflight = append(status.Inflight, flight)
		case run.Launching:
			flight.Since = r.QueuedAt
			status.Launching = append(status.Launching, flight)
		default:
			continue
		}
		row.Running++
	}
	for _, hold := range store.Holds.Scan(tx, store.Under(name)) {
		if hold.InForce(status.At) {
			status.PausedAgents = append(status.PausedAgents, hold)
		}
		if hold.NeedsPerson() {
			status.Errors = append(status.Errors, hold.String())
		}
	}
	row.Drained = store.DrainOf(tx, name).InForce()
	if row.Drained && seen.Link != system.Down {
		row.State, row.Reason = "drained", ""
		if row.Running > 0 || s.finishing(tx, name) {
			row.State = "draining"
		}
	}
	status.Terminals = append(status.Terminals, row)
}

// finishing reports whether a terminal still has to run a clean-up hook, or to save, push or mirror the work of a run.
func (s Service) finishing(tx *cluster.Tx, name string) bool {
	for _, r := range store.Runs.Scan(tx, store.Under(name)) {
		if r.Phase == run.Queued && !store.DrainOf(tx, name).Blocks(r) {
			return true
		}
	}
	for id, ref := range store.Unmirrored.Scan(tx, store.Under(name)) {
		if !s.store().Upgrading() && s.System.Status.MirrorFailure(ref.Owner, store.PairOf(id)) == "" {
			return true
		}
	}
	return s.anyLiveOwner(tx, func(o work.Owner) bool {
		due := o.Due()
		return o.Collectable() && o.Core().Run.Terminal == name || due != nil && !due.StartsWork() && due.Target().Terminal == name
	})
}

// anyLiveOwner reports whether holds is true of any live plan or issue. It skips the issues that only wait for a reservation.
func (s Service) anyLiveOwner(tx *cluster.Tx, holds func(work.Owner) bool) (found bool) {
	var ids []string
	for id := range store.LivePlans.Scan(tx, "") {
		ids = append(ids, id)
	}
	for key, digest := range store.LiveIssues.Scan(tx, "") {
		if digest.Terminal != "" || len(digest.Terminals) == 0 {
			ids = append(ids, key)
		}
	}
	return slices.ContainsFunc(ids, func(id string) bool {
		_ = s.store().Read(tx, id, func(o work.Owner) { found = holds(o) }) // An owner that panics is parked.
		return found
	})
}

// StopServer implements api.Service.
func (s Service) StopServer(_ context.Context, request api.Stop) (api.Stopping, error) {
	if s.Stop == nil {
		return api.Stopping{}, fault.New(fault.Refused, "a cluster's node is stopped on its own machine, with SIGTERM")
	}
	s.Stop(request)
	if request.HandOver {
		return api.Stopping{Envs: s.System.Envs.All()}, nil
	}
	return api.Stopping{}, nil
}

// Busy reports whether the controller has work that would stop if it ended.
func (s Service) Busy() (bool, error) {
	superseded := s.System.Superseded() != nil
	return view(s, func(tx *cluster.Tx) (bool, error) {
		if superseded {
			return false, nil
		}
		for _, r := range store.Resources.Scan(tx, "") {
			if r.Due() != container.None || r.State == container.Running && r.Released && r.Type == container.Devcontainer {
				return true, nil
			}
		}
		return s.notifying(tx) || s.anyLiveOwner(tx, func(o work.Owner) bool {
			m := o.Core()
			return o.Active() || m.Request().InProgress() || m.HoldsSlot() && m.Run.Unwanted
		}), nil
	})
}
