package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/process"
)

// sendLimit is the most that copying files into a container may delay a launch.
const sendLimit = 15 * time.Second

// sendFiles copies into a container what earlier runs have left for the one that is launched, and returns the variables that name it.
func (s *Service) sendFiles(way containerAccess, launch Launch) ([]string, error) {
	ctx, cancel := context.WithTimeout(s.ctx, sendLimit)
	defer cancel()
	env, err := s.sendMessages(ctx, way, launch)
	if err != nil {
		return nil, fmt.Errorf("copying the messages of earlier steps into the container: %w", err)
	}
	return slices.Concat(env, s.sendDiff(ctx, way, launch), s.sendCheckLogs(ctx, way, launch)), nil
}

func (e containerAccess) tempDir() string {
	return cmp.Or(process.Variable(e.environ, "TMPDIR"), "/tmp")
}

// send copies a file of the host to a private directory in the container.
func (e containerAccess) send(ctx context.Context, from, dir, name string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return e.feed(ctx, file, `umask 077 && mkdir -p "$1" && cat > "$1/$2"`, dir, name)
}

// feed runs one of our own scripts in the container.
func (e containerAccess) feed(ctx context.Context, input io.Reader, script string, args ...string) error {
	argv := append([]string{"/bin/sh", "-c", script, "sh"}, args...)
	client := e.engine.Client(e.Container, devcontainer.Command{Argv: argv, WorkDir: "/", Stdin: true})
	cmd := process.Command(ctx, client.Env, "/", client.Argv)
	cmd.Stdin = input
	return process.Run(cmd)
}
