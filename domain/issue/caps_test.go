package issue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
)

// spends ends a run of Codex's whose thread has by then used so many thousands of tokens, each for $0.002.
func (w *world) spends(number int, message string, thousands int64) {
	w.t.Helper()
	w.end(number, run.Exit{}, run.Report{Finished: true, Message: message, Totals: run.Usage{InputTokens: 1000 * thousands}})
}

// wantParked is about issue 1. It lets a day and a failover pass first.
func (w *world) wantParked(starts, times int, parts ...string) {
	w.t.Helper()
	w.epoch.Term++
	w.after(24 * time.Hour)
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, -1, append(parts, "[worker] Parked", "To send it back")...)
	w.equal("starts, and comments of a cap", fmt.Sprint(len(w.starts), strings.Count(strings.Join(w.ours(1), ""), "Parked")), fmt.Sprint(starts, times))
}

func TestRoundsThatChangeNothingParkTheIssue(t *testing.T) {
	for _, setting := range []string{"checkpoint: true", "checkpoint: false"} {
		w := newWorld(t, setting, "max_progress_rounds: 50")
		w.queue(1, "bot")
		for _, idle := range []bool{true, true, true, true, false, true, true, true, true} {
			w.idle = idle
			w.answer(1, "[progress]")
		}
		w.fail(1, "status 503")
		w.after(2 * time.Minute)
		w.answer(1, "[progress]")
		w.wantParked(11, 1, "`caps.unchanged_rounds`: 5 rounds")
		w.sendBack(1, "bot")
		for range 5 {
			w.answer(1, "[progress]")
		}
		w.wantParked(16, 2)
	}
}

func TestASharedWorkdirHasNoRoundsThatChangeNothing(t *testing.T) {
	w := newWorld(t, "caps: {unchanged_rounds: 1}")
	w.idle = true
	w.queue(1, "shared-bot")
	w.answer(1, "[progress]")
	w.wantStarts("GW-1-1 GW-1-2")
}

func TestEveryKindOfStartCountsTowardsTheCap(t *testing.T) {
	w := newWorld(t, append([]string{"caps: {runs: 7}"}, delivering...)...)
	w.queue(1, "bot")
	w.answer(1, "[progress]")
	w.fail(1, "status 503")
	w.after(2 * time.Minute)
	w.fail(1, "panic")
	w.end(1, run.Exit{Code: 1}, run.Report{Class: run.UsageLimit})
	w.after(time.Hour)
	w.answer(1, "[question]")
	w.comment(1, "owner", "/continue")
	w.answer(1, "[review]")
	w.failCheck(1)
	w.fail(1, "status 503")
	w.wantParked(7, 1, "`caps.runs`: its agent has been started 7 times")
}

func TestOnlyAPersonWhoWasToldGrantsMoreRuns(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	for range 20 {
		w.answer(1, "[question]")
		w.sendBack(1, "bot")
	}
	w.wantParked(20, 1, "20 times")
	w.wantWait(1, dispatch.Person, "`caps.runs`", "/continue")
	w.comment(1, "outsider", "/continue")
	w.label(1, "bug")
	w.wantParked(20, 1)
	w.comment(1, "owner", "/continue")
	w.answer(1, "[progress]")
	w.wantItem(1, issue.InProgress, "bot")
}

func TestAnIssuesTokensAndCostAreCapped(t *testing.T) {
	for setting, reason := range map[string]string{
		"caps: {tokens: 2500}": "`caps.tokens`: 3000 tokens are used, of 2500",
		"caps: {cost: $0.005}": "`caps.cost`: $0.0060 is spent, of $0.0050",
	} {
		w := newWorld(t, setting)
		w.queue(1, "bot")
		w.spends(1, "[progress]", 2)
		w.spends(1, "[progress]", 3)
		w.wantParked(2, 1, reason)
		w.sendBack(1, "bot")
		w.spends(1, "[progress]", 5)
		w.spends(1, "[progress]", 6)
		w.wantParked(4, 2, reason)
		w.equal("in all", fmt.Sprintf("%d %.3f", w.load(1).Issue.Usage.Tokens(), w.load(1).Issue.Usage.KnownCost()), "6000 0.012")
	}
}

func TestAProjectsDayIsCapped(t *testing.T) {
	for _, setting := range []string{"caps: {day: {tokens: 2500}}", "caps: {day: {cost: 0.005}}"} {
		w := newWorld(t, setting)
		w.queue(1, "bot")
		w.queue(2, "bot")
		w.queue(3, "bot")
		w.setDown("spare", true)
		w.queue(4, "spare-bot")
		w.spends(1, "[review]", 2)
		w.spends(2, "[review]", 1)
		w.wantItem(2, issue.Review, "reviewer")
		w.wantItem(3, issue.Waiting, "owner")
		w.wantComment(3, 1, "`caps.day.", "whole project's")
		w.wantItem(4, issue.Todo, "spare-bot")
		day := w.days["2026-03-01"]
		w.equal("the day", fmt.Sprint(day.Runs, day.Usage.Tokens()), "2 3000")

		w.sendBack(1, "bot")
		w.sendBack(3, "bot")
		w.spends(3, "[progress]", 1)
		w.spends(3, "[review]", 2)
		w.wantParked(4, 1)
		w.setDown("spare", false)
		w.wantItem(4, issue.InProgress, "spare-bot")
	}
}

func TestACapOnCostLetsNoModelRunWithoutAPrice(t *testing.T) {
	w := newWorld(t, "caps: {cost: 5}")
	w.queue(1, "bot", "model:astra")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, 1, "`astra` has no entry in the `prices` of codex")
	w.wantStarts("")
}

func TestAPersonCanSayThatAUsageLimitHasLifted(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.answer(1, "[question]")
	w.queue(2, "bot")
	w.end(2, run.Exit{Code: 1}, run.Report{Class: run.UsageLimit, ResetAt: w.now.Add(50 * time.Hour)})
	w.sendBack(1, "bot")
	w.wantWait(1, dispatch.AgentPaused, "move the issue that met it to Todo")
	w.move(2, issue.Todo)
	w.wantStarts("GW-1-1 GW-2-1 GW-1-2")
}

func TestAnIssueThatIsSentBackOnALaterDayIsBoundByThatDaysCap(t *testing.T) {
	w := newWorld(t, "caps: {day: {tokens: 2500}}")
	w.queue(1, "bot")
	w.spends(1, "[progress]", 3)
	w.wantParked(1, 1)
	w.sendBack(1, "bot")
	w.spends(1, "[progress]", 6)
	w.wantParked(2, 2)
}

func TestARunThatSpendsWhatIsLeftOfACapIsStoppedAndParked(t *testing.T) {
	w := newWorld(t, "caps: {tokens: 5000, day: {cost: 1}}")
	w.queue(1, "bot")
	w.spends(1, "[progress]", 2)
	command := w.dirs["GW-1-2"].command
	w.equal("what is left, and the thread's total", fmt.Sprint(command.Allowance, command.Earlier.Tokens()), "{3000 0.996} 2000")
	w.end(1, run.Exit{Code: 1, Stopped: run.ByAllowance, Totals: run.Usage{InputTokens: 5500}}, run.Report{})
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, -1, "class capped", "Parked", "`caps.tokens`", "5500")
	w.sendBack(1, "bot")
	w.equal("what a person granted", fmt.Sprint(w.dirs["GW-1-3"].command.Allowance.Tokens), "5000")
}

func TestARunThatWasStoppedAtYesterdaysCapGoesOn(t *testing.T) {
	w := newWorld(t, "caps: {day: {tokens: 5000}}")
	w.queue(1, "bot")
	w.spends(1, "[progress]", 4)
	w.after(24 * time.Hour)
	w.end(1, run.Exit{Code: 1, Stopped: run.ByAllowance, Totals: run.Usage{InputTokens: 5000}}, run.Report{})
	w.wantStarts("GW-1-1 GW-1-2 GW-1-3")
}

func TestAnUntaggedMessageIsShownAfterAFailure(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.end(1, run.Exit{Code: 1}, run.Report{Message: "The licence has run out."})
	w.wantComment(1, -1, "class crash", "Its last message:", "The licence has run out.")
}
