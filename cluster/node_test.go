package cluster_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/run"
)

var (
	counters = cluster.Table[int]{Name: "counter"}
	notes    = cluster.Table[string]{Name: "note"}
	quiet    = slog.New(slog.DiscardHandler)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// leading opens the node in dir, calls use as its leader, and closes it.
func leading(t *testing.T, dir string, use func(*cluster.Leader)) {
	t.Helper()
	node, err := cluster.Open(dir, quiet)
	must(t, err)
	defer func() { must(t, node.Close()) }()
	ctx, end := context.WithTimeout(t.Context(), time.Minute)
	defer end()
	var leader *cluster.Leader
	must(t, node.Lead(ctx, func(_ context.Context, l *cluster.Leader) error {
		leader = l
		end()
		return nil
	}))
	if leader == nil {
		t.Fatal("the node never led")
	}
	use(leader)
}

func update(t *testing.T, l *cluster.Leader, change func(*cluster.Tx)) {
	t.Helper()
	must(t, l.Update(func(tx *cluster.Tx) error { change(tx); return nil }))
}

// expectNotes checks every note, as id=text with the ids' padding dropped, and Seq.
func expectNotes(t *testing.T, l *cluster.Leader, seq uint64, want ...string) {
	t.Helper()
	must(t, l.View(func(tx *cluster.Tx) error {
		var got []string
		for id, text := range notes.Scan(tx, "") {
			got = append(got, strings.TrimLeft(id, "0")+"="+text)
		}
		if !slices.Equal(got, want) || tx.Seq() != seq {
			t.Errorf("got %q up to %d, want %q up to %d", got, tx.Seq(), want, seq)
		}
		return nil
	}))
}

func TestRecordsOutliveTheNodeAndTheTermRises(t *testing.T) {
	dir := t.TempDir()
	var first *cluster.Leader
	leading(t, dir, func(l *cluster.Leader) {
		first = l
		update(t, l, func(tx *cluster.Tx) { notes.Put(tx, "a", "kept"); notes.Put(tx, "b", "dropped") })
		update(t, l, func(tx *cluster.Tx) { notes.Delete(tx, "b"); notes.Append(tx, "", "logged") })
	})
	if err := first.View(func(*cluster.Tx) error { return nil }); !errors.Is(err, cluster.ErrNotLeader) {
		t.Errorf("a closed node answered %v", err)
	}
	leading(t, dir, func(l *cluster.Leader) {
		expectNotes(t, l, 1, "1=logged", "a=kept")
		if l.Epoch.Term <= first.Epoch.Term || l.Epoch.Generation != first.Epoch.Generation || l.ClusterID != first.ClusterID {
			t.Errorf("%s at %s follows %s at %s", l.ClusterID, l.Epoch, first.ClusterID, first.Epoch)
		}
	})
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	const writers, each = 8, 10
	leading(t, t.TempDir(), func(l *cluster.Leader) {
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				for range each {
					if err := l.Update(func(tx *cluster.Tx) error {
						n, _ := counters.Get(tx, "n")
						counters.Put(tx, "n", n+1)
						notes.Append(tx, "", "added")
						return nil
					}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		update(t, l, func(tx *cluster.Tx) {
			// Seq would be higher if a batch that lost a conflict had still appended.
			if n, _ := counters.Get(tx, "n"); n != writers*each || tx.Seq() != writers*each {
				t.Errorf("counted %d and appended %d, want %d", n, tx.Seq(), writers*each)
			}
		})
	})
}

func TestAnEarlierLeaderCannotWrite(t *testing.T) {
	leading(t, t.TempDir(), func(l *cluster.Leader) {
		for _, epoch := range []run.Epoch{
			{Generation: l.Epoch.Generation, Term: l.Epoch.Term - 1},
			{Generation: l.Epoch.Generation - 1, Term: l.Epoch.Term},
		} {
			deposed := cluster.Leader{Node: l.Node, ClusterID: l.ClusterID, Epoch: epoch}
			err := deposed.Update(func(tx *cluster.Tx) error { notes.Put(tx, "a", "late"); return nil })
			if !errors.Is(err, cluster.ErrNotLeader) {
				t.Errorf("at %s under %s: got %v", epoch, l.Epoch, err)
			}
		}
		expectNotes(t, l, 0)
	})
}

func TestAppendsOfAllTablesShareOneSequence(t *testing.T) {
	leading(t, t.TempDir(), func(l *cluster.Leader) {
		update(t, l, func(tx *cluster.Tx) {
			notes.Append(tx, "", "z")
			for range 7 {
				counters.Append(tx, "", 0)
			}
			notes.Append(tx, "", "y")
		})
		update(t, l, func(tx *cluster.Tx) { notes.Append(tx, "", "x") })
		expectNotes(t, l, 10, "1=z", "9=y", "10=x")
	})
}

func TestAllSeesTheTransactionsOwnWrites(t *testing.T) {
	leading(t, t.TempDir(), func(l *cluster.Leader) {
		update(t, l, func(tx *cluster.Tx) {
			for _, id := range []string{"p/b", "p/c", "p/d", "q/a"} {
				notes.Put(tx, id, "stored")
			}
		})
		update(t, l, func(tx *cluster.Tx) {
			notes.Put(tx, "p/a", "added")
			notes.Put(tx, "p/b", "changed")
			notes.Delete(tx, "p/c")
			notes.Put(tx, "q/b", "another prefix")
			counters.Put(tx, "p/e", 1)
			if got, want := notes.All(tx, "p/"), []string{"added", "changed", "stored"}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	})
}

func TestLostStateIsRebuiltFromTheSnapshotAndTheLog(t *testing.T) {
	dir := t.TempDir()
	leading(t, dir, func(l *cluster.Leader) {
		update(t, l, func(tx *cluster.Tx) { notes.Put(tx, "a", "kept"); notes.Put(tx, "b", "dropped") })
		update(t, l, func(tx *cluster.Tx) { notes.Append(tx, "", "before") })
		must(t, l.Snapshot())
		update(t, l, func(tx *cluster.Tx) { notes.Append(tx, "", "after"); notes.Delete(tx, "b") })
	})
	must(t, os.RemoveAll(filepath.Join(dir, "state")))
	for range 2 { // The second start replays the log over a state that already holds it.
		leading(t, dir, func(l *cluster.Leader) { expectNotes(t, l, 2, "1=before", "2=after", "a=kept") })
	}
}

func TestStateWithoutItsLogIsRefused(t *testing.T) {
	dir := t.TempDir()
	leading(t, dir, func(*cluster.Leader) {})
	must(t, os.Remove(filepath.Join(dir, "raft.db")))
	if _, err := cluster.Open(dir, quiet); err == nil || !strings.Contains(err.Error(), "raft.db is damaged: it is missing") {
		t.Errorf("got %v", err)
	}
}
