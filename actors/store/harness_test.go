package store

import (
	"context"
	"log/slog"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/cluster"
	"agentsctl/domain/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newStore returns an empty store, whose leader writes the given format.
func newStore(t *testing.T, format int) Store {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	node, err := cluster.Open(t.TempDir(), quiet)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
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
	leader.Format = format
	return New(leader, config.Host{}, quiet)
}

func change(s Store, write func(*cluster.Tx)) error {
	return s.Update(func(tx *cluster.Tx) error { write(tx); return nil })
}

func rawTable(name string) cluster.Table[json.RawMessage] {
	return cluster.Table[json.RawMessage]{Name: name}
}

// putRaw stores JSON under keys of the form table/id.
func putRaw(t *testing.T, s Store, records map[string]string) {
	t.Helper()
	must(t, change(s, func(tx *cluster.Tx) {
		for key, record := range records {
			table, id := cluster.SplitKey(key)
			rawTable(table).Put(tx, id, json.RawMessage(record))
		}
	}))
}

func get[T any](t *testing.T, s Store, table cluster.Table[T], id string) (record T, found bool) {
	t.Helper()
	must(t, s.View(func(tx *cluster.Tx) error { record, found = table.Get(tx, id); return nil }))
	return record, found
}
