package issue_test

import (
	"fmt"
	"testing"
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
)

func TestAPersonsMoveStopsTheRunAndKeepsItsThread(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot", "db")
	w.queue(2, "bot", "db")
	w.move(1, issue.Backlog)
	w.wantItem(1, issue.Backlog, "bot")
	w.wantComment(1, -1, "[worker] Run GW-1-1 was stopped, because the issue was moved to `backlog`.")
	w.answer(2, "[review]")
	w.move(1, issue.Todo)
	w.wantThread(1, "thread-of-GW-1-1")
}

func TestTakingAnIssueFromItsAgentStopsTheRun(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.edit(1, func(it *item) { it.Assignees = []string{"bot", "owner"} })
	w.running(1)
	w.edit(1, func(it *item) { it.Assignees = []string{"owner"} })
	w.wantComment(1, -1, "reassigned")
	w.wantItem(1, issue.InProgress, "owner")
}

func TestAResultThatAPersonsMoveOvertookIsPostedAndMovesNothing(t *testing.T) {
	for name, race := range map[string]func(*world){
		"the move is seen first": func(w *world) {
			w.together(func() { w.answer(1, "[progress] Half way."); w.move(1, issue.Done) })
		},
		"the result is collected first": func(w *world) {
			w.setTrackerDown(true)
			w.answer(1, "[progress] Half way.")
			w.move(1, issue.Done)
			w.setTrackerDown(false)
		},
		"only the write sees the move": func(w *world) {
			w.setTrackerDown(true)
			w.answer(1, "[progress] Half way.")
			w.move(1, issue.Done)
			w.trackerDown = false
			w.task(1)
			w.settle()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.queue(1, "bot")
			race(w)
			w.wantItem(1, issue.Done, "bot")
			w.wantComments(1, 2)
			w.wantComment(1, -1, "Half way.")
			w.wantStarts("GW-1-1")
		})
	}
}

func TestAPersonsMoveEndsTheWaitForARetry(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.fail(1, "connection reset")
	w.move(1, issue.Waiting)
	w.after(time.Hour)
	w.wantStarts("GW-1-1")
}

func TestADeletedIssuesRunIsStopped(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.edit(1, func(it *item) { it.Item = issue.Item{Ref: it.Ref, State: issue.Gone} })
	w.wantHistory(1, "stopped")
	w.wantComments(1, 1)
	w.equal("its title", w.load(1).Issue.Item.Title, "Title 1")
}

func TestAPollThatBeganBeforeOurWriteIsNoPersonsMove(t *testing.T) {
	w := newWorld(t)
	w.together(func() {
		w.queue(1, "bot")
		old, began := w.look(1), w.tick()
		w.paused = false
		w.settle()
		w.commit(1, func(m *issue.Machine) { w.equal("taken", fmt.Sprint(m.See("GW", old, began)), "false") })
	})
	w.running(1)
}

func TestOurOwnWriteIsNoPersonsMoveThoughItsAnswerWasLost(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.setTrackerDown(true)
	w.answer(1, "[review] Done.")
	w.write(1, *w.load(1).Task().Write)
	w.setTrackerDown(false)
	w.wantItem(1, issue.Review, "reviewer")
	w.wantComments(1, 2)
	for _, e := range w.records[key(1)].events {
		w.has("an event", e.Message, "!a person")
	}
}

func TestResultsWaitOutATrackerThatIsDown(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.queue(2, "spare-bot")
	w.setTrackerDown(true)
	w.answer(1, "[progress] Half way.")
	w.after(time.Hour)
	w.running(2)
	w.wantStarts("GW-1-1 GW-2-1")
	w.wantWait(1, dispatch.Tracker, "the tracker is down")
	w.setTrackerDown(false)
	w.wantStarts("GW-1-1 GW-2-1 GW-1-2")
	w.wantComments(1, 3)
}

func TestACommentThatArrivesTwiceIsDeletedLater(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.commit(1, func(m *issue.Machine) { m.Delivered(issue.Delivery{Key: "GW-1-1:start", Doubtful: true}) })
	w.edit(1, func(it *item) { it.add(it.comments[0]) })
	w.wantComments(1, 2)
	w.after(time.Minute)
	w.wantComments(1, 1)
	w.equal("the one that stays", w.items[1].comments[0].ID, "2")
}

func TestADroppedAssigneeIsReportedAndSkipped(t *testing.T) {
	w := newWorld(t)
	w.refuses = "reviewer"
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.wantItem(1, issue.Review, "bot")
	w.has("the problem", w.load(1).Issue.Problem, "reviewer could not be assigned", "project setup GW")
	w.move(1, issue.Done)
	w.equal("the problem", w.load(1).Issue.Problem, "")
}

func TestAnIssueThatCannotBeMovedOutOfTodoIsNotStartedAgain(t *testing.T) {
	w := newWorld(t)
	w.frozen = true
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.after(time.Hour)
	w.wantStarts("GW-1-1")
	w.wantWait(1, dispatch.Person, "could not be moved to Review")
	w.move(1, issue.Backlog)
	w.move(1, issue.Todo)
	w.wantStarts("GW-1-1 GW-1-2")
}

func TestAWriteFromBeforeARestoreDoesNotUndoAPersonsAnswer(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.setTrackerDown(true)
	w.answer(1, "[question]")
	i := w.load(1).Issue
	sentBack := i.Item
	i.Item.State, sentBack.State = issue.Todo, issue.Todo
	w.equal("moves", fmt.Sprint(i.MayMove(i.Outbox[0].Key, sentBack, false), i.MayMove(i.Outbox[0].Key, sentBack, true)), "true false")
}

func TestAPersonsMoveOutranksAnEarlierContinue(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.comment(1, "owner", "/continue, and also fix the gate")
	w.move(1, issue.Waiting)
	w.comment(1, "owner", "Let me think.")
	w.wantStarts("GW-1-1")
	w.comment(1, "owner", "/continue")
	w.wantStarts("GW-1-1 GW-1-2")
}
