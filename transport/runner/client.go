package runner

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"strings"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// Client calls one runner. Calls may overlap. After a fault.Unreachable error the
// call may or may not have taken effect.
type Client struct{ rpc *rpc.Client }

// NewClient waits for a runner's greeting on from. Closing to ends the runner.
func NewClient(from io.Reader, to io.WriteCloser) (*Client, error) {
	lines := bufio.NewReader(from)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, fmt.Errorf("the runner did not start: %w", err)
		}
		switch greeting := strings.TrimSpace(string(line)); {
		case greeting == Greeting:
			return &Client{rpc.NewClient(stream{lines, to, to})}, nil
		case strings.HasPrefix(greeting, greetingPrefix):
			return nil, fault.New(fault.Refused, "the agents-runner beside agentsctl is of another version; install the two together")
		}
	}
}

// Close ends the session. Runs go on.
func (c *Client) Close() error { return c.rpc.Close() }

func call[Result, Request any](ctx context.Context, c *Client, method string, request Request) (Result, error) {
	var reply Reply[Result]
	var none Result
	done := make(chan error, 1)
	// Even sending blocks on a link that hangs.
	go func() { done <- c.rpc.Call(serviceName+"."+method, request, &reply) }()
	select {
	case <-ctx.Done():
		return none, fault.New(fault.Unreachable, "no answer from the runner: %v", context.Cause(ctx))
	case err := <-done:
		if err != nil {
			return none, fault.New(fault.Unreachable, "the link to the runner broke: %v", err)
		}
	}
	if reply.Fault != nil {
		return none, reply.Fault
	}
	return reply.Value, nil
}

// Hello claims the root for a leadership, and returns the root's id.
func (c *Client) Hello(ctx context.Context, hello Hello) (string, error) {
	return call[string](ctx, c, "Hello", hello)
}

// Survey proves the link, and says whether the terminal takes work and which runs are over.
func (c *Client) Survey(ctx context.Context, survey Survey) (Condition, error) {
	return call[Condition](ctx, c, "Survey", survey)
}

// Launch starts a run unless its directory is taken, and returns what is there.
func (c *Client) Launch(ctx context.Context, launch Launch) (run.Observation, error) {
	return call[run.Observation](ctx, c, "Launch", launch)
}

// Fence returns evidence of a launch, or else makes sure that there never is one.
func (c *Client) Fence(ctx context.Context, r run.Run) (run.Observation, error) {
	return call[run.Observation](ctx, c, "Fence", r)
}

// Await returns the moment that a run is over: this is how exits are pushed.
func (c *Client) Await(ctx context.Context, r run.Run) (run.Observation, error) {
	return call[run.Observation](ctx, c, "Await", r)
}

// Stop fences a run or ends it, and returns once no process of it is left.
func (c *Client) Stop(ctx context.Context, r run.Run) (run.Observation, error) {
	return call[run.Observation](ctx, c, "Stop", r)
}

// Prepare makes a sandbox, unless it exists, and saves it. Ending ctx ends the work
// on the terminal too, since a clone can hang for ever.
func (c *Client) Prepare(ctx context.Context, prepare Prepare) (Saved, error) {
	prepare.Call = rand.Text()
	defer func() {
		if ctx.Err() != nil {
			go call[bool](context.WithoutCancel(ctx), c, "Abort", prepare.Call) //nolint:errcheck // A broken link ends the runner, and so the work.
		}
	}()
	return call[Saved](ctx, c, "Prepare", prepare)
}

// Save checkpoints a sandbox. The content is durable when it returns.
func (c *Client) Save(ctx context.Context, workspace Workspace) (Saved, error) {
	return call[Saved](ctx, c, "Save", workspace)
}

// Restore takes a sandbox back to a saved tree.
func (c *Client) Restore(ctx context.Context, restore Restore) error {
	_, err := call[bool](ctx, c, "Restore", restore)
	return err
}
