package terminal

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner"
)

// maxSeparate leaves room in sshd's 10 sessions for SFTP, the first runner, and runners that are still ending.
const maxSeparate = 3

// Survey is Client.Survey. It also keeps the tools, which a separate runner must be told of.
func (c *Conn) Survey(ctx context.Context, survey runner.Survey) (runner.Condition, error) {
	c.tools.Store(&survey.Tools)
	return c.Client.Survey(ctx, survey)
}

// Separately calls use with a runner process of its own, over the same link, and ends that process
// afterwards. If the process dies under use, the error is fault.Failed with the Reason runner.Crashed,
// and c is unharmed. Only a few run at once; the others wait. A patch that use asks for must be read in use.
func (c *Conn) Separately(ctx context.Context, use func(*Conn) error) error {
	if c.separate == nil { // This is a separate runner already, and waiting for another could deadlock.
		return use(c)
	}
	select {
	case c.separate <- struct{}{}:
		defer func() { <-c.separate }()
	case <-ctx.Done():
		return fault.New(fault.Unreachable, "no separate runner was free: %v", context.Cause(ctx))
	case <-c.link.Done():
		return c.linkEnded()
	}
	l, settle := newLink(ctx, c.target.LinkTimeout.Duration)
	other := &Conn{access: c.access, link: l}
	defer other.Close()
	defer context.AfterFunc(c.link, func() { l.cut(c.linkEnded()) })()

	err := other.startBeside(c)
	settle()
	if err == nil {
		err = use(other)
	}
	if cause := context.Cause(l); err != nil && isCrash(cause) {
		return &fault.Error{Code: fault.Failed, Reason: runner.Crashed, Message: cause.Error()}
	}
	return err
}

// linkEnded drops the Reason, since a crash of the first runner says nothing of a separate one's calls.
func (c *Conn) linkEnded() error {
	return fault.New(fault.Unreachable, "the link to the runner broke: %v", context.Cause(c.link))
}

// startBeside starts c's runner, and brings it to where first's is.
func (c *Conn) startBeside(first *Conn) (err error) {
	started := make(chan error, 1)
	go func() { started <- c.startRunner() }() // Over SSH, that returns only when sshd answers.
	select {
	case err = <-started:
	case <-c.link.Done():
		err = context.Cause(c.link)
	}
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return fmt.Errorf("%w; sshd allows no further session for a separate runner, so raise its MaxSessions", err)
	}
	if err != nil {
		return c.link.explain(err)
	}
	c.RootID, err = c.Hello(c.link, c.hello)
	if err != nil {
		return err
	}
	if c.RootID != first.RootID {
		return fault.New(fault.Unreachable, "the root %s was removed while in use", c.root)
	}
	if tools := first.tools.Load(); tools != nil {
		_, err = c.Survey(c.link, runner.Survey{Tools: *tools})
	}
	return err
}
