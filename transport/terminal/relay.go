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

// relay names the jump hosts, or the ProxyCommand, that terminals may share. The zero one is none.
type relay struct {
	config, name string
	// ours says that it is an ssh of our own, which tells when it has logged in.
	ours bool
}

// Relays lets one terminal find out for all whether their relay works, once a tick. The zero value is ready for use.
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

// Tick lets each relay be tried again, unless it is still being.
func (rs *Relays) Tick() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	maps.DeleteFunc(rs.trials, func(_ relay, t *trial) bool { return t.over })
}

// commandPatience is how long others wait for a ProxyCommand to fail. It never says that it has
// reached its relay, so after that its terminal may be the one that hangs.
const commandPatience = time.Second

// relayUse is one terminal's use of its relay. It is that program's standard error.
type relayUse struct {
	relays *Relays
	relay  relay
	// trial is nil if another terminal's came first.
	trial *trial
	said  stderrTail
}

// enter fails with no attempt of its own if the relay has failed another terminal in this tick.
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

// settle ends the trial, unless that is over.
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

// What OpenSSH says once it has come to a relay, and when it could not.
var (
	reachedRelay = regexp.MustCompile(`Authenticated to |open failed|forwarding (request )?failed|Permission denied|Host key verification failed`)
	missedRelay  = regexp.MustCompile(`ssh: connect to host|Could not resolve hostname|kex_exchange_identification|banner exchange|Connection (closed|reset) by`)
	smallTalk    = regexp.MustCompile(`(?m)^(Authenticated to |Transferred: |Bytes per second: |OpenSSH_).*\n`)
)

func (p *relayUse) Write(text []byte) (int, error) {
	if reachedRelay.Match(text) {
		p.settle(nil)
	}
	_, err := p.said.Write(smallTalk.ReplaceAll(text, nil))
	return len(text), err
}

// watch takes the terminal's first byte as proof of the relay.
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

// leave blames the relay if nothing has shown it to work, and the attempt was not just given up.
func (p *relayUse) leave(l *link) {
	var failure error
	if said := p.said.String(); missedRelay.MatchString(said) || p.relay.ours && l.fellSilent() {
		failure = fmt.Errorf("its relay, %s, is down: %s", p.relay.name, cmp.Or(said, "it gives no answer"))
	}
	p.settle(failure)
}
