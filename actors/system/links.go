package system

import (
	"context"
	"sync"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// Purpose says what a connection is wanted for. That decides how long the caller waits, and how often it tries.
type Purpose int

const (
	// ToRead waits for a connection, but not for a terminal that is down. It tries once.
	ToRead Purpose = iota
	// ToAsk waits for one more dial, at the next tick, if the terminal is down. If the link breaks during the call, the call is
	// repeated.
	ToAsk
	// ToFinish waits for as long as the terminal is down, and repeats the call however often the link breaks.
	ToFinish
	// ToBegin is ToFinish for new work. It also waits until the terminal accepts new work.
	ToBegin
)

// askTries is how many times a call with the purpose ToAsk is tried, if the link keeps breaking.
const askTries = 3

// TerminalRemoved is the reason of a refusal for a terminal that is no longer in the config.
const TerminalRemoved = "terminal_removed"

// ErrRemoved returns the refusal for a terminal that is no longer in the config.
func ErrRemoved(name string) error {
	return fault.Refusal(TerminalRemoved, "terminal %s is no longer in the config; put it back with `agentsctl config apply -f FILE`", name)
}

// Need says which connection is wanted, and what for.
type Need struct {
	Terminal string
	Purpose  Purpose
	// Owner is the plan or the issue that the calls are for; empty if they are for a person.
	Owner string
}

// Lease asks a terminal's actor for its connection, which is in use until Ctx ends.
type Lease struct {
	Purpose Purpose
	Ctx     context.Context
	// Answered says that Answer has been called. Only the terminal's actor may use this field.
	Answered bool
	answer   chan leased
}

type leased struct {
	conn *terminal.Conn
	err  error
}

// Answer gives a connection, or the reason why there is none. Only the first answer counts.
func (l *Lease) Answer(conn *terminal.Conn, err error) {
	if !l.Answered {
		l.Answered = true
		l.answer <- leased{conn, err}
	}
}

// Links lends out the connections that the terminals' actors hold.
type Links struct {
	system *System
	notify func(Change)

	mu sync.Mutex
	// waiting holds, for each terminal, the leases that its actor has yet to take.
	waiting map[string][]*Lease
	// crashers holds the owners whose calls have crashed a runner that served no other call. Their calls get runners of
	// their own, until one succeeds.
	crashers map[string]bool
}

func newLinks(s *System, notify func(Change)) *Links {
	return &Links{system: s, notify: notify, waiting: map[string][]*Lease{}, crashers: map[string]bool{}}
}

// Ask is Use for a person who is waiting.
func (l *Links) Ask(ctx context.Context, name string, use func(*terminal.Conn) error) error {
	return l.Use(ctx, Need{Terminal: name, Purpose: ToAsk}, use)
}

// Use calls use with a connection. If the link breaks during the call, Use repeats the call as often as the purpose allows.
//
// When a runner process dies, for example for lack of memory, any of the calls in flight may be the cause. So each call is
// repeated in a runner of its own. The call that crashes its own runner then fails, and the other calls go on.
func (l *Links) Use(ctx context.Context, need Need, use func(*terminal.Conn) error) error {
	separately := l.isCrasher(need.Owner)
	for tries := 1; ; tries++ {
		connected, err := l.useOnce(ctx, need, separately, use)
		crashed := err != nil && fault.From(err).Reason == runner.Crashed
		switch {
		case separately && crashed:
			l.noteCrasher(need.Owner)
		case separately && err == nil:
			l.forgetCrasher(need.Owner)
		}
		separately = separately || crashed
		switch {
		case ctx.Err() != nil && err != nil:
			return fault.New(fault.Unavailable, "the request was cut short: %v", err)
		case !fault.Is(err, fault.Unreachable), need.Purpose == ToRead, need.Purpose == ToAsk && (!connected || tries == askTries):
			return err
		}
	}
}

func (l *Links) useOnce(ctx context.Context, need Need, separately bool, use func(*terminal.Conn) error) (connected bool, err error) {
	ctx, release := context.WithCancel(ctx)
	defer release()
	conn, err := l.lease(ctx, need)
	switch {
	case err != nil:
		return false, err
	case need.Purpose == ToRead: // A log that cannot be read says nothing about the link.
		return true, use(conn)
	case separately:
		err = conn.Separately(ctx, use)
	default:
		err = use(conn)
	}
	l.Handle(ctx, conn, err)
	return true, err
}

func (l *Links) lease(ctx context.Context, need Need) (*terminal.Conn, error) {
	lease := &Lease{Purpose: need.Purpose, Ctx: ctx, answer: make(chan leased, 1)}
	l.mu.Lock()
	l.waiting[need.Terminal] = append(l.waiting[need.Terminal], lease)
	l.mu.Unlock()
	l.notify(Change{LinkWanted, need.Terminal})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-l.system.ctx.Done():
		return nil, fault.New(fault.Unavailable, "the controller has stopped acting: %v", context.Cause(l.system.ctx))
	case answer := <-lease.answer:
		return answer.conn, answer.err
	}
}

// Take gives a terminal's actor the leases that are waiting for it.
func (l *Links) Take(name string) []*Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.waiting, name)
	return l.waiting[name]
}

// Waiting reports whether any leases are waiting for a terminal's actor.
func (l *Links) Waiting(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting[name]) > 0
}

// Handle acts on a call's error, if the error shows that the link is broken or that a later leader exists. conn may be nil.
func (l *Links) Handle(ctx context.Context, conn *terminal.Conn, err error) {
	switch {
	case fault.Is(err, fault.Superseded):
		l.system.Log.Error("stopping all effects", "reason", err)
		l.system.End(err)
	case fault.Is(err, fault.Unreachable) && conn != nil && ctx.Err() == nil:
		conn.Fail(err)
	}
}

func (l *Links) isCrasher(owner string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.crashers[owner]
}

func (l *Links) noteCrasher(owner string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.crashers[owner] = owner != ""
}

func (l *Links) forgetCrasher(owner string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.crashers, owner)
}
