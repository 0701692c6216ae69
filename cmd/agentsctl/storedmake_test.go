package main

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
)

var storedName = flag.String("stored.make", "", "first add this version's stored data to testdata/stored, under this `name`")

// storedEdits are the steps of the finished plan. The numbers are long enough to be cut into chunks, and the yeses are compressed.
var storedEdits = []string{
	"umask 022; mkdir -p src/empty; echo one > src/file; echo 'exit 0' > 工具; chmod 755 工具; ln -s src/file link; seq 1 14000 > numbers; { yes || true; } | head -n 500 > yeses",
	"umask 022; echo two >> src/file; rm link; chmod 600 工具; echo end >> numbers; echo edited",
}

// makeStored has the built binary leave data behind, and packs that with a manifest.
func makeStored(t *testing.T, archive string) {
	b := testbed.New(t)
	if b.Exists(archive) {
		t.Fatalf("%s is a release's data, and must stay as it is; give another name", archive)
	}
	p := newBoard(b, "GW", b.Plane())
	// The retention keeps it from expiring in the test.
	b.Configure(quick + "retention: 36500d\n" + scriptedAgent + "terminals: {local: {concurrency: 2}}\nprojects:\n" + p.project("agent: script"))
	b.Must("project", "setup", p.name)
	monitor := b.Monitor()
	server := b.Server()
	m := storedManifest{Bed: b.Dir, Shown: map[string]json.RawMessage{}}

	n := p.queue("Paint the shed")
	p.answer(n, 1, "[progress] First coat.")
	p.answer(n, 2, "[review] Painted.")
	p.until(n, "review", testbed.Reviewer)
	b.Until("the outbox is empty", func() bool { return b.Issue(p.key(n)).Outbox == 0 })
	m.Finished = b.Plan("run", planFile(b, logged("make", storedEdits[0]), logged("edit", storedEdits[1]))).ID
	for _, script := range slices.Concat([]string{"true"}, storedEdits) {
		b.Shell("expected", script)
		m.Trees = append(m.Trees, below(b, "expected"))
	}
	forceSnapshot(t, b, monitor)
	b.Must("server", "stop")
	server.Succeed()

	// These are only in the log.
	m.Errored = b.Plan("run", planFile(b, logged("first", "echo kept > file"), logged("mended", `echo spoilt | tee file; test -n "$MENDED"`))).ID
	m.Running = b.Plan("run", planFile(b, logged("before", gate("backup.done")), logged("unseen", gate("crash")+"; echo uncollected | tee file"), logged("after", "cat file")), "--detach").ID
	b.Until("a run is in flight", func() bool { return len(b.Status().Inflight) == 1 })
	b.Must("cluster", "backup", "backup")
	commands := []string{"config show", "issue show " + p.key(n), "project usage " + p.name, "plan resume --dry-run " + m.Errored, "plan show " + m.Finished, "plan show " + m.Errored}
	for _, owner := range []string{m.Finished, m.Errored, p.key(n)} {
		commands = append(commands, "checkpoint list "+owner, "events "+owner, "logs "+owner)
	}
	for _, command := range append(commands, allEvents) {
		m.Shown[command] = json.RawMessage(shown(b, command))
	}

	b.Write("backup.done", "")
	b.PID("crash.pid")
	b.Until("the next run is in flight", func() bool { return len(b.Status().Inflight) == 1 })
	b.Kill(b.Status().Controller.PID)
	b.Write("crash", "")
	b.UntilExists(b.Home + "/local/runs/" + m.Running + "-2/exit.txt")

	manifest, err := json.MarshalIndent(m, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	b.Write("manifest.json", string(manifest))
	b.Shell(b.Home, "rm -r local/bin local/reserve*")
	b.Pack(archive, "manifest.json", "backup", "state/store", "state/local")
}

// forceSnapshot fills the log, with plans that it then deletes, to where the local controller takes one.
func forceSnapshot(t *testing.T, b *testbed.Bed, monitor testbed.Monitor) {
	const snapshotEvery = 2048
	filler := b.Write("filler.yaml", "checkpoint: false\nsteps:\n"+strings.Repeat("  - run: 'true'\n", 100))
	for applied := 0; applied <= snapshotEvery; {
		id := b.Plan("run", filler).ID
		b.Must("plan", "delete", id, "--yes")
		b.Shell(b.Home, "rm -r local/runs/"+id+"-*")
		if _, err := fmt.Sscan(monitor.Metric("agentsctl_raft_applied_index"), &applied); err != nil {
			t.Fatal(err)
		}
	}
	b.Until("there is a snapshot", func() bool {
		snapshots, _ := filepath.Glob(b.Home + "/store/snapshots/*[0-9]")
		return len(snapshots) > 0
	})
}
