package service

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
)

// ApplyConfig implements api.Service.
func (s Service) ApplyConfig(_ context.Context, file api.ConfigFile) (config.Config, error) {
	next, err := config.Parse(file.File, file.Dir)
	if err != nil {
		return next, err
	}
	return update(s, func(tx *cluster.Tx) (config.Config, error) {
		if _, again := s.repeated(tx); again {
			return s.store().Config(tx), nil
		}
		if next.SetsLocal() && !s.store().Config(tx).HasLocal() {
			return next, fault.New(fault.Invalid, "%s has settings for the terminal `local`, which a cluster lacks since it would move with the leader; "+
				"the old config stays. Remove them", file.File.Name)
		}
		for id, name := range store.LivePlans.Scan(tx, "") {
			m := s.store().Load(tx, id)
			if _, kept := next.Terminals[name]; !kept && (m.Plan.State == plan.Processing || m.Run.HoldsSlot()) {
				return next, errTerminalInUse(file.File.Name, name, "plan "+id, "cancel the plan")
			}
		}
		for name, r := range store.Resources.Scan(tx, "") {
			if _, kept := next.Terminals[r.Terminal]; !kept && r.State.Active() && r.Type == container.Devcontainer {
				return next, errTerminalInUse(file.File.Name, r.Terminal, "container "+name, "stop the container")
			}
		}
		if err := s.checkProjects(tx, file.File.Name, next); err != nil {
			return next, err
		}
		store.Configs.Put(tx, store.Current, next)
		store.Announce(tx, event.ConfigApplied, s.Caller.Name, "applied "+file.File.Name)
		return s.store().Config(tx), nil
	})
}

func errTerminalInUse(file, name, owner, stop string) error {
	return fault.New(fault.Refused, "%s leaves out terminal %s, where %s is live, so the old config stays; "+
		"keep the terminal, %s, or `agentsctl terminal abandon %[2]s`", file, name, owner, stop)
}

// ShowConfig implements api.Service.
func (s Service) ShowConfig(context.Context, api.None) (config.Config, error) {
	return view(s, func(tx *cluster.Tx) (config.Config, error) { return s.store().Config(tx), nil })
}

// Status implements api.Service.
func (s Service) Status(context.Context, api.None) (api.Status, error) {
	return view(s, func(tx *cluster.Tx) (api.Status, error) {
		status := api.Status{
			At: time.Now().UTC(), Inflight: []api.Flight{}, Launching: []api.Flight{}, Waiting: []api.Wait{},
			Down: []string{}, Errors: append([]string{}, s.Tree.Panics()...), PausedAgents: []dispatch.Hold{}, Projects: []api.Project{},
			Controller: api.Controller{Node: s.store().Name(), PID: os.Getpid(), OnDemand: s.Tree.OnDemand, Epoch: s.store().Epoch},
		}
		if err := s.Tree.Superseded(); err != nil {
			status.Errors, status.Controller.Superseded = append(status.Errors, err.Error()), true
		}
		if s.Warnings != nil {
			status.Errors = append(status.Errors, s.Warnings()...)
		}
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
			if reason := describe.waiting(s.store().Load(tx, id)); reason != "" {
				status.Waiting = append(status.Waiting, api.Wait{Plan: id, Reason: reason})
			}
		}
		return status, nil
	})
}

func (s Service) addTerminal(tx *cluster.Tx, status *api.Status, name string, settings config.Terminal) {
	seen := s.Tree.Terminal(name)
	row := api.Terminal{Name: name, Address: settings.SSH, State: string(seen.Link), Reason: seen.Reason, Concurrency: settings.Concurrency}
	row.Unscanned = s.store().Unscanned(tx, name)
	switch {
	case seen.Link == actors.Down:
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
	if row.Drained = store.DrainOf(tx, name).InForce(); row.Drained && seen.Link != actors.Down {
		if row.State, row.Reason = "drained", ""; row.Running > 0 || s.finishing(tx, name) {
			row.State = "draining"
		}
	}
	status.Terminals = append(status.Terminals, row)
}

// finishing reports whether a terminal has yet to close, save, push or mirror the work of a run.
func (s Service) finishing(tx *cluster.Tx, name string) bool {
	for _, r := range store.Runs.Scan(tx, store.Under(name)) {
		if r.Phase == run.Queued && !store.DrainOf(tx, name).Bars(r) {
			return true
		}
	}
	for id, terminal := range store.LivePlans.Scan(tx, "") {
		if m := s.store().Load(tx, id); terminal == name && (m.Collectable() || m.Due() != plan.Idle && m.Due() != plan.Preparing) {
			return true
		}
	}
	for key, digest := range store.LiveIssues.Scan(tx, "") {
		if digest.Terminal != name {
			continue
		}
		if m := s.store().LoadIssue(tx, key); m.Collectable() || m.Issue.Activity.Secures() {
			return true
		}
	}
	return s.Tree.Mirroring(tx, name)
}

// StopServer implements api.Service.
func (s Service) StopServer(_ context.Context, request api.Stop) (api.Stopping, error) {
	if s.Stop == nil {
		return api.Stopping{}, fault.New(fault.Refused, "a cluster's node is stopped on its own machine, with SIGTERM")
	}
	s.Stop(request)
	if request.HandOver {
		return api.Stopping{Envs: s.Tree.Envs()}, nil
	}
	return api.Stopping{}, nil
}

// Busy reports whether the controller has work that would stop if it ended.
func (s Service) Busy() (bool, error) {
	return view(s, func(tx *cluster.Tx) (bool, error) {
		for id := range store.LivePlans.Scan(tx, "") {
			if m := s.store().Load(tx, id); m.Plan.Driven() || m.Run != nil && m.Run.Unwanted && m.Run.HoldsSlot() {
				return s.Tree.Superseded() == nil, nil
			}
		}
		for key, digest := range store.LiveIssues.Scan(tx, "") {
			if digest.Terminal == "" && len(digest.Terminals) > 0 {
				continue
			}
			if m := s.store().LoadIssue(tx, key); m.Issue.Occupied() || m.Issue.Activity.Secures() {
				return s.Tree.Superseded() == nil, nil
			}
		}
		for _, r := range store.Resources.Scan(tx, "") {
			if r.Due() != container.None || r.State == container.Running && r.Released && r.Type == container.Devcontainer {
				return s.Tree.Superseded() == nil, nil
			}
		}
		return false, nil
	})
}
