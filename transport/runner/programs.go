package runner

import (
	"context"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// FindPrograms asks which programs a run with the environment Env would find.
type FindPrograms struct {
	Programs []string
	Env      Environment
}

// FindPrograms returns those of the programs that are installed. It runs none of them.
func (c *Client) FindPrograms(ctx context.Context, find FindPrograms) ([]string, error) {
	return call[[]string](ctx, c, "FindPrograms", find)
}

// FindPrograms implements Client.FindPrograms.
func (s *Service) FindPrograms(find FindPrograms, reply *Reply[[]string]) error {
	var found []string
	env := s.environ(find.Env)
	for _, program := range find.Programs {
		if _, err := process.Find(env, s.root.Root, disk.ExpandHome(program)); err == nil {
			found = append(found, program)
		}
	}
	return reply.set(found, nil)
}
