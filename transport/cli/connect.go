package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"agentsctl/domain/fault"
	"agentsctl/transport/api"
)

const (
	// controllerTimeout is how long a command waits for a controller to start or be replaced.
	controllerTimeout = 30 * time.Second
	// restartTime is how long a request to the local controller is retried. electionTime is the same for a cluster.
	restartTime, electionTime = 1500 * time.Millisecond, 8 * time.Second
	longestPause              = 200 * time.Millisecond
	// probeInterval is the pause between checks on a controller that is starting or stopping.
	probeInterval = 2 * time.Millisecond
	// maxLog is the size at which the log of on-demand controllers starts afresh.
	maxLog = 4 << 20
	// maxInherited is above any descriptor that a shell or a build tool passes on.
	maxInherited = 256
)

// cannotStart is the reason of a failure to start the local controller. Such a request is not retried.
const cannotStart = "cannot_start"

// call makes a request, and retries it if the controller goes away before it answers.
func call[Request, Reply any](ctx context.Context, a *app, route api.Route[Request, Reply], request Request) (Reply, error) {
	return withRetries(ctx, a, func(ctx context.Context, client *api.Client) (Reply, error) { return route.Call(ctx, client, request) })
}

// withRetries retries a request during a restart or an election. Every try has the same request ID, so the request is applied
// at most once.
func withRetries[Reply any](ctx context.Context, a *app, request func(context.Context, *api.Client) (Reply, error)) (reply Reply, err error) {
	client, err := a.connect()
	if err != nil {
		return reply, err
	}
	ctx = api.Once(ctx, rand.Text())
	var giveUp time.Time
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		if reply, err = request(ctx, client); !fault.Is(err, fault.Unavailable) || fault.From(err).Reason == cannotStart {
			return reply, err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(map[bool]time.Duration{true: restartTime, false: electionTime}[a.context == ""])
		} else if time.Now().After(giveUp) {
			return reply, err
		}
		client.HangUp()
		if err := sleep(ctx, pause); err != nil {
			return reply, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func dial(ctx context.Context, home api.Home) (net.Conn, error) {
	socket, err := home.Socket()
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// clientOfRunning reaches the local controller only if one is running.
func clientOfRunning(home api.Home) *api.Client {
	return api.NewClient(func(ctx context.Context) (net.Conn, error) { return dial(ctx, home) })
}

func dialOrStart(ctx context.Context) (net.Conn, error) {
	home, err := api.FindHome()
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, home)
	if _, nobodyThere := errors.AsType[*net.OpError](err); nobodyThere {
		conn, err = start(ctx, home)
	}
	if err != nil {
		refusal := fault.New(fault.Unavailable, "the local controller could not be started: %v", err)
		refusal.Reason = cannotStart
		return nil, refusal
	}
	return conn, nil
}

// start starts a controller in the background, unless another command has just started one, and connects to it.
func start(ctx context.Context, home api.Home) (net.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, controllerTimeout, errors.New("it took too long; see "+home.Path(api.LogFile)))
	defer cancel()
	starting := flock.New(home.Path(api.StartingLock))
	if _, err := starting.TryLockContext(ctx, probeInterval); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer starting.Close()
	if conn, err := dial(ctx, home); err == nil {
		return conn, nil
	}
	ended, err := spawn(home)
	if err != nil {
		return nil, err
	}
	for {
		select {
		case err = <-ended:
			if err == nil { // It was idle for so long that it left before this command could connect.
				ended, err = spawn(home)
			}
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(probeInterval):
		}
		if conn, refused := dial(ctx, home); refused == nil {
			return conn, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// spawn starts an on-demand controller. If the controller exits, the channel receives nil, or an error with what it logged.
func spawn(home api.Home) (<-chan error, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	path := home.Path(api.LogFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		_ = os.Rename(path, path+".old") // If that fails, the log only grows.
	}
	log, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	from, _ := log.Seek(0, io.SeekEnd)
	// The controller must not inherit this command's descriptors. An inherited pipe, as from make, would keep its reader
	// waiting for as long as the controller lived.
	for fd := 3; fd < maxInherited; fd++ {
		syscall.CloseOnExec(fd)
	}
	cmd := exec.Command(self, "server", "--"+onDemandFlag)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), "AGENTSCTL_HOME="+string(home))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	ended := make(chan error, 1)
	go func() {
		defer log.Close()
		if cmd.Wait() == nil {
			ended <- nil
			return
		}
		said, _ := io.ReadAll(io.NewSectionReader(log, from, 2<<10))
		ended <- errors.New(cmp.Or(strings.TrimPrefix(strings.TrimSpace(string(said)), "agentsctl: "), cmd.ProcessState.String()))
	}()
	return ended, nil
}
