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

// lockHome waits for the home to be free. A server first asks a controller that is
// there on demand to hand over, and keeps commands from starting another meanwhile.
func (n *node) lockHome(ctx context.Context, socket string) (homeLock, error) {
	s := homeLock{flock.New(n.Home.Path(api.ServingLock)), flock.New(n.Home.Path(api.StartingLock))}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	var err error
	if !n.onDemand() { // On demand, the command that started us holds that lock.
		if _, err = s.starting.TryLockContext(ctx, lockRetry); err == nil {
			err = n.takeOver(ctx, socket)
		}
	}
	if err == nil {
		_, err = s.serving.TryLockContext(ctx, lockRetry)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fault.New(fault.Unavailable, "another controller holds %s and does not answer; end the process whose pid is in %s",
			n.Home, n.Home.Path(api.HeartbeatFile))
	}
	if err != nil {
		s.leave()
	}
	return s, err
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
		return nil // There is none, or it is already on its way out.
	}
	return err
}

func (s homeLock) listening() { _ = s.starting.Unlock() }

func (s homeLock) leave() {
	_ = s.starting.Unlock()
	_ = s.serving.Unlock()
}
