package store

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/cluster"
	"agentsctl/domain/work"
)

// format1Records is in the form that the previous release wrote, without the fields that no migration reads.
var format1Records = map[string]string{
	"errand/p1/done":    `{"request":"done","checkpoint_id":"c1","undo_id":"c3","move":{"from":"t3","to":"t1"},"discarded":["b"]}`,
	"errand/web-1/busy": `{"request":"busy","activity":"rehearsing","checkpoint_id":"c2"}`,
	"request/done":      `{"at":"2026-01-02T03:04:05Z","after":7}`,
	"request/close":     `{"at":"2026-01-02T03:04:05Z","after":9}`,
	"resource/box/api":  `{"name":"box/api","terminal":"box","requests":{"up":{"verb":"up"},"close":{"verb":"stop"}}}`,

	"checkpoint/p1/000000000001": `{"id":"c1","owner":"p1","number":1,"kind":"step","tree":"t1"}`,
	"checkpoint/p1/000000000002": `{"id":"c2","owner":"p1","number":2,"kind":"failure","tree":"t2"}`,
	"checkpoint/p1/000000000003": `{"id":"c3","owner":"p1","number":3,"kind":"failure","tree":"t3"}`,
	"bookmark/p1/c2":             `{"good":{"checkpoint_id":"c1","tree":"t1"}}`,

	"issue/web-1": `{"key":"web-1","seen_at":"2026-01-02T03:04:05Z","ready":{"workspace":"w","fetched":true,"behind":true,"hooked":true},` +
		`"errand":{"request":"busy","activity":"rehearsing","checkpoint_id":"c2","by":"ann","tree":"t2"}}`,
	"issue/web-2": `{"key":"web-2","ready":{"workspace":"w","fetched":true},"pull":{"number":4,"state":"merged"}}`,
	"issue/web-3": `{"key":"web-3","pull":{"number":5,"state":"merged","commit":"abc"}}`,
	"issue/web-4": `{"key":4}`,
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectMigrated(t *testing.T, s Store) {
	t.Helper()
	done, _ := get(t, s, Receipts, "done")
	progress, err := json.Marshal(done.Progress)
	must(t, err)
	expect(t, "the progress of a request", string(progress), format1Records["errand/p1/done"])
	expect(t, "its owner and its event", fmt.Sprint(done.Owner, " ", done.After), "p1 7")
	busy, _ := get(t, s, Receipts, "busy")
	expect(t, "a request that had no receipt", fmt.Sprint(busy.Owner, " ", busy.Progress.InProgress()), "web-1 true")
	_, found := get(t, s, Receipts, "up")
	expect(t, "a request about a container has a receipt", found, true)
	closing, _ := get(t, s, Receipts, "close")
	expect(t, "the event of one that had a receipt", closing.After, 9)

	for id, stopped := range map[string]bool{"p1/c1": false, "p1/c2": true, "p1/c3": true} {
		bookmark, _ := get(t, s, Bookmarks, id)
		expect(t, id+" holds a part of a step", bookmark.Stopped, stopped)
	}
	bookmark, _ := get(t, s, Bookmarks, "p1/c2")
	expect(t, "the rest of a bookmark", bookmark.Good.Tree, "t1")

	behind, _ := get(t, s, Issues, "web-1")
	expect(t, "the tree of a rollback", behind.Request.Rewind.Tree, "t2")
	expect(t, "fetched and hooked, if it was behind", fmt.Sprint(behind.Ready.Fetched, behind.Ready.Hooked), "false true")
	expect(t, "updated when it was seen", !behind.UpdatedAt.IsZero() && behind.UpdatedAt.Equal(behind.SeenAt), true)
	merged, _ := get(t, s, Issues, "web-2")
	expect(t, "fetched and merged", fmt.Sprint(merged.Ready.Fetched, merged.Merged), "true true")
	withCommit, _ := get(t, s, Issues, "web-3")
	expect(t, "merged, if the pull request still has its commit", withCommit.Merged, false)
	damaged, _ := get(t, s, rawTable(Issues.Name), "web-4")
	expect(t, "a damaged record", string(damaged), format1Records["issue/web-4"])
}

func TestRecordsOfFormat1AreMigrated(t *testing.T) {
	for name, formats := range map[string][]int{
		"at once":                     {2},
		"in each term of an upgrade":  {1, 1, 2},
		"again after being cut short": {2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t, 1)
			putRaw(t, s, format1Records)
			for _, format := range formats {
				s.Format = format
				must(t, change(s, func(tx *cluster.Tx) { Versions.Delete(tx, Current) }))
				must(t, s.Migrate())
				expectMigrated(t, s)
				version, _ := get(t, s, Versions, Current)
				expect(t, "noted as done", version == 2, format == 2)
				_, found := get(t, s, format1Receipts, "p1/done")
				expect(t, "the previous release's receipt is kept", found, format == 1)
			}
		})
	}
}

func TestAFinishedMigrationWritesNothing(t *testing.T) {
	s := newStore(t, 2)
	putRaw(t, s, format1Records)
	must(t, s.Migrate())
	s.Committed = func(cluster.Commit) { t.Error("it committed again") }
	must(t, s.Migrate())
}

func TestMoreRecordsThanOneBatchAreMigrated(t *testing.T) {
	s, records := newStore(t, 2), map[string]string{}
	for n := range 2*recordsInBatch + 1 {
		records[fmt.Sprint("errand/p1/", n)] = fmt.Sprintf(`{"request":"%d"}`, n)
	}
	putRaw(t, s, records)
	must(t, s.Migrate())
	must(t, s.View(func(tx *cluster.Tx) error {
		expect(t, "receipts", len(maps.Collect(Receipts.Scan(tx, ""))), len(records))
		return nil
	}))
}

func TestWhatAnOlderLeaderDidIsTakenInAtTheNextTerm(t *testing.T) {
	s := newStore(t, 1)
	must(t, change(s, func(tx *cluster.Tx) {
		s.NoteProgress(tx, "p1", work.Request{ID: "r", Activity: work.RollingBack, By: "ann"})
	}))
	old, _ := get(t, s, rawTable(format1Receipts.Name), "p1/r")
	expect(t, "what the older leader reads", string(old), `{"request":"r","activity":"rolling_back"}`)
	putRaw(t, s, map[string]string{"errand/p1/r": `{"request":"r","undo_id":"c3"}`})
	must(t, s.Migrate())
	receipt, _ := get(t, s, Receipts, "r")
	expect(t, "in progress, and its undo", fmt.Sprint(receipt.Progress.InProgress(), " ", receipt.Progress.UndoID), "false c3")
}

func TestAnOlderLeaderFindsTheTreeOfAnIssuesRollback(t *testing.T) {
	s := newStore(t, 1)
	putRaw(t, s, format1Records)
	expectTree := func(after, want string) {
		t.Helper()
		type format1 struct {
			Request struct{ Tree string } `json:"errand"`
		}
		record, _ := get(t, s, cluster.Table[format1](Issues), "web-1")
		expect(t, "errand.tree after "+after, record.Request.Tree, want)
	}
	must(t, s.Migrate())
	expectTree("the migration", "t2")
	must(t, change(s, func(tx *cluster.Tx) {
		m := s.LoadIssue(tx, "web-1")
		m.Issue.Request.Rewind.Tree = "t1"
		s.write(tx, m)
	}))
	expectTree("a transition", "t1")
	must(t, change(s, func(tx *cluster.Tx) { s.markParked(tx, "web-1", "a panic") }))
	expectTree("parking", "t1")

	s.Format = 2
	must(t, s.Migrate())
	expectTree("the upgrade", "")
	record, _ := get(t, s, rawTable(Issues.Name), "web-1")
	expect(t, "the tree is in its new place", strings.Contains(string(record), `"rewind":{"tree":"t1"}`), true)
}
