//go:build integration

package bench

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/deploy/testbed"
)

// BenchmarkHistory times listings from a store of 100 plans of 1,000 steps, in turn with `status` on an empty one.
func BenchmarkHistory(b *testing.B) {
	const plans, length = 100, 1000
	empty, full := testbed.New(b), testbed.New(b)
	empty.Server()
	server := full.Server()
	id := full.Plan("run", full.Write("plan.yaml", "steps:\n"+steps("true", length))).ID
	full.Must("server", "stop")
	server.Wait()
	if err := multiply(b.Context(), full.Home+"/store", id, plans-1); err != nil {
		b.Fatal(err)
	}
	full.Server()
	if listed := testbed.Decode[[]testbed.Plan](full, full.Must("plan", "list", "--json")); len(listed) != plans || len(full.Checkpoints(listed[1].ID)) <= length {
		b.Fatalf("the store has %d plans, or lacks their checkpoints", len(listed))
	}

	commands := [][]string{{"checkpoint", "list", id}, {"plan", "list"}, {"status"}}
	ours, baselines := make([][]time.Duration, len(commands)), []time.Duration(nil)
	for b.Loop() {
		for n, command := range commands {
			ours[n] = append(ours[n], timed(func() { full.Must(command...) }))
			baselines = append(baselines, timed(func() { empty.Must("status") }))
		}
	}
	for n, measure := range []string{"List 1,000 checkpoints", "`plan list` with 100,000 runs", "`status` with 100,000 runs"} {
		report(b, row{measure: measure, ours: millis(ours[n]), against: "empty `status`", baseline: millis(baselines), ratio: 2})
	}
}

// multiply copies a finished plan's records under new ids, since running them all would take a quarter of an hour.
func multiply(ctx context.Context, dir, id string, copies int) error {
	node, err := cluster.Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return errors.Join(node.Lead(ctx, func(_ context.Context, leader *cluster.Leader) (err error) {
		defer stop()
		for n := 0; n < copies && err == nil; n++ {
			err = leader.Update(func(tx *cluster.Tx) error {
				to := fmt.Sprintf("%0*d", len(id), n)
				p, _ := store.Plans.Get(tx, id)
				p.ID = to
				store.Plans.Put(tx, to, p)
				copyAll(tx, store.Settings, id, to)
				copyAll(tx, store.Steps, id, to)
				copyAll(tx, store.FinishedRuns, id, to)
				copyAll(tx, store.Checkpoints, id, to)
				copyAll(tx, store.Bookmarks, id, to)
				for _, e := range store.Events.Scan(tx, store.Under(id)) {
					store.Events.Append(tx, store.Under(to), e)
					store.Timeline.AppendBeside(tx, "", to)
				}
				return nil
			})
		}
		return errors.Join(err, node.Snapshot())
	}), node.Close())
}

func copyAll[T any](tx *cluster.Tx, table cluster.Table[T], from, to string) {
	for id, record := range table.Scan(tx, from) {
		table.Put(tx, strings.ReplaceAll(id, from, to), record)
	}
}
