package testbed

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link is a TCP relay that can be cut, slowed, or made to hold bytes back.
type Link struct {
	Port          int
	sent, packets atomic.Int64
	speed         atomic.Pointer[Speed]

	mu     sync.Mutex
	cut    bool
	silent bool
	// mute holds back only what the server says.
	mute    bool
	dials   int
	relayed []*relayed
}

// relayed is one connection.
type relayed struct {
	client, server net.Conn
	// flowing is closed while bytes may pass.
	flowing chan struct{}
	// orphaned keeps the server's end open when the client goes.
	orphaned bool
}

func (b *Bed) link(to string) *Link {
	l := &Link{}
	l.Port = b.listen(func(client *net.TCPConn, ending <-chan struct{}) { l.relay(client, to, ending) })
	b.t.Cleanup(l.Cut)
	return l
}

func (l *Link) relay(client net.Conn, to string, ending <-chan struct{}) {
	defer client.Close()
	r := l.admit(client, to)
	if r == nil {
		return
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { l.pump(r, r.client, r.server, ending) })
	l.pump(r, r.server, r.client, ending)
	pumps.Wait()
}

func (l *Link) admit(client net.Conn, to string) *relayed {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dials++
	if l.cut {
		return nil
	}
	server, err := net.Dial("tcp", to)
	if err != nil {
		return nil
	}
	r := &relayed{client: client, server: server, flowing: make(chan struct{})}
	if !l.silent {
		close(r.flowing)
	}
	l.relayed = append(l.relayed, r)
	return r
}

// segment is what a slow link delivers at a time.
const segment = 4 << 10

// inTransit is bytes on their way, and when they arrive.
type inTransit struct {
	data []byte
	due  time.Time
}

func (l *Link) pump(r *relayed, from, to net.Conn, ending <-chan struct{}) {
	wire := make(chan inTransit, 1024)
	var delivering sync.WaitGroup
	delivering.Go(func() {
		for sent := range wire {
			time.Sleep(time.Until(sent.due))
			_, _ = to.Write(sent.data) // The other pump sees that end close.
		}
	})
	orphaned := l.take(r, from, wire, ending)
	close(wire)
	delivering.Wait()
	if !orphaned {
		_ = to.Close()
	}
}

// take puts what one end sends on the wire, until that end closes.
func (l *Link) take(r *relayed, from net.Conn, wire chan<- inTransit, ending <-chan struct{}) (orphaned bool) {
	chunk := make([]byte, 64<<10)
	for {
		n, err := from.Read(chunk)
		l.mu.Lock()
		flowing, orphaned, passes := r.flowing, r.orphaned, l.mute && from == r.client
		l.mu.Unlock()
		if !passes {
			select {
			case <-flowing:
			case <-ending:
			}
		}
		if from == r.client {
			l.sent.Add(int64(n))
			l.packets.Add(1)
		}
		for rest := bytes.Clone(chunk[:n]); len(rest) > 0; {
			size, delay := len(rest), time.Duration(0)
			if speed := l.speed.Load(); speed != nil {
				size, delay = min(size, segment), speed.RoundTrip/2
				time.Sleep(time.Duration(size) * 8 * time.Second / time.Duration(speed.BitsPerSecond))
			}
			wire <- inTransit{rest[:size], time.Now().Add(delay)}
			rest = rest[size:]
		}
		if err != nil {
			return orphaned
		}
	}
}

// Speed is that of a slow link, in each direction.
type Speed struct {
	BitsPerSecond int
	RoundTrip     time.Duration
}

// Slow limits every connection, old or new. What waits to be sent queues in the sockets, as it does before a real bottleneck.
func (l *Link) Slow(speed Speed) { l.speed.Store(&speed) }

func (r *relayed) hold() {
	select {
	case <-r.flowing:
		r.flowing = make(chan struct{})
	default:
	}
}

func (r *relayed) flow() {
	select {
	case <-r.flowing:
	default:
		close(r.flowing)
	}
}

func (l *Link) change(cut, silent bool, each func(*relayed)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut, l.silent, l.mute = cut, silent, false
	for _, r := range l.relayed {
		each(r)
	}
}

// Cut resets every connection, and refuses new ones.
func (l *Link) Cut() {
	l.speed.Store(nil)
	l.change(true, false, func(r *relayed) {
		_, _ = r.client.Close(), r.server.Close()
		r.flow()
	})
}

// Hang has every connection, old or new, pass nothing and report nothing.
func (l *Link) Hang() { l.change(false, true, (*relayed).hold) }

// Mute is Hang in one direction: requests arrive, and no answer does.
func (l *Link) Mute() {
	l.Hang()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mute = true
}

// Delay holds back the bytes of the connections that exist, until Heal delivers them,
// even if the client has long given up. New connections work.
func (l *Link) Delay() {
	l.change(false, false, func(r *relayed) {
		r.orphaned = true
		r.hold()
	})
}

// Heal undoes Cut, Hang, Mute, Delay and Slow.
func (l *Link) Heal() {
	l.speed.Store(nil)
	l.change(false, false, (*relayed).flow)
}

// Dials counts the connections that have been tried.
func (l *Link) Dials() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dials
}

// Sent counts the bytes that clients have sent.
func (l *Link) Sent() int64 { return l.sent.Load() }

// Packets counts the pieces in which those bytes came.
func (l *Link) Packets() int64 { return l.packets.Load() }
