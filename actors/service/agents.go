package service

import (
	"context"
	"slices"

	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// FindAgents implements api.Service.
func (s Service) FindAgents(ctx context.Context, request api.Check) ([]string, error) {
	current, err := view(s, func(tx *cluster.Tx) (config.Config, error) {
		current := s.store().Config(tx)
		_, err := current.Terminal(request.Terminal)
		return current, err
	})
	if err != nil {
		return nil, err
	}
	find := runner.FindPrograms{Env: s.envOfCheck(request, current)}
	programOf := func(agent string) string { return current.Agents[agent].Invocation().Program[0] }
	agents := current.AgentsByPreference()
	for _, agent := range agents {
		find.Programs = append(find.Programs, programOf(agent))
	}
	var found []string
	err = s.System.Links.Ask(ctx, request.Terminal, func(conn *terminal.Conn) (err error) {
		found, err = conn.FindPrograms(ctx, find)
		return err
	})
	return slices.DeleteFunc(agents, func(agent string) bool { return !slices.Contains(found, programOf(agent)) }), err
}
