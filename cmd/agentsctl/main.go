// Command agentsctl runs coding agents on machines reached by SSH. It is the
// client, the controller and, where agents-runner is not at hand, the runner.
package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"agentsctl/actors/node"
	"agentsctl/transport/api"
	"agentsctl/transport/cli"
	"agentsctl/transport/runner"
)

func main() {
	code, handled := runner.Main(os.Args[1:])
	if !handled {
		code = cli.Main(os.Args[1:], serve)
	}
	os.Exit(code)
}

func serve(ctx context.Context, home api.Home, idleExit time.Duration) error {
	return node.Run(ctx, node.Options{Home: home, IdleExit: idleExit, Log: slog.New(slog.NewTextHandler(os.Stderr, nil))})
}
