package node

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/gofrs/flock"

	"agentsctl/domain/fault"
	"agentsctl/transport/api"
)

const (
	// lockWait is how long the last controller is given to finish stopping.
	lockWait  = 20 * time.Second
	lockRetry = 2 * time.Millisecond
)

// homeLock is the right to be the one controller of a home.
type homeLock struct{ serving, starting *flock.Flock }

// lockHome waits for the home to be free, and locks it. A server first asks any on-demand controller to hand over, and keeps
// commands from starting another controller meanwhile.
func (n *node) lockHome(ctx context.Context, socket string) (homeLock, error) {
	l := homeLock{flock.New(n.Home.Path(api.ServingLock)), flock.New(n.Home.Path(api.StartingLock))}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	var err error
	if !n.onDemand() { // If we were started on demand, the command that started us holds the starting lock.
		if _, err = l.starting.TryLockContext(ctx, lockRetry); err == nil {
			err = n.takeOver(ctx, socket)
		}
	}
	if err == nil {
		_, err = l.serving.TryLockContext(ctx, lockRetry)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fault.New(fault.Unavailable, "another controller holds %s and does not answer; end the process whose pid is in %s",
			n.Home, n.Home.Path(api.HeartbeatFile))
	}
	if err != nil {
		l.unlock()
	}
	return l, err
}

func (n *node) takeOver(ctx context.Context, socket string) error {
	client := api.NewClient(func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", socket) })
	status, err := api.ShowStatus.Call(ctx, client, api.None{})
	if err == nil && !status.Controller.OnDemand {
		return fault.New(fault.Refused, "a server is already running for %s (pid %d); `agentsctl server stop` ends it", n.Home, status.Controller.PID)
	}
	if err == nil {
		var stopping api.Stopping
		stopping, err = api.StopServer.Call(ctx, client, api.Stop{HandOver: true})
		n.envs = stopping.Envs
	}
	if fault.Is(err, fault.Unavailable) {
		return nil // There is no other controller, or it is already stopping.
	}
	return err
}

func (l homeLock) listening() { _ = l.starting.Unlock() }

func (l homeLock) unlock() {
	_ = l.starting.Unlock()
	_ = l.serving.Unlock()
}
