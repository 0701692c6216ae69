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
	"sync/atomic"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// Client calls one runner. Calls may overlap. After a fault.Unreachable error the
// call may or may not have taken effect.
type Client struct {
	rpc  *rpc.Client
	link context.Context
	// calls counts those that travel in pieces.
	calls              atomic.Uint64
	sending, receiving *pacer
}

// exitPatience is how long after a runner's streams break its exit status may take to arrive.
const exitPatience = 5 * time.Second

// NewClient waits for a runner's greeting on the stream from. Closing the stream to ends the runner. The caller must cancel link
// when the runner or the connection is gone. If link's cause has the Reason Crashed, calls fail with that cause.
func NewClient(link context.Context, from io.Reader, to io.WriteCloser) (*Client, error) {
	lines := bufio.NewReader(from)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, fmt.Errorf("the runner did not start: %w", err)
		}
		switch greeting := strings.TrimSpace(string(line)); {
		case greeting == Greeting:
			return &Client{rpc: rpc.NewClient(stream{lines, to, to}), link: link, sending: newPacer(), receiving: newPacer()}, nil
		case strings.HasPrefix(greeting, greetingPrefix):
			return nil, fault.New(fault.Refused, "the agents-runner beside agentsctl is of another version; install the two together")
		}
	}
}

// Close ends the session. Runs go on.
func (c *Client) Close() error { return c.rpc.Close() }

func call[Result, Request any](ctx context.Context, c *Client, method string, request Request) (Result, error) {
	return invoke[Result](ctx, c, serviceName+"."+method, request)
}

func invoke[Result, Request any](ctx context.Context, c *Client, serviceMethod string, request Request) (Result, error) {
	var reply Reply[Result]
	var none Result
	done := make(chan error, 1)
	// Even sending blocks on a link that hangs.
	go func() { done <- c.rpc.Call(serviceMethod, request, &reply) }()
	select {
	case <-ctx.Done():
		return none, c.unanswered("no answer from the runner", context.Cause(ctx))
	case <-c.link.Done():
		return none, c.unanswered("the link to the runner broke", context.Cause(c.link))
	case err := <-done:
		if err != nil {
			c.awaitEnd(ctx, err)
			return none, c.unanswered("the link to the runner broke", err)
		}
	}
	return reply.result()
}

func (r *Reply[T]) result() (none T, err error) {
	if r.Fault != nil {
		return none, r.Fault
	}
	return r.Value, nil
}

// awaitEnd waits for a runner's exit status, which arrives after its streams end. It returns at once if the link is cut.
func (c *Client) awaitEnd(ctx context.Context, err error) {
	if _, answered := errors.AsType[rpc.ServerError](err); answered {
		return
	}
	select {
	case <-c.link.Done():
	case <-ctx.Done():
	case <-time.After(exitPatience):
	}
}

// unanswered is the error of a call that got no reply.
func (c *Client) unanswered(what string, why error) error {
	if cause := fault.From(context.Cause(c.link)); cause != nil && cause.Reason == Crashed {
		return cause
	}
	return fault.New(fault.Unreachable, "%s: %v", what, why)
}

// Hello claims the root for a leader, and returns the root's id.
func (c *Client) Hello(ctx context.Context, hello Hello) (string, error) {
	return call[string](ctx, c, "Hello", hello)
}

// Survey checks that the link works, and reports whether the terminal accepts work and which runs have ended.
func (c *Client) Survey(ctx context.Context, survey Survey) (Condition, error) {
	return call[Condition](ctx, c, "Survey", survey)
}

// Inventory returns, for each owner in known, the launches with a higher number than the known one. For every
// other owner it returns the last launch.
func (c *Client) Inventory(ctx context.Context, known map[string]int) (Findings, error) {
	return callInPieces[Findings](ctx, c, "Inventory", known)
}

// Launch starts a run unless its directory already exists, and returns the state of the run in that directory.
func (c *Client) Launch(ctx context.Context, launch Launch) (run.Observation, error) {
	if len(launch.Command.Input)+len(launch.Bookkeeping) > firstWindow {
		return callInPiecesWithin[run.Observation](ctx, c, "Launch", launch, launch.Patience)
	}
	ctx, cancel := within(ctx, launch.Patience)
	defer cancel()
	return call[run.Observation](ctx, c, "Launch", launch)
}

// Fence returns the state of a run if it was launched. Otherwise it makes sure that the run can never be launched.
func (c *Client) Fence(ctx context.Context, r run.Run) (run.Observation, error) {
	return call[run.Observation](ctx, c, "Fence", r)
}

// Await blocks until a run has ended. This is how the controller learns of exits without polling.
func (c *Client) Await(ctx context.Context, r run.Run) (run.Observation, error) {
	return call[run.Observation](ctx, c, "Await", r)
}

// Stop fences a run or ends it, and returns once no process of it is left.
func (c *Client) Stop(ctx context.Context, r run.Run) (run.Observation, error) {
	return call[run.Observation](ctx, c, "Stop", r)
}

// abortable makes a call in pieces, and aborts the work on the terminal if ctx ends, since git can hang for ever.
func abortable[Result, Request any](ctx context.Context, c *Client, method string, request *Request, named *Abortable) (Result, error) {
	defer c.abortIfEnded(ctx, named.name())
	return callInPieces[Result](ctx, c, method, *request)
}

// name gives a request a new name, and returns it.
func (a *Abortable) name() string {
	a.Call = rand.Text()
	return a.Call
}

func (c *Client) abortIfEnded(ctx context.Context, name string) {
	if ctx.Err() != nil {
		go call[bool](context.WithoutCancel(ctx), c, "Abort", name) //nolint:errcheck // A broken link ends the runner, and so the work.
	}
}

// Compare lists the changes in a span of a workspace's history. It changes nothing.
func (c *Client) Compare(ctx context.Context, compare Compare) (Compared, error) {
	return callInPieces[Compared](ctx, c, "Compare", compare)
}

// Preview returns what a delivery would do. It changes nothing.
func (c *Client) Preview(ctx context.Context, preview Preview) (Compared, error) {
	return abortable[Compared](ctx, c, "Preview", &preview, &preview.Abortable)
}

// ReadPatch returns the next part of a patch. At the end it returns no bytes, and the runner forgets the patch.
func (c *Client) ReadPatch(ctx context.Context, read ReadPatch) ([]byte, error) {
	return callInPieces[[]byte](ctx, c, "ReadPatch", read)
}

// Examine also has the login shell's environment read again.
func (c *Client) Examine(ctx context.Context, gate Gate) (Examined, error) {
	return call[Examined](ctx, c, "Examine", gate)
}

// Try leaves nothing behind. It is the one call that, repeated, starts its command again.
func (c *Client) Try(ctx context.Context, trial Trial) (run.Observation, error) {
	return call[run.Observation](ctx, c, "Try", trial)
}
