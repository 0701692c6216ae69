package terminal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"regexp"
	"sync"
	"time"
)

// relay identifies the jump hosts or the ProxyCommand through which a terminal is reached. Terminals may
// share a relay. The zero value means no relay.
type relay struct {
	config, name string
	// ours is set if the relay is an ssh command that we built, which reports when it has logged in.
	ours bool
}

// Relays shares what is known about relays between terminals. In each tick, the first terminal to use a relay finds out whether
// it works, and the others use that result. The zero value is ready for use.
type Relays struct {
	mu     sync.Mutex
	trials map[relay]*trial
}

// trial is the first use of a relay in a tick.
type trial struct {
	known chan struct{}
	tell  func()
	// failure is set only if the relay itself was at fault.
	failure error
	over    bool
}

// Tick forgets the finished trials, so that those relays are tried again.
func (rs *Relays) Tick() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	maps.DeleteFunc(rs.trials, func(_ relay, t *trial) bool { return t.over })
}

// commandPatience is how long other terminals wait for a ProxyCommand to fail. A ProxyCommand never reports that it has reached
// its relay, so a longer silence may be the fault of the first terminal and not of the relay.
const commandPatience = time.Second

// relayUse is one terminal's use of its relay. It is also the writer for the relay program's standard error.
type relayUse struct {
	relays *Relays
	relay  relay
	// trial is nil if another terminal began this tick's trial.
	trial *trial
	said  stderrTail
}

// enter begins a use of r's relay. If the relay has failed for another terminal in this tick, enter fails without trying it.
func (rs *Relays) enter(l *link, r route) (*relayUse, error) {
	p := &relayUse{relays: rs, relay: r.relay}
	if rs == nil || r.relay == (relay{}) {
		return p, nil
	}
	rs.mu.Lock()
	first, tried := rs.trials[r.relay]
	if !tried {
		known := make(chan struct{})
		p.trial = (&trial{known: known, tell: sync.OnceFunc(func() { close(known) })})
		if rs.trials == nil {
			rs.trials = map[relay]*trial{}
		}
		rs.trials[r.relay] = p.trial
	}
	rs.mu.Unlock()
	if !tried {
		if !r.relay.ours {
			time.AfterFunc(commandPatience, p.trial.tell)
		}
		return p, nil
	}
	select {
	case <-first.known:
	case <-l.Done():
		return nil, context.Cause(l)
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return p, first.failure
}

// settle records the trial's result, unless it already has one.
func (p *relayUse) settle(failure error) {
	if t := p.trial; t != nil {
		p.relays.mu.Lock()
		defer p.relays.mu.Unlock()
		if !t.over {
			t.failure, t.over = failure, true
		}
		t.tell()
	}
}

// These match what OpenSSH prints when it has reached a relay, when it could not, and in its routine verbose output.
var (
	reachedRelay  = regexp.MustCompile(`Authenticated to |open failed|forwarding (request )?failed|Permission denied|Host key verification failed`)
	missedRelay   = regexp.MustCompile(`ssh: connect to host|Could not resolve hostname|kex_exchange_identification|banner exchange|Connection (closed|reset) by`)
	routineOutput = regexp.MustCompile(`(?m)^(Authenticated to |Transferred: |Bytes per second: |OpenSSH_).*\n`)
)

func (p *relayUse) Write(text []byte) (int, error) {
	if reachedRelay.Match(text) {
		p.settle(nil)
	}
	_, err := p.said.Write(routineOutput.ReplaceAll(text, nil))
	return len(text), err
}

// watch wraps conn, so that the first byte from the terminal counts as proof that the relay works.
func (p *relayUse) watch(conn net.Conn) net.Conn {
	return firstByte{conn, sync.OnceFunc(func() { p.settle(nil) })}
}

type firstByte struct {
	net.Conn
	came func()
}

func (c firstByte) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.came()
	}
	return n, err
}

// leave ends the use. If the trial has no result yet, the relay is blamed when ssh reported that it could not reach the relay, or
// when our own ssh timed out. An attempt that was merely cancelled blames nothing.
func (p *relayUse) leave(l *link) {
	var failure error
	if said := p.said.String(); missedRelay.MatchString(said) || p.relay.ours && l.fellSilent() {
		failure = fmt.Errorf("its relay, %s, is down: %s", p.relay.name, cmp.Or(said, "it gives no answer"))
	}
	p.settle(failure)
}
