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

// Survey calls Client.Survey. It also remembers the tools, so that they can be passed to a separate runner.
func (c *Conn) Survey(ctx context.Context, survey runner.Survey) (runner.Condition, error) {
	c.tools.Store(&survey.Tools)
	return c.Client.Survey(ctx, survey)
}

// Separately starts another runner process over the same link, calls use with it, and then ends that process. If the process dies
// during use, the error is fault.Failed with the Reason runner.Crashed, and c still works. Only a few separate runners run at
// once, and further calls wait. If use asks for a patch, it must read the patch before it returns.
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

// linkEnded returns the error for a broken link. It drops the Reason, since a crash of the first runner was
// not caused by a separate runner's calls.
func (c *Conn) linkEnded() error {
	return fault.New(fault.Unreachable, "the link to the runner broke: %v", context.Cause(c.link))
}

// startBeside starts c's runner, and repeats to it the Hello and the tools that first's runner was given.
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
