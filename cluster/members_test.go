package cluster

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"agentsctl/domain/identity"
)

func newCluster(t *testing.T, names ...string) []*Node {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	certificate, key, err := identity.NewAuthority(time.Now())
	check(err)
	authority, err := identity.LoadAuthority(certificate, key)
	check(err)
	var networks []*Network
	var founders []identity.Member
	for _, name := range names {
		keys, err := authority.Issue(identity.Subject{Name: name, Role: identity.Node, Host: "127.0.0.1"}, time.Now(), time.Hour)
		check(err)
		w, err := Listen(identity.NodeFile{Listen: "127.0.0.1:0", Data: filepath.Join(t.TempDir(), name), ElectionTimeout: identity.DefaultElectionTimeout, Keys: keys})
		check(err)
		server := &http.Server{Handler: w, ReadHeaderTimeout: time.Minute}
		go server.Serve(w.HTTP()) //nolint:errcheck // It ends with Close.
		t.Cleanup(func() { _, _ = server.Close(), w.Close() })
		address, _ := w.listener.Addr().(*net.TCPAddr)
		networks, founders = append(networks, w), append(founders, identity.Member{Name: name, Address: address.String()})
	}
	var nodes []*Node
	for _, w := range networks {
		w.Founders = founders
		n, err := w.Open(t.Context(), slog.New(slog.DiscardHandler))
		check(err)
		t.Cleanup(func() { check(n.Close()) })
		nodes = append(nodes, n)
	}
	return nodes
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
		n.fsm.knows.Store(format + 1)
		leader.tend(ctx, nil)
		if err := leader.Update(func(tx *Tx) error { Table[int]{Name: "t"}.Append(tx, "", 0); return nil }); err != nil {
			t.Fatal(err)
		}
		stored, err := readMeta(leader.fsm.db)
		if want := format + upgraded; err != nil || stored.Format != want {
			t.Errorf("with %d of 2 upgraded: format %d and %v, want %d", upgraded+1, stored.Format, err, want)
		}
	}
}
