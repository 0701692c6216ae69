package issue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
)

func TestARunThatWasCutOffIsRetriedTwiceOnItsThread(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.fail(1, "connection reset by peer")
	w.wantItem(1, issue.InProgress, "bot")
	w.wantComment(1, -1, "class transient", "retry 1/2 follows in 2m.")
	w.wantWait(1, dispatch.BackOff, "09:02:00")
	w.after(2*time.Minute - time.Second)
	w.wantStarts("GW-1-1")

	w.after(time.Second)
	w.wantThread(1, "thread-of-GW-1-1")
	w.wantPrompt(1, "cut off (transient)")
	w.wantComment(1, -1, "Going on with round 1: run GW-1-2")
	w.end(1, run.Exit{Code: 143, Stopped: run.ByStall}, run.Report{})
	w.wantComment(1, -1, "class stalled", "retry 2/2 follows in 5m.")

	w.after(5 * time.Minute)
	w.fail(1, "status 503")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, -1, "retries used 2", "No retry is left", howToSendBack)

	w.sendBack(1, "bot")
	w.wantComment(1, -1, "Started round 2")
	w.fail(1, "status 503")
	w.wantComment(1, -1, "retry 1/2")
}

func TestAnIssueThatBacksOffLeavesItsSlotToOthers(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.queue(2, "bot")
	w.fail(1, "connection reset")
	w.fail(2, "connection reset")
	w.after(2 * time.Minute)
	w.wantStarts("GW-1-1 GW-2-1 GW-1-2")
}

func TestARetryWhoseLaunchFailsStaysDue(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.fail(1, "connection reset")
	w.launches = slices.Repeat([]launch{unheard}, 20)
	w.after(2 * time.Minute)
	w.wantItem(1, issue.InProgress, "bot")
	w.after(5 * time.Minute)
	w.wantStarts("GW-1-1 GW-1-3")
	w.wantPrompt(1, "cut off")
	w.fail(1, "connection reset")
	w.wantComment(1, -1, "retry 2/2")
}

func TestACrashOnANewThreadGoesToTheOwner(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.fail(1, "panic: out of cheese")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, -1, "[worker] Run GW-1-1", "class crash, exit code 1, retries used 0", "panic: out of cheese", howToSendBack)
}

func TestAContinuedThreadThatFailsIsRebuiltOnceUntilARoundSucceeds(t *testing.T) {
	for cause, fail := range map[string]func(*world){
		"crashed": func(w *world) { w.fail(1, "panic") },
		"lost":    func(w *world) { w.end(1, run.Exit{Code: 1}, run.Report{Class: run.ThreadLost}) },
	} {
		w := newWorld(t)
		w.queue(1, "bot")
		w.answer(1, "[progress] Wrote the parser.")
		fail(w)
		w.wantThread(1, "")
		w.wantPrompt(1, "Description 1", "This is a new thread, because", cause, "oldest first: [progress], ", "Wrote the parser.")
		w.wantComment(1, -1, "Started round 1: run GW-1-3", "rebuilt thread, because", cause)

		w.fail(1, "connection reset")
		w.wantComment(1, -1, "retry 1/2")
		w.after(2 * time.Minute)
		fail(w)
		w.wantItem(1, issue.Waiting, "owner")

		w.sendBack(1, "bot")
		w.answer(1, "[progress]")
		fail(w)
		w.wantItem(1, issue.InProgress, "bot")
		w.wantThread(1, "")
	}
}

func TestARunPastItsBudgetGoesToTheOwner(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.queue(2, "spare-bot", "budget:30m")
	w.equal("budgets", fmt.Sprint(w.command(1).Timeout, w.command(2).Timeout), "2h0m0s 30m0s")
	w.end(2, run.Exit{Code: 143, Stopped: run.ByDeadline, Limit: 30 * time.Minute}, run.Report{Message: "[progress]"})
	w.wantItem(2, issue.Waiting, "owner")
	w.wantComment(2, -1, "class timeout", "time budget of 30m.")
}

func TestAFailureOfTheEnvironmentShutsItsGroupsUntilTheIssueLeavesWaiting(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot", "db")
	w.queue(2, "spare-bot", "db")
	w.fail(1, "write: no space left on device")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, -1, "class env", "Nothing in the group `db` starts until this issue leaves `Waiting`.")
	w.queue(3, "bot")
	w.wantWait(2, dispatch.Group, "GW-1 failed on its environment")
	w.move(1, issue.Backlog)
	w.wantStarts("GW-1-1 GW-3-1 GW-2-1")
}

func TestAUsageLimitIsWaitedOutWhileOtherAgentsWork(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.end(1, run.Exit{Code: 1}, run.Report{Class: run.UsageLimit, ResetAt: w.now.Add(3 * time.Hour)})
	w.queue(2, "bot")
	w.queue(3, "claude-bot")
	w.answer(3, "[review]")
	w.wantWait(2, dispatch.AgentPaused, "until 2026-03-01T12:00:00Z")
	w.after(3 * time.Hour)
	w.wantStarts("GW-1-1 GW-3-1 GW-1-2")
	w.wantThread(1, "thread-of-GW-1-1")
	w.fail(1, "connection reset")
	w.wantComment(1, -1, "retry 1/2")
}

func TestAFailedLoginPausesTheAgentUntilAnIssueIsSentBack(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.end(1, run.Exit{Code: 1}, run.Report{Class: run.Auth})
	w.wantComment(1, -1, "class auth", "Fix its login")
	w.queue(2, "bot")
	w.wantWait(2, dispatch.AgentPaused, "Fix the login")
	w.comment(1, "owner", "/continue")
	w.answer(1, "[review]")
	w.running(2)
}

func TestAnIssueWhoseActorIsGivenUpOnWaitsForAPerson(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.must(w.ask(1, func(m *issue.Machine) error { m.Park("a bug"); return nil }))
	w.wantItem(1, issue.Waiting, "owner")
	w.answer(1, "[progress] Kept.")
	w.queue(2, "bot")
	w.answer(2, "[review]")
	w.comment(1, "owner", "/continue")
	w.wantComment(1, -2, "Kept.")
	w.wantStarts("GW-1-1 GW-2-1 GW-1-2")
}
