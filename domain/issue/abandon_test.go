package issue_test

import (
	"testing"

	"agentsctl/domain/work"
)

func TestForgettingGoesOnWhenAnEarlierTerminalIsAbandoned(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.answer(1, "[question]")
	w.sendBack(1, "spare-bot")
	w.answer(1, "[review]")
	w.setDown("box", true)
	w.must(w.forget(1))
	w.abandon("box")
	if i := w.load(1).Issue; !i.Forgotten {
		t.Fatalf("it still has the workspaces %+v", i.Workspaces)
	}
}

func TestARunThatWasOvertakenAfterTheBackupIsStopped(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "pool-bot")
	backup, first := *w.records[key(1)], *w.load(1).Run
	w.setDown(first.Terminal, true)
	w.abandon(first.Terminal)
	second, then := *w.load(1).Run, w.load(1).Issue

	*w.records[key(1)] = backup
	m := w.loadToChange(1)
	m.CatchUp(second, then)
	if left := m.Changes.Cleanups; len(left) != 1 || left[0].Run.ID() != first.ID() || left[0].Terminal != first.Terminal {
		t.Errorf("got the clean-ups %+v, want a stop of %s on %s", left, first.ID(), first.Terminal)
	}
}

func TestARequestThatWasOvertakenAfterTheBackupIsAnswered(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "pool-bot")
	later, then := *w.load(1).Run, w.load(1).Issue
	later.Number++

	m := w.loadToChange(1)
	m.BeginRequest(work.Request{ID: "asked", Activity: work.Deleting})
	m.CatchUp(later, then)
	if request := m.Request(); request.ID != "asked" || request.InProgress() || request.Failure == nil {
		t.Errorf("got the request %+v, want it given up", request)
	}
}
