package issue_test

import (
	"cmp"
	"strings"
	"testing"

	"agentsctl/domain/issue"
	"agentsctl/domain/work"
)

// mirror copies every checkpoint that there is so far.
func (w *world) mirror() {
	for _, number := range w.numbers() {
		checkpoints := w.records[key(number)].checkpoints
		for n, record := range checkpoints {
			record.Mirror = w.load(number).Mirror(record).To
			checkpoints[n] = record
		}
	}
}

// rescue returns how an issue would go on without a terminal, and changes nothing.
func (w *world) rescue(number int, terminal string) work.Rescue {
	return *cmp.Or(w.loadToChange(number).Abandon(terminal).Rescue, &work.Rescue{})
}

func (w *world) wantRescue(number int, terminal, want string) {
	w.t.Helper()
	how := w.rescue(number, terminal)
	w.equal("the rescue", strings.TrimSpace(how.Terminal+" "+how.CheckpointID+" "+strings.Join(how.Again, " ")), want)
}

func TestAnIssueGoesOnFromItsMirrorAndStaysThere(t *testing.T) {
	w := newWorld(t, "mirror: spare")
	w.queue(1, "bot")
	w.wantRescue(1, "box", "")
	w.answer(1, "[progress] One.")
	w.mirror()
	w.answer(1, "[progress] Two.")
	w.wantRescue(1, "box", "spare GW-1-c2 GW-1-2 GW-1-3")
	w.wantRescue(1, "spare", "")

	w.setDown("box", true)
	w.abandon("box")
	w.wantTerminal(1, "spare")
	w.wantThread(1, "")
	w.equal("what its workspace is made from", w.load(1).Issue.Workspace().RestoreSource.CheckpointID, "GW-1-c2")
	w.setDown("box", false)
	w.answer(1, "[progress] Three.")
	w.wantTerminal(1, "spare")
}

func TestAnIssuesRescueDoesNotBringBackWhatWasRolledBack(t *testing.T) {
	w := newWorld(t, "mirror: spare")
	w.queue(1, "bot")
	w.answer(1, "[progress] Good.")
	w.answer(1, "[review] Broke it.")
	w.must(w.rollBack(1, "c2"))
	w.mirror()
	how := w.rescue(1, "box")
	w.equal("the checkpoint", how.CheckpointID, "GW-1-c2")
}

func TestAnIssueStartsAfreshWhenItsMirrorIsLostToo(t *testing.T) {
	w := newWorld(t, "mirror: spare")
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.mirror()
	w.abandon("box")
	w.abandon("spare")
	w.sendBack(1, "bot")
	w.wantTerminal(1, "box")
	if restoreSource := w.load(1).Issue.Workspace().RestoreSource; restoreSource != nil {
		t.Errorf("its workspace is made from %+v", restoreSource)
	}
}

func TestARescueKeepsWhatAnUndoneRollbackBroughtBack(t *testing.T) {
	w := newWorld(t, "mirror: spare")
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.must(w.rollBack(1, "c1"))
	w.must(w.rollBack(1, "c3"))
	w.mirror()
	if how := w.rescue(1, "box"); how.CheckpointID != "GW-1-c3" {
		t.Fatalf("got %+v", how)
	}
}

func TestRetentionKeepsUnpushedWorkThatOnlyAMirrorHas(t *testing.T) {
	w := newWorld(t, "mirror: spare")
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.move(1, issue.Done)
	w.mirror()
	before, _ := w.load(1).Finished()
	w.abandon("box")
	if f, finished := w.load(1).Finished(); finished && f.Reason == "" {
		t.Fatalf("it was kept because %q, and now nothing keeps %+v", before.Reason, *w.load(1).Issue.Replacement)
	}
}

func TestAnIssueStartsAfreshIfItsMirrorIsLostBeforeItArrives(t *testing.T) {
	w := newWorld(t, "mirror: spare")
	spare := w.config.Terminals["spare"]
	spare.Concurrency = 0
	w.config.Terminals["spare"] = spare
	w.queue(1, "pool-bot")
	w.answer(1, "[progress]")
	w.mirror()
	w.setDown("box", true)
	w.slow = work.Preparing
	w.abandon("box")
	w.abandon("spare")
	if due, recovers := w.load(1).Due().(work.Recover); recovers {
		t.Fatalf("%s on %s waits for %s", due.Name, due.Terminal, due.Mirror)
	}
}
