package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"agentsctl/domain/identity"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listening returns founders that answer one another, and have not opened their data.
func listening(t *testing.T, names ...string) []*Network {
	t.Helper()
	certificate, key, err := identity.NewAuthority(time.Now())
	check(t, err)
	authority, err := identity.LoadAuthority(certificate, key)
	check(t, err)
	var networks []*Network
	var founders []identity.Member
	for _, name := range names {
		keys, err := authority.Issue(identity.Subject{Name: name, Role: identity.Node, Host: "127.0.0.1"}, time.Now(), time.Hour)
		check(t, err)
		w, err := Listen(identity.NodeFile{Listen: "127.0.0.1:0", Data: filepath.Join(t.TempDir(), name), ElectionTimeout: identity.DefaultElectionTimeout, Keys: keys})
		check(t, err)
		server := &http.Server{Handler: w, ReadHeaderTimeout: time.Minute}
		go server.Serve(w.HTTP()) //nolint:errcheck // It ends with Close.
		t.Cleanup(func() { _, _ = server.Close(), w.Close() })
		address, _ := w.listener.Addr().(*net.TCPAddr)
		networks, founders = append(networks, w), append(founders, identity.Member{Name: name, Address: address.String()})
	}
	for _, w := range networks {
		w.Founders = founders
	}
	return networks
}

func newCluster(t *testing.T, names ...string) []*Node {
	t.Helper()
	networks := listening(t, names...)
	nodes, failures := make([]*Node, len(names)), make([]error, len(names))
	var all sync.WaitGroup
	for i, w := range networks {
		all.Go(func() { nodes[i], failures[i] = w.Open(t.Context(), slog.New(slog.DiscardHandler)) })
	}
	all.Wait()
	check(t, errors.Join(failures...))
	for _, n := range nodes {
		t.Cleanup(func() { check(t, n.Close()) })
	}
	return nodes
}

func TestAFounderThatIsStillStartingIsNotTakenForOneWithNoData(t *testing.T) {
	wiped := listening(t, "a", "b")[0]
	ctx, end := context.WithCancel(t.Context())
	go func() {
		defer end()
		for ctx.Err() == nil && wiped.waiting.Load() == nil {
			time.Sleep(time.Millisecond)
		}
	}()
	if n, err := wiped.Open(ctx, slog.New(slog.DiscardHandler)); err == nil {
		t.Errorf("it founded a cluster, and closing gave %v", n.Close())
	}
}

func TestALaterFormatIsWrittenOnlyOnceEveryMemberKnowsIt(t *testing.T) {
	nodes := newCluster(t, "a", "b")
	ctx, end := context.WithTimeout(t.Context(), time.Minute)
	defer end()
	leaders := make(chan *Leader, 10)
	for _, n := range nodes {
		go n.Lead(ctx, func(_ context.Context, l *Leader) error { leaders <- l; return nil }) //nolint:errcheck // It ends with ctx.
	}
	leader := <-leaders
	for upgraded, n := range nodes {
		n.fsm.knows.Store(LatestFormat + 1)
		leader.manageMembers(ctx, nil)
		if err := leader.Update(func(tx *Tx) error { Table[int]{Name: "t"}.Append(tx, "", 0); return nil }); err != nil {
			t.Fatal(err)
		}
		stored, err := readMeta(leader.fsm.db)
		if want := LatestFormat + upgraded; err != nil || stored.Format != want {
			t.Errorf("with %d of 2 upgraded: format %d and %v, want %d", upgraded+1, stored.Format, err, want)
		}
	}
}
