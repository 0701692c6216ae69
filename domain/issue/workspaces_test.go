package issue_test

import (
	"testing"
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/work"
)

func TestAnIssuesOwnWorkspaceIsCheckpointedBeforeItsFirstRoundAndAfterEach(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.equal("where it works", w.command(1).Dir+" "+w.load(1).Issue.Branch(), "GW-1 agents/GW-1")
	w.wantCheckpoints(1, "pre_execute")
	w.answer(1, "[progress]")
	w.answer(1, "[review]")
	w.queue(2, "bot")
	w.fail(2, "panic")
	w.wantCheckpoints(1, "pre_execute round round")
	w.wantCheckpoints(2, "pre_execute round")
}

func TestAFixedWorkdirIsSharedAndHasNoCheckpoints(t *testing.T) {
	w := newWorld(t)
	w.fails = work.Preparing
	w.queue(1, "shared-bot")
	w.equal("where it works", w.command(1).Dir, "/srv/app")
	w.answer(1, "[review]")
	w.wantCheckpoints(1, "")
	w.wantRefusal(w.rollBack(1, "c1"), "workdir")
}

func TestAResultWaitsForItsCheckpointButNotForLong(t *testing.T) {
	w := newWorld(t)
	w.slow = work.Saving
	w.queue(1, "bot")
	w.answer(1, "[progress]")
	w.wantComments(1, 1)
	w.after(30 * time.Second)
	w.wantComments(1, 2)
	w.wantStarts("GW-1-1")
}

func TestAWorkspaceThatCannotBeMadeOrSavedGoesToTheOwner(t *testing.T) {
	w := newWorld(t)
	w.fails = work.Preparing
	w.queue(1, "bot")
	w.wantComment(1, -1, "could not be made on terminal box", "the disk is full")
	w.fails = work.Saving
	w.sendBack(1, "bot")
	w.answer(1, "[progress] Kept.")
	w.wantComment(1, -2, "Kept.")
	w.wantComment(1, -1, "No checkpoint could be taken")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantStarts("GW-1-1")
}

func TestARollbackStopsTheRunAndEndsItsThread(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.answer(1, "[progress] Broke it.")
	w.must(w.rollBack(1, "c1"))
	w.wantItem(1, issue.Waiting, "owner")
	w.wantCheckpoints(1, "pre_execute round round pre_rollback")
	w.wantComment(1, -1, "rolled back to checkpoint GW-1-c1")
	w.comment(1, "owner", "/continue")
	w.wantThread(1, "")
	w.wantPrompt(1, "the workspace was rolled back", "may not be in the working directory")
}

func TestARollbackLeavesAnIssueThatIsWithAPersonWhereItIs(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.wantRefusal(w.rollBack(1, "GW-2-c1"), "another")
	w.wantRefusal(w.rollBack(1, "c9"), "not found")
	w.must(w.rollBack(1, "gw-1-c1"))
	w.wantItem(1, issue.Review, "reviewer")
}

func TestNothingRunsAfterARollbackThatWasCutShort(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.fails = work.RollingBack
	w.must(w.rollBack(1, "c1"))
	w.sendBack(1, "bot")
	w.wantWait(1, dispatch.Requested, "the disk is full", "issue rollback GW-1 GW-1-c1")
	w.fails = work.Idle
	w.must(w.rollBack(1, "c1"))
	w.wantStarts("GW-1-1 GW-1-2")
}

func TestAForgottenIssueUsesNoNameAgain(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.wantRefusal(w.forget(1), "is running")
	w.setTrackerDown(true)
	w.answer(1, "[review] Secret.")
	w.wantRefusal(w.forget(1), "has yet to take")
	w.setTrackerDown(false)
	w.must(w.forget(1))
	w.has("what is left", string(w.records[key(1)].issue), "!Secret", "!Title")
	w.wantCheckpoints(1, "")

	w.sendBack(1, "bot")
	w.wantStarts("GW-1-1 GW-1-2")
	w.wantComment(1, -1, "round 1", "new thread")
	w.equal("its workspace and checkpoint", w.command(1).Dir+" "+w.records[key(1)].checkpoints[3].ID, "GW-1.2 GW-1-c3")
}
