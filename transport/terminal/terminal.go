// Package terminal connects to the machines that run commands. Over SSH or on this
// machine, a connection is the same two things: SFTP, and a session with a runner.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
)

// Target is a terminal, and what the cluster knows about it.
type Target struct {
	Name string
	config.Terminal
	// Pinned is a trusted host key in authorized_keys form. It overrides known_hosts.
	Pinned string
	// Relays, if it is set, is shared with the other terminals.
	Relays *Relays
	// NeedsOpenSSH says that the last connection went through the system's ssh, so that the built-in client need not fail first.
	NeedsOpenSSH bool
}

// SameWay reports whether a connection that was made for other can also be used for t.
func (t Target) SameWay(other Target) bool {
	way := func(t Target) [8]string {
		return [...]string{t.SSH, t.SSHConfig, t.IdentityFile, t.KnownHosts, t.Jump, t.Root, t.Pinned, t.LinkTimeout.String()}
	}
	return way(t) == way(other) && t.logsIn() == other.logsIn()
}

// logsIn reports whether runs get the login shell's environment. It is false for the local terminal, whose runs get the
// environment of whoever started them.
func (t Target) logsIn() bool { return t.SSH != "" && (t.LoginShell == nil || *t.LoginShell) }

// machine is a way to reach a terminal. Whatever it opens ends with the link.
type machine interface {
	describe() (system, error)
	files() (*sftp.Client, error)
	// start runs program as a runner until l ends. It calls ended when the process exits, or with nil if the link broke first.
	start(l *link, on system, program string, stderr io.Writer, ended func(*exitStatus)) (io.Reader, io.WriteCloser, error)
}

// link is a context that lasts as long as one connection. Its cause says why the connection ended.
type link struct {
	context.Context
	cut context.CancelCauseFunc
	// heard is called whenever the terminal shows a sign of life.
	heard func()
	// lastHeard is when heard was last called.
	lastHeard moment
}

// moment is the last time that something happened. It is safe for concurrent use.
type moment struct{ sinceStart atomic.Int64 }

var processStart = time.Now()

func (m *moment) note() { m.sinceStart.Store(int64(time.Since(processStart))) }
func (m *moment) since() time.Duration {
	return time.Since(processStart) - time.Duration(m.sinceStart.Load())
}

// newLink returns a new link. Until settle is called, the link is cut if ctx ends or if the terminal is silent for timeout. The
// timeout measures silence and not total time, because an upload may be slow.
func newLink(ctx context.Context, timeout time.Duration) (l *link, settle func()) {
	l = &link{}
	l.lastHeard.note()
	l.Context, l.cut = context.WithCancelCause(context.Background())
	release := context.AfterFunc(ctx, func() { l.cut(notOurCrash(context.Cause(ctx))) })
	silence := time.AfterFunc(timeout, func() { l.cut(fmt.Errorf("%w for %s", errNoAnswer, timeout)) })
	var mu sync.Mutex
	settled := false
	l.heard = func() {
		l.lastHeard.note()
		mu.Lock()
		defer mu.Unlock()
		if !settled {
			silence.Reset(timeout)
		}
	}
	return l, func() {
		mu.Lock()
		defer mu.Unlock()
		settled = true
		release()
		silence.Stop()
	}
}

var errNoAnswer = errors.New("no answer")

func (l *link) fellSilent() bool { return errors.Is(context.Cause(l), errNoAnswer) }

// closing arranges for c to be closed when the link ends.
func (l *link) closing(c io.Closer) { context.AfterFunc(l, func() { _ = c.Close() }) }

// explain gives a connection error the fault code Unreachable, unless it already has a code.
func (l *link) explain(err error) error {
	if _, coded := errors.AsType[*fault.Error](err); coded && !fault.Is(err, fault.Unreachable) || isCrash(err) {
		return err
	}
	if cause := context.Cause(l); cause != nil && !errors.Is(cause, errRunnerEnded) && !isCrash(cause) {
		err = cause
	}
	return fault.New(fault.Unreachable, "%v", err)
}

var errRunnerEnded = errors.New("the link or the runner ended")

// Conn is an open connection. It is safe for concurrent use.
type Conn struct {
	*runner.Client
	// RootID identifies the terminal's root.
	RootID string
	access
	link  *link
	stage Stage
	// fromRunner is when the runner last sent anything.
	fromRunner moment
	// tools is from the last Survey; nil before the first.
	tools atomic.Pointer[runner.Tools]
	// separate holds a token for each separate runner. It is nil in the Conn of such a runner.
	separate chan struct{}
}

// access is what all runners on one link share.
type access struct {
	target  Target
	runners *Runners
	machine machine
	route   route
	system  system
	root    string
	files   *sftp.Client
	hello   runner.Hello
}

// Stage is a part of connecting.
type Stage string

// The stages, in their order.
const (
	AtLink   Stage = "link"
	AtRunner Stage = "runner"
	AtRoot   Stage = "root"
)

// DialError is an error of Dial, with the stage at which it failed.
type DialError struct {
	Stage Stage
	Err   error
}

func (e *DialError) Error() string { return e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// Dial connects, uploads the runner if it is missing, and claims the root for the leader of the given epoch. An error with the
// code fault.Refused is permanent: retrying will not help.
func Dial(ctx context.Context, target Target, runners *Runners, cluster string, epoch run.Epoch) (*Conn, error) {
	hello := runner.Hello{Cluster: cluster, Epoch: epoch, Login: target.logsIn()}
	c := &Conn{access: access{target: target, runners: runners, hello: hello}}
	err := c.dial(ctx)
	if err != nil && c.stage == AtLink && !target.NeedsOpenSSH && ctx.Err() == nil && mayNeedOpenSSH(ctx, c.route, err) {
		target.NeedsOpenSSH = true
		c = &Conn{access: access{target: target, runners: runners, hello: hello}}
		// The built-in client's refusals say more exactly what to do.
		if second := c.dial(ctx); c.stage != AtLink || !fault.Is(err, fault.Refused) {
			err = second
		}
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// ThroughOpenSSH reports whether the system's ssh carries the connection.
func (c *Conn) ThroughOpenSSH() bool { return c.target.NeedsOpenSSH }

func (c *Conn) dial(ctx context.Context) error {
	l, settle := newLink(ctx, c.target.LinkTimeout.Duration)
	defer settle()
	c.link, c.stage = l, AtLink
	c.separate = make(chan struct{}, maxSeparate)
	err := c.open()
	if err == nil {
		c.stage = AtRoot
		c.hello.Root = c.root
		first := c.hello
		first.ForwardsAgent = c.route.forwarded != "" // A separate runner's session is too brief to lend its agent to runs.
		c.RootID, err = c.Hello(l, first)
	}
	if err != nil {
		err = &DialError{c.stage, l.explain(err)}
		l.cut(err)
	}
	return err
}

func (c *Conn) reach() (m machine, err error) {
	if c.target.SSH == "" {
		return local{c.link}, nil
	}
	c.route, err = resolve(c.link, c.target)
	switch {
	case err != nil:
		return nil, err
	case c.target.NeedsOpenSSH:
		return dialOpenSSH(c.link, c.target, c.route)
	}
	return dialSSH(c.link, c.target, c.route)
}

func (c *Conn) open() (err error) {
	c.machine, err = c.reach()
	if err != nil {
		return err
	}
	c.stage = AtRunner
	c.system, err = c.machine.describe()
	if err != nil {
		return err
	}
	c.root, err = c.system.place(c.target.Root)
	if err != nil {
		return err
	}
	c.files, err = c.machine.files()
	if err != nil {
		return fmt.Errorf("starting SFTP: %w", err)
	}
	return c.startRunner()
}

// startRunner starts a runner. The runner ends when c.link does, and c.link is cut when the runner ends.
func (c *Conn) startRunner() error {
	program, err := c.runners.install(c.files, c.system, c.root, c.target.Name)
	if err != nil {
		return err
	}
	stderr, fatal := &stderrTail{}, &fatalLine{}
	var notRunnable atomic.Bool
	from, to, err := c.machine.start(c.link, c.system, program, io.MultiWriter(stderr, fatal), func(status *exitStatus) {
		if status == nil {
			c.link.cut(errRunnerEnded)
			return
		}
		notRunnable.Store(status.code == exitNotRunnable)
		c.link.cut(status.crash(fatal.String()))
	})
	if errors.Is(err, os.ErrPermission) {
		return errCannotRun(c.root, err.Error())
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", program, err)
	}
	c.Client, err = runner.NewClient(c.link, heardReader{from, func() {
		c.fromRunner.note()
		c.link.heard()
	}}, to)
	if err == nil {
		return nil
	}
	err = stderr.after(c.link, err)
	if notRunnable.Load() {
		return errCannotRun(c.root, stderr.String())
	}
	return err
}

func errCannotRun(root, said string) error {
	return fault.New(fault.Refused, "the runner was uploaded, but the terminal will not run it (%s), as on a file system that is mounted noexec; "+
		"set the terminal's `root` to a directory where programs may run, instead of %s", said, root)
}

// Context ends, with the reason as its cause, when the connection does.
func (c *Conn) Context() context.Context { return c.link }

// Close ends the connection. Runs go on.
func (c *Conn) Close() { c.link.cut(errors.New("the connection was closed")) }

// Fail ends a connection that has shown itself to be broken.
func (c *Conn) Fail(cause error) { c.link.cut(notOurCrash(cause)) }

// UntilSilent returns a context that ends once the runner has sent nothing for a time. Unlike a deadline, that leaves a call on a slow
// or a busy link all the time that it needs.
func (c *Conn) UntilSilent(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for wait := limit; wait > 0; wait = limit - c.fromRunner.since() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
		}
		cancel(fmt.Errorf("silent for %s", limit))
	}()
	return ctx, func() { cancel(nil) }
}

// stderrTail keeps the end of a helper's stderr, to explain its failure.
type stderrTail struct {
	mu   sync.Mutex
	text []byte
}

func (w *stderrTail) Write(p []byte) (int, error) {
	const kept = 1 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-kept):]
	return len(p), nil
}

func (w *stderrTail) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(strings.Fields(string(w.text)), " ")
}

// after waits for the runner to end, so that its stderr is complete, and then adds the end of that output to err.
func (w *stderrTail) after(l *link, err error) error {
	if fault.Is(err, fault.Refused) {
		return err
	}
	<-l.Done()
	if w.String() == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, w)
}
