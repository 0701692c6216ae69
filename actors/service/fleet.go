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
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/terminal"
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

func (s Service) sshTerminal(tx *cluster.Tx, name string) (config.Terminal, error) {
	settings, err := s.store().Config(tx).Terminal(name)
	if err == nil && settings.SSH == "" {
		err = fault.New(fault.Refused, "terminal %s is this machine, so it has no host key to trust", name)
	}
	return settings, err
}

// OfferedKey implements api.Service.
func (s Service) OfferedKey(ctx context.Context, ref api.Ref) (api.HostKey, error) {
	offered := api.HostKey{Terminal: ref.ID}
	settings, err := view(s, func(tx *cluster.Tx) (config.Terminal, error) { return s.sshTerminal(tx, ref.ID) })
	if err == nil {
		offered.Key, offered.Fingerprint, err = terminal.OfferedKey(ctx, terminal.Target{Name: ref.ID, Terminal: settings})
	}
	return offered, err
}

// TrustKey implements api.Service.
func (s Service) TrustKey(_ context.Context, key api.HostKey) (api.HostKey, error) {
	return update(s, func(tx *cluster.Tx) (api.HostKey, error) {
		settings, err := s.sshTerminal(tx, key.Terminal)
		if _, again := s.repeated(tx); !again {
			store.HostKeys.Put(tx, key.Terminal, store.HostKey{Address: settings.SSH, Key: key.Key})
			store.Announce(tx, event.TerminalTrusted, s.Caller.Name, "pinned "+key.Fingerprint+" for "+key.Terminal)
		}
		return key, err
	})
}

// AbandonTerminal implements api.Service.
func (s Service) AbandonTerminal(_ context.Context, request api.Abandon) (api.Abandoned, error) {
	return update(s, func(tx *cluster.Tx) (api.Abandoned, error) {
		lost := api.Abandoned{Terminal: request.Terminal, Runs: []string{}, Plans: []string{}, Issues: []string{}}
		if _, err := s.store().Config(tx).Terminal(request.Terminal); err != nil {
			return lost, err
		}
		_, again := s.repeated(tx)
		for id, name := range store.LivePlans.Scan(tx, "") {
			if name != request.Terminal {
				continue
			}
			m := s.load(tx, id)
			lost.Plans = append(lost.Plans, id)
			if m.Run != nil && m.Run.HoldsSlot() {
				lost.Runs = append(lost.Runs, m.Run.ID())
			}
			if m.Abandon(); !request.DryRun && !again {
				store.Save(tx, m)
			}
		}
		for key, i := range store.Issues.Scan(tx, "") {
			if !i.HasFilesOn(request.Terminal) {
				continue
			}
			if i.HasWorkspaceOn(request.Terminal) {
				lost.Issues = append(lost.Issues, key)
			}
			m := s.store().LoadIssue(tx, key)
			if m.By = s.Caller.Name; m.Run != nil && m.Run.HoldsSlot() && m.Run.Terminal == request.Terminal {
				lost.Runs = append(lost.Runs, m.Run.ID())
			}
			if m.Abandon(request.Terminal); !request.DryRun && !again {
				store.SaveIssue(tx, m)
			}
		}
		for name, r := range store.Resources.Scan(tx, "") {
			if r.Terminal == request.Terminal && !request.DryRun && !again {
				m := store.LoadResource(tx, name)
				m.Abandon()
				store.SaveResource(tx, m)
			}
		}
		return lost, nil
	})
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
	status.Terminals = append(status.Terminals, row)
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
			if m := s.store().LoadIssue(tx, key); m.Issue.Occupied() || m.Issue.Activity == issue.Saving {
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
