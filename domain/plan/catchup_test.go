package plan_test

import (
	"maps"
	"slices"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"pgregory.net/rapid"

	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

func (h *harness) backup() *harness {
	copied := *h
	copied.restored = true
	copied.steps, copied.retired, copied.bookmarks = maps.Clone(h.steps), maps.Clone(h.retired), maps.Clone(h.bookmarks)
	copied.checkpoints, copied.finished, copied.events = slices.Clone(h.checkpoints), slices.Clone(h.finished), nil
	if h.run != nil {
		copied.run = new(*h.run)
	}
	return &copied
}

type launch struct {
	run  run.Run
	then plan.Bookkeeping
}

func (h *harness) catchUp(l launch) {
	h.run = nil // The harness lets no run go that may have a process, and these are over.
	for _, done := range l.then.Completed {
		h.do(func(m *plan.Machine) { m.RecallCheckpoint(done) })
	}
	h.do(func(m *plan.Machine) { m.CatchUp(l.run, l.then) })
}

// From a backup of any earlier moment, and the launches since, a store comes to the same
// position, with the same run in hand and the same checkpoint to undo it to.
func TestAnyBackupCatchesUpWithTheLastLaunch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := created(t, planOf(drawSteps(t, 0)))
		restored, backupAt := h.backup(), rapid.IntRange(0, 20).Draw(t, "backup at")
		var since []launch
		var last *harness
		h.must(start)
		for move := range 40 {
			if move == backupAt {
				restored, since = h.backup(), nil
			}
			if !h.plan.Driven() && rapid.Bool().Draw(t, "rolls back") {
				_ = h.rollback(work.Target{Before: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "before")})
			} else if !h.plan.Driven() {
				_ = h.resume(nil)
			}
			h.reply()
			queued := h.run != nil && h.run.Phase == run.Queued
			h.move(t, rapid.SampledFrom(classes).Draw(t, "class"))
			if queued {
				kept := launch{run: *h.run}
				if err := json.Unmarshal(h.machine().Bookkeeping(), &kept.then); err != nil {
					t.Fatal(err)
				}
				since, last = append(since, kept), h.backup()
			}
		}
		if len(since) == 0 {
			return
		}
		for _, l := range since {
			restored.catchUp(l)
		}
		if restored.completed() != last.completed() || restored.plan.LastGood != last.plan.LastGood || restored.run.ID() != last.run.ID() {
			t.Fatalf("got %s, want %s", restored.completed(), last.completed())
		}
		if good, err := restored.machine().Checkpoint(last.plan.LastGood.CheckpointID); err != nil || good.Tree != last.plan.LastGood.Tree {
			t.Fatalf("the last good checkpoint is %+v: %v", good, err)
		}
		restored.sandbox = last.sandbox
		for range 60 {
			restored.reply()
			_ = restored.resume(nil)
			restored.move(t, "")
		}
		if restored.plan.State != plan.Complete {
			t.Fatalf("the plan is stuck: %s", restored)
		}
	})
}
