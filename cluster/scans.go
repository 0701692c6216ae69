package cluster

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// The state machine checks that each record which a transaction read is unchanged. It cannot check a scan that way, because a
// record that was added meanwhile has no revision to compare. So the leader checks scans itself, before it proposes. That is
// enough, since only the leader proposes.

// scanGuard keeps a transaction from committing if another transaction has written to a range that it scanned.
type scanGuard struct {
	mu sync.Mutex
	// deciding has a watch for each open transaction. The watch lists the proposals that the transaction's view may not
	// include.
	deciding map[*watch]struct{}
	inFlight map[*proposal]struct{}
}

type watch struct{ missed []*proposal }

// proposal is a batch on its way through the log.
type proposal struct {
	written, scanned []string
	// settled is closed once the batch has been applied, or has failed.
	settled chan struct{}
}

// watch must be called before the transaction takes its view of the store.
func (g *scanGuard) watch() (w *watch, stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.deciding == nil {
		g.deciding, g.inFlight = map[*watch]struct{}{}, map[*proposal]struct{}{}
	}
	w = &watch{missed: slices.Collect(maps.Keys(g.inFlight))}
	g.deciding[w] = struct{}{}
	return w, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.deciding, w)
	}
}

// propose calls send, unless the transaction conflicts with another proposal. In that case it waits for the other proposal to
// settle, and returns errConflict.
func (g *scanGuard) propose(w *watch, tx *Tx, send func() error) error {
	own := &proposal{written: slices.Collect(maps.Keys(tx.writes)), scanned: tx.scanned, settled: make(chan struct{})}
	for _, appended := range tx.appends {
		own.written = append(own.written, appended.Key)
	}
	if other := g.admit(w, own); other != nil {
		<-other.settled
		return errConflict
	}
	defer g.settle(own)
	return send()
}

// admit registers own as in flight and returns nil, or else returns a proposal that conflicts with own.
func (g *scanGuard) admit(w *watch, own *proposal) *proposal {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, other := range w.missed {
		if other.writesInto(own) {
			return other
		}
	}
	// Two proposals in flight can reach the log in either order.
	for other := range g.inFlight {
		if own.writesInto(other) {
			return other
		}
	}
	g.inFlight[own] = struct{}{}
	for other := range g.deciding {
		other.missed = append(other.missed, own)
	}
	return nil
}

func (g *scanGuard) settle(own *proposal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.inFlight, own)
	close(own.settled)
}

func (p *proposal) writesInto(other *proposal) bool {
	return slices.ContainsFunc(other.scanned, func(prefix string) bool {
		return slices.ContainsFunc(p.written, func(key string) bool { return strings.HasPrefix(key, prefix) })
	})
}
