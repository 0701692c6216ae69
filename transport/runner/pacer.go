package runner

import (
	"context"
	"sync"
	"time"
)

const (
	// longestQueue is how long the pieces in flight may delay another call, beyond the link's own round trip.
	longestQueue = 500 * time.Millisecond
	// The window is between these. The largest is SSH's own for a session.
	leastWindow, firstWindow, mostWindow = 16 << 10, 64 << 10, 2 << 20
	piecesInWindow                       = 4
)

// pacer limits the bytes that are in flight in one direction of a link. Its window grows while pieces arrive about as soon as the
// quickest did, and is halved when they take longer, since they are then queueing.
type pacer struct {
	// turn is held by the caller that waits for room, so that callers take turns.
	turn chan struct{}
	// freed is ready when a piece has arrived.
	freed chan struct{}

	mu               sync.Mutex
	window, inFlight int
	quickest         time.Duration
	halvedAt         time.Time
}

func newPacer() *pacer {
	return &pacer{turn: make(chan struct{}, 1), freed: make(chan struct{}, 1), window: firstWindow}
}

func (p *pacer) pieceSize() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.window / piecesInWindow
}

// admit waits until a piece of at most the given size may be sent. The caller calls arrived when that is answered, or has failed.
func (p *pacer) admit(ctx context.Context, most int) (size int, arrived func(), err error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return 0, nil, ctx.Err()
	}
	for {
		if size, filling := p.take(most); size > 0 {
			sent := time.Now()
			return size, func() { p.arrive(size, sent, filling) }, nil
		}
		select {
		case <-p.freed:
		case <-ctx.Done():
			return 0, nil, ctx.Err()
		}
	}
}

// take returns zero if the window has no room. filling says that the window, and not the caller, limited the piece.
func (p *pacer) take(most int) (size int, filling bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	size = min(most, p.window/piecesInWindow)
	if p.inFlight+size > p.window {
		return 0, false
	}
	p.inFlight += size
	return size, size < most
}

func (p *pacer) arrive(size int, sent time.Time, filling bool) {
	took := time.Since(sent)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight -= size
	if p.quickest == 0 || took < p.quickest {
		p.quickest = took
	}
	switch queued := took - p.quickest; {
	case sent.Before(p.halvedAt): // It says nothing about the present window.
	case queued > longestQueue:
		p.window, p.halvedAt = max(p.window/2, leastWindow), time.Now()
	case queued < longestQueue/2 && filling:
		p.window = min(p.window+size, mostWindow)
	}
	select {
	case p.freed <- struct{}{}:
	default:
	}
}
