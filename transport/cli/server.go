package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/transport/api"
)

const (
	onDemandFlag = "on-demand"
	idleVariable = "AGENTSCTL_IDLE_EXIT"
)

func (a *app) serverCommand() *cobra.Command {
	var onDemand bool
	var nodeFile string
	cmd := a.command("server", "Run the local controller, or one node of a cluster", "agentsctl server\nagentsctl server --config cluster/a/node.yaml\nagentsctl server stop",
		func(ctx context.Context, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			if nodeFile != "" {
				node, err := readNode(nodeFile)
				if err != nil {
					return err
				}
				return a.ServeMember(ctx, node)
			}
			home, err := api.FindHome()
			if err != nil {
				return err
			}
			var idleExit time.Duration
			if onDemand {
				if idleExit, err = time.ParseDuration(cmp.Or(os.Getenv(idleVariable), "1m")); err != nil || idleExit < time.Millisecond {
					return fault.New(fault.Invalid, "$%s is not a positive time; set it to one such as 1m, or unset it", idleVariable)
				}
			}
			return a.ServeLocal(ctx, home, idleExit)
		})
	cmd.Long = cmd.Short + ".\n\nUnlike the controller that other commands start when they need one, a server goes on\n" +
		"with every interrupted plan, and does not end when it is idle. It takes over from that one."
	cmd.Flags().StringVar(&nodeFile, "config", "", "be the cluster's node that `FILE`, a node.yaml, describes")
	cmd.Flags().BoolVar(&onDemand, onDemandFlag, false, "")
	cmd.Flags().Lookup(onDemandFlag).Hidden = true
	cmd.AddCommand(a.command("stop", "End the local controller; steps that have started run on", "agentsctl server stop", a.stopServer))
	return cmd
}

func (a *app) stopServer(ctx context.Context, _ []string) error {
	if a.context != "" {
		return fault.New(fault.Invalid, "`server stop` is for the local controller; leave out --context. A cluster's node is stopped with SIGTERM")
	}
	home, err := api.FindHome()
	if err != nil {
		return err
	}
	client := clientOfRunning(home)
	_, err = api.StopServer.Call(ctx, client, api.Stop{})
	result := struct {
		Stopped bool `json:"stopped"`
	}{err == nil}
	if err != nil && !fault.Is(err, fault.Unavailable) {
		return err
	}

	// The controller has stopped when its lock is free, or when the socket answers again, which means that a new one has
	// started.
	serving := flock.New(home.Path(api.ServingLock))
	defer serving.Close()
	for deadline := time.Now().Add(controllerTimeout); ; {
		free, err := serving.TryLock()
		if err != nil {
			return err
		}
		if _, silent := api.ShowConfig.Call(ctx, client, api.None{}); free || silent == nil && result.Stopped {
			break
		}
		if time.Now().After(deadline) {
			return fault.New(fault.Unavailable, "the controller does not stop; end the process whose pid is in %s", home.Path(api.HeartbeatFile))
		}
		if err := sleep(ctx, probeInterval); err != nil {
			return err
		}
	}
	return show(a, result, func(w io.Writer) {
		fmt.Fprintln(w, map[bool]string{true: "stopped", false: "no controller is running"}[result.Stopped])
	})
}
