//go:build integration && release

package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
	"agentsctl/transport/api"
)

// afterOldCopy has the local controller go back to a copy of its store from before change. A terminal cannot tell that by the term,
// since the controller is started only once in between.
func afterOldCopy(b *testbed.Bed, change func()) {
	b.Must("server", "stop")
	b.Shell(b.Home, "cp -R store ../old")
	change()
	b.Must("server", "stop")
	b.Shell(b.Home, "rm -r store; mv ../old store")
}

func TestAdviceAboutAStoreWorks(t *testing.T) {
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"a step is not in the backup": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick)
			b.Server()
			id := b.Plan("run", planFile(b, logged("a", "false"), logged("dropped", "true"))).ID
			b.Must("cluster", "backup", "old.backup")
			fixed := planFile(b, logged("b", `test -e "$BED/fixed"`), logged("c", "true"))
			refusal(t, b, "plan", "resume", id, "--file", fixed)
			b.Must("cluster", "restore", "old.backup", "--yes")
			b.Run("plan", "wait", id)
			b.Write("fixed", "")
			obey(t, b, refusal(t, b, "plan", "resume", id), "--file", "ID", id, "FILE", fixed)
			equal(t, "starts", starts(b), "a b b c")
		},
		"a plan's sandbox is ahead of an old copy": func(t *testing.T, b *testbed.Bed) {
			file := planFile(b, logged("a", "echo a > file"))
			id := b.Plan("run", file).ID
			afterOldCopy(b, func() {
				b.RollBack(id, "c1")
				b.Must("plan", "resume", id)
			})
			contains(t, refusal(t, b, "plan", "rollback", id, "c1", "--yes"), "run a plan's file again")
			b.RollBack(b.Plan("run", file).ID, "c1")
		},
		"an old copy applies a plan again": func(t *testing.T, b *testbed.Bed) {
			b.Mkdir("source")
			id := b.Plan("run", b.Write("plan.yaml", "source: source\nsteps:\n"+logged("a", "echo a > file"))).ID
			afterOldCopy(b, func() { b.Must("plan", "apply", id, "--yes") })
			b.Shell("source", "rm file")
			contains(t, refusal(t, b, "plan", "apply", id, "--yes"), "nothing was applied", "run a plan's file again")
			b.Must("checkpoint", "create", id)
		},
		"an old copy undoes a step again": func(t *testing.T, b *testbed.Bed) {
			id := b.Plan("run", planFile(b, logged("a", "echo a > file; false"))).ID
			afterOldCopy(b, func() { refusal(t, b, "plan", "resume", id) })
			contains(t, refusal(t, b, "plan", "resume", id), "run a plan's file again")
		},
		"an old copy resumes a step that was rolled back": func(t *testing.T, b *testbed.Bed) {
			id := b.Plan("run", planFile(b, logged("a", `echo a > file; test -e "$BED/fixed"`))).ID
			b.Write("fixed", "")
			afterOldCopy(b, func() {
				b.Must("plan", "resume", id)
				b.RollBack(id, "c1")
			})
			contains(t, refusal(t, b, "plan", "resume", id), "run a plan's file again")
		},
		"an issue's workspace was changed by a controller whose clock was ahead": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			p.serve()
			n := p.reviewed("Work")
			// An issue's intents are times, and a test cannot set the clock. So this writes what such a controller would have left.
			future := time.Now().Add(time.Hour).UnixMilli()
			record := fmt.Sprintf("%020d D %020d %08x\n", future, 0, crc32.ChecksumIEEE(fmt.Append(nil, future, 'D', 0)))
			b.Write(strings.TrimSpace(b.Shell(".", "find "+b.Home+"/local -path '*/"+p.key(n)+"/intent'")), record)
			obey(t, b, refusal(t, b, "issue", "rollback", p.key(n), "c1", "--yes"), "issue forget", "KEY", p.key(n))
			p.answer(n, 2, "[review]")
			p.sendBack(n)
			p.until(n, "review", testbed.Reviewer)
			p.untilWaitingFor(n, "person")
			b.Must("issue", "rollback", p.key(n), b.Checkpoints(p.key(n))[0].ID, "--yes")
		},
		"an old copy has stopped acting": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			p.serve()
			n := p.reviewed("Work")
			afterOldCopy(b, func() {
				for range 2 {
					b.Must("server", "stop")
					b.Must("run", planFile(b, logged("a", "true")))
				}
			})
			b.Server()
			p.sendBack(n)
			b.Until("the issue says so", func() bool { return strings.Contains(b.Why(p.key(n)).Detail, "stopped acting") })
			contains(t, obey(t, b, b.Why(p.key(n)).Remedy, "status"), "this store is an old copy")
		},
		"the only node is damaged": func(t *testing.T, b *testbed.Bed) {
			only := b.InitClusterOf([]string{"a"}, "cluster").Start().Nodes[0]
			b.Configure(someTerminal)
			exits(t, note(b, "kept"), 0)
			only.Stop()
			b.Shell(only.Data()+"/store", "truncate -s 5000 raft.db")
			recovered := obey(t, b, refusal(t, b, "server", "--config", only.File()), "cluster recover", "FILE", only.File())
			paste(t, b, recovered, "server").UntilPrinted("msg=serving")
			equal(t, "the plans", notes(b), "kept")
		},
		"a node is newer than the cluster's memory": func(t *testing.T, b *testbed.Bed) {
			c := b.InitClusterOf([]string{"a"}, "cluster").Start()
			first := c.Nodes[0]
			first.Stop()
			b.Shell(c.Dir, "cp -R a/data old")
			first.Process = b.Start(advice(t, b.Read(first.File()), "server", "THIS-FILE", first.File())...)
			c.UntilWhole()
			added := c.Add("b")
			first.Stop()
			b.Shell(c.Dir, "rm -r a/data; mv old a/data")
			first.Start()
			added.Start()
			added.UntilPrinted("is not a member")
			added.Stop()
			b.Shell(c.Dir, "rm -r b")
			again := b.Must(append(advice(t, added.Output(), "cluster add"), "b="+added.Address)...)
			paste(t, b, again.Stdout, "server").UntilPrinted("msg=serving")
			c.UntilWhole()
		},
		"a request is asked again when its record has gone": func(t *testing.T, b *testbed.Bed) {
			add := []string{"resource", "add", "git-checkout", "local/repo", "--location"}
			b.Must(append(add, b.Mkdir("first"))...)
			answer := b.PauseAt("before-answer")
			removing := b.Start("resource", "remove", "local/repo", "--yes")
			answer.Reached()
			b.Until("another has its name", func() bool { return b.Run(append(add, b.Mkdir("second"))...).Code == 0 })
			b.Kill(b.Status().Controller.PID)
			contains(t, obey(t, b, removing.Wait().Stderr, "resource show"), b.Path("second"))
		},
		"the local controller is taken for a cluster": func(t *testing.T, b *testbed.Bed) {
			b.Server()
			refused := refusalByAPI(t, b, "/v1/cluster/remove", `{"id": "b"}`)
			contains(t, b.Must(append(advice(t, refused, "cluster init"), "--out", "cluster", "a=127.0.0.1:1")...).Stdout, "--context cluster/admin.yaml")
		},
		"the controller lacks a route": func(t *testing.T, b *testbed.Bed) {
			server := b.Server()
			obey(t, b, refusalByAPI(t, b, "/v1/of/a/later/release", "{}"), "server stop")
			server.Succeed()
		},
	})
}

// refusalByAPI returns the local controller's message for a request that this release's commands never make.
func refusalByAPI(t *testing.T, b *testbed.Bed, path, body string) string {
	t.Helper()
	socket, err := api.Home(b.Home).Socket()
	if err != nil {
		t.Fatal(err)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://controller"+path, strings.NewReader(body))
	reply, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	var refused struct{ Message, Error string }
	if err := json.Unmarshal(text, &refused); err != nil {
		t.Fatal(err, string(text))
	}
	return refused.Message + refused.Error
}
