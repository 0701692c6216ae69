// Command agentsctl runs coding agents on machines reached by SSH. It is the
// client, the controller and, where agents-runner is not at hand, the runner.
package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"agentsctl/actors/node"
	"agentsctl/cluster"
	_ "agentsctl/cmd/agentsctl/internal/headroom"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
	"agentsctl/transport/cli"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "server" {
		failpoint.DetectRaces()
	}
	code, handled := runner.Main(os.Args[1:])
	if !handled {
		code = cli.Main(os.Args[1:], controllers())
	}
	os.Exit(code)
}

func controllers() cli.Controllers {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	slog.SetDefault(log) // For libraries that use package log, as net/http's client does.
	return cli.Controllers{
		ServeLocal: func(ctx context.Context, home api.Home, idleExit time.Duration) error {
			options := node.Options{Home: home, IdleExit: idleExit, Log: log}
			if idleExit == 0 { // One on demand inherits any command's environment, and is soon gone.
				options.Metrics = os.Getenv(node.MetricsVariable)
			}
			return node.Run(ctx, options)
		},
		ServeMember: func(ctx context.Context, file identity.NodeFile) error { return node.RunMember(ctx, file, log) },
		Recover: func(file identity.NodeFile, agree func(api.Survivor) error) (api.Survivor, error) {
			return node.Recover(file, log, agree)
		},
		RecoverLocal: func(home api.Home, agree func(api.Survivor) error) (api.Survivor, error) {
			return node.RecoverLocal(home, log, agree)
		},
		IsBackup: cluster.IsSnapshot,
	}
}
