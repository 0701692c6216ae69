package cluster_test

import (
	"sync"
	"testing"

	"agentsctl/cluster"
)

// Each of several transactions adds a note only if there is none yet.
func TestATransactionDependsOnWhatItScanned(t *testing.T) {
	leading(t, t.TempDir(), func(l *cluster.Leader) {
		for round := range 30 {
			prefix := cluster.Number(round)
			var all sync.WaitGroup
			for _, name := range []string{"a", "b", "c", "d"} {
				all.Go(func() {
					if err := l.Update(func(tx *cluster.Tx) error {
						if len(notes.All(tx, prefix)) == 0 {
							notes.Put(tx, prefix+name, name)
						}
						return nil
					}); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			update(t, l, func(tx *cluster.Tx) {
				if added := notes.All(tx, prefix); len(added) != 1 {
					t.Errorf("round %d added %v", round, added)
				}
			})
		}
	})
}

func TestATransactionThatKeepsLosingRunsAlone(t *testing.T) {
	leading(t, t.TempDir(), func(l *cluster.Leader) {
		stop := make(chan struct{})
		var rival sync.WaitGroup
		rival.Go(func() {
			for n := 0; ; n++ {
				select {
				case <-stop:
					return
				default:
					_ = l.Update(func(tx *cluster.Tx) error { counters.Put(tx, "busy", n); return nil })
				}
			}
		})
		defer rival.Wait()
		defer close(stop)

		tries := 0
		update(t, l, func(tx *cluster.Tx) {
			tries++
			if tries > 10 {
				t.Fatal("it is starved")
			}
			counters.Get(tx, "busy")
			for n := range 20_000 { // The rival commits many times meanwhile, if it may.
				notes.Get(tx, cluster.Number(n))
			}
			notes.Put(tx, "slow", "done")
		})
	})
}

func TestASavepointTakesBackLaterWrites(t *testing.T) {
	leading(t, t.TempDir(), func(l *cluster.Leader) {
		update(t, l, func(tx *cluster.Tx) {
			notes.Put(tx, "a", "first")
			rollBack := tx.Savepoint()
			notes.Put(tx, "a", "second")
			notes.Put(tx, "b", "second")
			notes.Append(tx, "", "second")
			rollBack()
		})
		expectNotes(t, l, 0, "a=first")
	})
}
