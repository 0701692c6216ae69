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
	"agentsctl/domain/work"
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
	return key, s.commitOnce(func(tx *cluster.Tx) error {
		settings, err := s.sshTerminal(tx, key.Terminal)
		store.HostKeys.Put(tx, key.Terminal, store.HostKey{Address: settings.SSH, Key: key.Key})
		store.Announce(tx, event.TerminalTrusted, s.Caller.Name, "pinned "+key.Fingerprint+" for "+key.Terminal)
		return err
	})
}

// AbandonTerminal implements api.Service. A dry run makes the same changes in a view, where they are dropped.
func (s Service) AbandonTerminal(_ context.Context, request api.Abandon) (api.Abandoned, error) {
	lost, err := view(s, func(tx *cluster.Tx) (api.Abandoned, error) { return s.abandon(tx, request.Terminal) })
	if err != nil || request.DryRun {
		return lost, err
	}
	err = s.commitOnce(func(tx *cluster.Tx) (err error) {
		lost, err = s.abandon(tx, request.Terminal)
		return err
	})
	return lost, err
}

func (s Service) abandon(tx *cluster.Tx, name string) (api.Abandoned, error) {
	lost := api.Abandoned{Terminal: name, Runs: []string{}, Plans: []string{}, Issues: []string{}, Rescued: []work.Rescue{}}
	if _, err := s.store().Config(tx).Terminal(name); err != nil {
		return lost, err
	}
	for id := range store.Owners(tx) {
		var loss work.Loss
		_ = s.store().Change(tx, id, func(o work.Owner) { // An owner that panics is parked, and holds up no other.
			o.Core().By = s.Caller.Name
			loss = o.Abandon(name)
		})
		addLoss(&lost, id, loss)
	}
	for resource, r := range store.Resources.Scan(tx, "") {
		if r.Terminal == name {
			m := store.LoadResource(tx, resource)
			m.Abandon()
			store.SaveResource(tx, m)
		}
	}
	s.store().Unmirror(tx, name)
	return lost, nil
}

func addLoss(lost *api.Abandoned, id string, loss work.Loss) {
	switch {
	case loss.Rescue != nil:
		lost.Rescued = append(lost.Rescued, *loss.Rescue)
	case loss.Workspace && issue.IsKey(id):
		lost.Issues = append(lost.Issues, id)
	case loss.Workspace:
		lost.Plans = append(lost.Plans, id)
	}
	if loss.Run != "" {
		lost.Runs = append(lost.Runs, loss.Run)
	}
}

// DrainTerminal implements api.Service.
func (s Service) DrainTerminal(_ context.Context, request api.Drain) (api.Terminal, error) {
	name := request.Terminal
	err := s.commitOnce(func(tx *cluster.Tx) error {
		_, err := s.store().Config(tx).Terminal(name)
		switch drained := store.DrainOf(tx, name).InForce(); {
		case drained && request.Undo:
			store.Drains.Delete(tx, name)
			store.Announce(tx, event.TerminalUndrained, s.Caller.Name, name+" takes work again")
		case !drained && !request.Undo:
			store.Drains.Put(tx, name, dispatch.Drain{At: time.Now().UTC(), By: s.Caller.Name})
			store.Announce(tx, event.TerminalDrained, s.Caller.Name, name+" starts nothing more")
		}
		return err
	})
	if err != nil {
		return api.Terminal{}, err
	}
	return view(s, func(tx *cluster.Tx) (api.Terminal, error) {
		var status api.Status
		s.addTerminal(tx, &status, name, s.store().Config(tx).Terminals[name])
		return status.Terminals[0], nil
	})
}

// ListKept implements api.Service.
func (s Service) ListKept(_ context.Context, ref api.Ref) ([]work.Finished, error) {
	return view(s, func(tx *cluster.Tx) (kept []work.Finished, err error) {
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

// stillKept reports whether retention's decision to keep an owner is still current. Any later use of the owner starts its
// retention period again.
func (s Service) stillKept(tx *cluster.Tx, id string, f work.Finished) bool {
	return s.store().Load(tx, id).Core().Base().UpdatedAt.Equal(f.Since)
}
