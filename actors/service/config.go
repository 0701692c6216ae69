package service

import (
	"cmp"
	"context"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/tracker/drivers"
)

// ApplyConfig implements api.Service.
func (s Service) ApplyConfig(ctx context.Context, file api.ConfigFile) (config.Config, error) {
	next, err := config.Parse(file.File, file.Dir, drivers.Products())
	if err != nil {
		return next, err
	}
	if name := next.AgentOverACP(); name != "" && s.store().Upgrading() {
		return next, fault.Refusal("upgrading", "agent %s cannot be used until every node of the cluster is upgraded, because a node of the previous "+
			"release does not know its kind; `agentsctl cluster status --json` shows each node's format", name)
	}
	err = s.commitOnce(func(tx *cluster.Tx) error {
		if err := cmp.Or(s.checkTerminals(tx, file.File.Name, next), s.checkProjects(tx, file.File.Name, next), s.checkSecrets(tx, file.File.Name, next)); err != nil {
			return err
		}
		s.store().ReplaceReceivers(tx, next.Notify)
		store.Configs.Put(tx, store.Current, next)
		store.Announce(tx, event.ConfigApplied, s.Caller.Name, "applied "+file.File.Name)
		return nil
	})
	if err != nil {
		return next, err
	}
	return s.ShowConfig(ctx, api.None{})
}

// checkSecrets returns an error if a cluster could never resolve a secret that the new config names.
func (s Service) checkSecrets(tx *cluster.Tx, file string, next config.Config) error {
	if err := next.CheckAllDeclared(); err != nil && !s.store().Config(tx).HasLocal() {
		return fault.New(fault.Invalid, "%s: %v. The old config stays", file, err)
	}
	return nil
}

// checkTerminals returns an error if the new config would remove a terminal that live work is using.
func (s Service) checkTerminals(tx *cluster.Tx, file string, next config.Config) error {
	if next.SetsLocal() && !s.store().Config(tx).HasLocal() {
		return fault.New(fault.Invalid, "%s has settings for the terminal `local`, which a cluster lacks since it would move with the leader; "+
			"the old config stays. Remove them", file)
	}
	for id, name := range store.LivePlans.Scan(tx, "") {
		if _, kept := next.Terminals[name]; kept {
			continue
		}
		if m := s.store().LoadPlan(tx, id); m.Plan.State == plan.Processing || m.HoldsSlot() {
			return errTerminalInUse(file, name, "plan "+id, "cancel the plan")
		}
	}
	for name, r := range store.Resources.Scan(tx, "") {
		if _, kept := next.Terminals[r.Terminal]; !kept && r.State.Active() && r.Type == container.Devcontainer {
			return errTerminalInUse(file, r.Terminal, "container "+name, "stop the container")
		}
	}
	return nil
}

func errTerminalInUse(file, name, owner, stop string) error {
	return fault.New(fault.Refused, "%s leaves out terminal %s, where %s is live, so the old config stays; "+
		"keep the terminal, %s, or `agentsctl terminal abandon %[2]s`", file, name, owner, stop)
}

// ShowConfig implements api.Service.
func (s Service) ShowConfig(context.Context, api.None) (config.Config, error) {
	return view(s, func(tx *cluster.Tx) (config.Config, error) { return s.store().Config(tx), nil })
}
