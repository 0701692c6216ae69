package cluster

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	json "github.com/go-json-experiment/json/v1"
	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/zstd"

	"agentsctl/domain/run"
)

var firstEpoch = run.Epoch{Generation: 1, Term: 1}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFSM(t *testing.T) *fsm {
	t.Helper()
	s, err := openStorage(t.TempDir(), slog.New(slog.DiscardHandler), func([]string) {})
	must(t, err)
	t.Cleanup(func() { must(t, s.close()) })
	return s.fsm
}

func logEntry(t *testing.T, index int, b batch) *raft.Log {
	t.Helper()
	data, err := json.Marshal(b)
	must(t, err)
	return &raft.Log{Index: uint64(index), Term: firstEpoch.Term, Data: data}
}

// holding returns a state in which each key was written by an entry of its own.
func holding(t *testing.T, keys ...string) *fsm {
	t.Helper()
	f := newFSM(t)
	for i, key := range keys {
		b := batch{Format: LatestFormat, Epoch: firstEpoch, Writes: []write{{Key: key, Value: fmt.Appendf(nil, "%q", key)}}}
		if refusal := f.Apply(logEntry(t, i+1, b)); refusal != nil {
			t.Fatal(refusal)
		}
	}
	return f
}

func contents(t *testing.T, f *fsm) map[string]string {
	t.Helper()
	records, err := f.db.NewIter(nil)
	must(t, err)
	all := map[string]string{"in memory": fmt.Sprint(f.meta)}
	for records.First(); records.Valid(); records.Next() {
		all[string(records.Key())] = string(records.Value())
	}
	must(t, records.Close())
	return all
}

func snapshotOf(t *testing.T, f *fsm) []byte {
	t.Helper()
	s := snapshot{f.db.NewSnapshot(), f.meta}
	defer s.Release()
	var out bytes.Buffer
	must(t, s.write(&out))
	return out.Bytes()
}

func restore(f *fsm, data []byte) error { return f.Restore(io.NopCloser(bytes.NewReader(data))) }

func TestRestoreDropsWhatTheSnapshotLacks(t *testing.T) {
	source, target := holding(t, "t/b", "t/c"), holding(t, "a/first", "t/c", "z/last")
	must(t, restore(target, snapshotOf(t, source)))
	if got, want := contents(t, target), contents(t, source); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADamagedSnapshotLeavesTheOldStateWhole(t *testing.T) {
	source, target := holding(t, "t/b", "t/c"), holding(t, "t/a")
	sound, old := snapshotOf(t, source), contents(t, target)
	decoder, err := zstd.NewReader(nil)
	must(t, err)
	defer decoder.Close()
	plain, err := decoder.DecodeAll(sound, nil)
	must(t, err)
	for at := range sound {
		flipped := slices.Clone(sound)
		flipped[at] ^= 1
		damaged := map[string][]byte{"cut": sound[:at]}
		// A few bits, as of the frame's header, change nothing in what it decodes to.
		if decoded, err := decoder.DecodeAll(flipped, nil); err != nil || !bytes.Equal(decoded, plain) {
			damaged["flipped"] = flipped
		}
		for how, data := range damaged {
			if err := restore(target, data); err == nil || !maps.Equal(contents(t, target), old) {
				t.Fatalf("%s at %d of %d: got %v and %q", how, at, len(sound), err, contents(t, target))
			}
		}
	}
	must(t, restore(target, sound)) // The failures left nothing in the way.
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	s, err := openStorage(dir, quiet, nil)
	must(t, err)
	must(t, s.fsm.db.Set([]byte(metaKey), encodeRecord(1, fmt.Appendf(nil, `{"format":%d}`, LatestFormat+1)), pebble.Sync))
	must(t, s.close())
	_, ofStore := Open(dir, quiet)

	var newer bytes.Buffer
	compressed, err := zstd.NewWriter(&newer)
	must(t, err)
	must(t, gob.NewEncoder(compressed).Encode(snapshotHeader{Format: LatestFormat + 1}))
	must(t, compressed.Close())

	f := newFSM(t)
	_, ofEntry := f.apply(logEntry(t, 1, batch{Format: LatestFormat + 1, Epoch: firstEpoch}))
	for what, err := range map[string]error{"the store": ofStore, "the snapshot": restore(f, newer.Bytes()), "the entry": ofEntry} {
		if err == nil || !strings.Contains(err.Error(), what) || !strings.Contains(err.Error(), "upgrade agentsctl") {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestOneLogGivesTheSameBytesOnEveryReplica(t *testing.T) {
	one, two := json.RawMessage("1"), json.RawMessage("2")
	steps := []struct {
		batch   batch
		refusal error
	}{
		{batch{Epoch: firstEpoch, Writes: []write{{Key: "t/a", Value: one}, {Key: "t/b", Value: one}}, Appends: []write{{Key: "e/", Value: one}}}, nil},
		{batch{Epoch: firstEpoch, Reads: map[string]uint64{"t/a": 0, "t/b": 1}, Appends: []write{{Key: "e/", Value: two}}}, errConflict},
		{batch{Epoch: firstEpoch, Reads: map[string]uint64{"t/a": 1, "t/c": 0}, Writes: []write{{Key: "t/a", Value: nil}, {Key: "t/c", Value: two}}}, nil},
		{batch{Epoch: run.Epoch{Generation: 1, Term: 2}, Writes: []write{{Key: "t/b", Value: two}}}, ErrNotLeader},
		{batch{Epoch: firstEpoch, Appends: []write{{Key: "e/", Value: two}, {Key: "f/", Value: one}}}, nil},
	}
	steady, restarted := newFSM(t), newFSM(t)
	for i, step := range steps {
		if refusal, _ := steady.Apply(logEntry(t, i+1, step.batch)).(error); !errors.Is(refusal, step.refusal) {
			t.Errorf("entry %d: got %v, want %v", i+1, refusal, step.refusal)
		}
		for j := range i + 1 { // As if it started again after each entry.
			restarted.Apply(logEntry(t, j+1, steps[j].batch))
		}
	}
	if !bytes.Equal(snapshotOf(t, steady), snapshotOf(t, restarted)) || steady.meta.Seq != 3 {
		t.Errorf("got %q and %q", contents(t, steady), contents(t, restarted))
	}
}
