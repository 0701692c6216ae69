package service

import (
	"context"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/retention"
	"agentsctl/transport/api"
	"agentsctl/transport/terminal"
)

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

// DrainTerminal implements api.Service.
func (s Service) DrainTerminal(_ context.Context, request api.Drain) (api.Terminal, error) {
	return update(s, func(tx *cluster.Tx) (api.Terminal, error) {
		name := request.Terminal
		settings, err := s.store().Config(tx).Terminal(name)
		if err != nil {
			return api.Terminal{}, err
		}
		switch _, again := s.repeated(tx); {
		case again || store.DrainOf(tx, name).InForce() != request.Undo:
		case request.Undo:
			store.Drains.Delete(tx, name)
			store.Announce(tx, event.TerminalUndrained, s.Caller.Name, name+" takes work again")
		default:
			store.Drains.Put(tx, name, dispatch.Drain{At: time.Now().UTC(), By: s.Caller.Name})
			store.Announce(tx, event.TerminalDrained, s.Caller.Name, name+" starts nothing more")
		}
		var status api.Status
		s.addTerminal(tx, &status, name, settings)
		return status.Terminals[0], nil
	})
}

// ListKept implements api.Service.
func (s Service) ListKept(_ context.Context, ref api.Ref) ([]retention.Finished, error) {
	return view(s, func(tx *cluster.Tx) (kept []retention.Finished, err error) {
		for id, f := range store.Kept.Scan(tx, "") {
			if s.stillKept(tx, id, f) && (ref.ID == "" || f.Terminal == ref.ID) {
				kept = append(kept, f)
			}
		}
		if len(kept) == 0 && ref.ID != "" {
			_, err = s.store().Config(tx).Terminal(ref.ID)
		}
		return listed(kept), err
	})
}

// stillKept is false once a person has come back to it, which starts its period again.
func (s Service) stillKept(tx *cluster.Tx, id string, f retention.Finished) bool {
	if issue.IsKey(id) {
		i, _ := store.Issues.Get(tx, id)
		return i.SeenAt.Equal(f.Since)
	}
	p, _ := store.Plans.Get(tx, id)
	return p.UpdatedAt.Equal(f.Since)
}
