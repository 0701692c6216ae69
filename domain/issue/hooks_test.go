package issue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
)

const allHooks = "hooks: {after_create: make deps, before_run: make up, after_run: make down, before_remove: make clean, timeout: 3m}"

// passes ends a hook that must be running.
func (w *world) passes(number int, script string) {
	w.t.Helper()
	w.equal("the script", w.command(number).Input, script)
	w.end(number, run.Exit{}, run.Report{})
}

func (w *world) opens(number int) {
	w.t.Helper()
	w.passes(number, "make deps")
	w.passes(number, "make up")
}

func TestHooksAreRunsAroundTheAgents(t *testing.T) {
	w := newWorld(t, append([]string{allHooks}, delivering...)...)
	w.queue(1, "bot")
	command := w.command(1)
	w.equal("the hook", fmt.Sprint(command.Kind, " ", command.Dir, " ", command.Timeout, " ", command.Env), "shell GW-1 3m0s [AGENTS_ISSUE=GW-1 AGENTS_HOOK=after_create]")
	w.wantCheckpoints(1, "")
	w.passes(1, "make deps")
	w.wantCheckpoints(1, "pre_execute") // So a rollback keeps what the hook made.
	w.wantItem(1, issue.Todo, "bot")
	w.passes(1, "make up")
	w.answer(1, "[progress]")
	w.has("the environment", fmt.Sprint(w.command(1).Env), "AGENTS_OUTCOME=progress")
	w.wantCheckpoints(1, "pre_execute")
	w.passes(1, "make down")
	w.passes(1, "make up")
	w.wantThread(1, "thread-of-GW-1-3")
	w.answer(1, "[review]")
	w.wantPulls("")
	w.passes(1, "make down")
	w.merge(1)
	w.wantWorkspace(issue.Leaving)
	w.passes(1, "make clean")
	w.wantWorkspace(issue.Freed)
	w.wantHistory(1, "[progress] [review]")
	w.equal("runs that count", fmt.Sprint(w.load(1).Issue.Spent.Runs, " of ", len(w.starts)), "2 of 8")
	w.must(w.forget(1))
	w.equal("starts", fmt.Sprint(len(w.starts)), "8")
}

func TestNoHookRunsTwiceWhenTheIssueLosesItsReservation(t *testing.T) {
	w := newWorld(t, allHooks)
	w.queue(1, "bot")
	for _, script := range []string{"make deps", "make up"} {
		w.epoch.Term++
		w.setTrackerDown(true) // As for a new leader, until its first poll.
		w.passes(1, script)
		w.equal("the seat", w.load(1).Issue.Reservation, "")
		w.setTrackerDown(false)
	}
	w.wantPrompt(1, "Title 1")
	w.wantStarts("GW-1-1 GW-1-2 GW-1-3")
}

func TestAnAgentHasAStallLimitAndItsHooksNone(t *testing.T) {
	w := newWorld(t, "hooks: {before_run: make up}")
	w.queue(1, "bot")
	w.equal("the hook's", w.command(1).Stall.String(), "0s")
	w.passes(1, "make up")
	w.equal("the agent's", w.command(1).Stall.String(), "30m0s")
}

func TestAnOpeningHookThatFailsFailsTheRound(t *testing.T) {
	w := newWorld(t, allHooks)
	w.queue(1, "bot")
	w.fail(1, "no such module")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, 1, "hook `after_create` failed", "exit code 1", "no such module", "agentsctl logs GW-1-1", "not started")
	w.sendBack(1, "bot")
	w.passes(1, "make deps")
	w.end(1, run.Exit{Code: 143, Stopped: run.ByDeadline, Limit: 3 * time.Minute}, run.Report{})
	w.wantComment(1, 2, "hook `before_run` failed", "timed out after 3m")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantHistory(1, "")
}

func TestAClosingHookThatFailsIsReported(t *testing.T) {
	w := newWorld(t, append([]string{allHooks}, delivering...)...)
	w.queue(1, "bot")
	w.opens(1)
	w.answer(1, "[review]")
	w.fail(1, "still up")
	w.wantComment(1, -2, "hook `after_run` failed", "still up")
	w.wantItem(1, issue.Review, "reviewer")
	w.merge(1)
	w.fail(1, "still dirty")
	w.wantComment(1, -1, "hook `before_remove` failed", "still dirty")
	w.wantWorkspace(issue.Freed)
}

func TestAPersonsMoveStopsAnOpeningHookButNotAClosingOne(t *testing.T) {
	w := newWorld(t, allHooks)
	w.queue(1, "bot", "db")
	w.passes(1, "make deps")
	w.move(1, issue.Backlog)
	w.wantComments(1, 0)
	w.move(1, issue.Todo)
	w.passes(1, "make up")
	w.queue(2, "spare-bot", "db")
	w.move(1, issue.Backlog)
	w.has("the environment", fmt.Sprint(w.command(1).Env), "AGENTS_OUTCOME=stopped")
	w.move(1, issue.Done)
	w.wantWait(2, "group")
	w.wantRefusal(w.forget(1), "hook after_run")
	w.passes(1, "make down")
	w.passes(2, "make deps")
}

func TestARetryHasItsHooksAndKeepsItsPlace(t *testing.T) {
	w := newWorld(t, allHooks)
	w.queue(1, "bot")
	w.opens(1)
	w.fail(1, "status 503")
	w.passes(1, "make down")
	w.after(2 * time.Minute)
	w.passes(1, "make up")
	w.wantPrompt(1, "cut off")
	w.wantThread(1, "thread-of-GW-1-3")
}

func TestForgettingRunsBeforeRemoveAndLeavesTheTrackerAlone(t *testing.T) {
	w := newWorld(t, "hooks: {before_remove: make clean}")
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.must(w.forget(1))
	w.equal("the script", w.command(1).Input, "make clean")
	w.fail(1, "still dirty")
	i := w.load(1).Issue
	w.has("the warning", fmt.Sprint(i.Known(), i.Request.Warning), "false", "before_remove", "still dirty")
	w.wantComments(1, 2)
}

func TestASharedWorkdirIsNeitherCreatedNorRemoved(t *testing.T) {
	w := newWorld(t, allHooks)
	w.queue(1, "shared-bot")
	w.equal("the directory", w.command(1).Dir, "/srv/app")
	w.passes(1, "make up")
	w.answer(1, "[review]")
	w.passes(1, "make down")
	w.must(w.forget(1))
	w.wantStarts("GW-1-1 GW-1-2 GW-1-3")
}

func TestWhatWasDoneForARoundThatWentToAPersonIsDoneAgain(t *testing.T) {
	w := inReview(t)
	w.configure(append([]string{"hooks: {before_run: make up}"}, delivering...)...)
	w.sendBack(1, "bot")
	w.launches = slices.Repeat([]launch{unheard}, 20)
	w.passes(1, "make up")
	w.wantItem(1, issue.Waiting, "owner")
	w.launches, w.conflict = nil, true
	w.comment(1, "owner", "/continue")
	w.passes(1, "make up")
	w.wantPrompt(1, "has to be merged")
}

func TestBeforeRemoveHoldsUpNoGroup(t *testing.T) {
	w := newWorld(t, append([]string{"hooks: {before_remove: make clean}"}, delivering...)...)
	w.queue(1, "bot", "db")
	w.answer(1, "[review]")
	w.setDown("box", true)
	w.merge(1)
	w.queue(2, "spare-bot", "db")
	w.wantTerminal(2, "spare")
}

func TestAClosingHookDoesNotWaitForATerminalThatTakesNoMoreRuns(t *testing.T) {
	w := newWorld(t, append([]string{"hooks: {before_remove: make clean}"}, delivering...)...)
	w.queue(1, "bot")
	w.answer(1, "[review]")
	w.queue(2, "bot")
	w.merge(1)
	w.config.Terminals["box"] = config.Terminal{}
	w.commit(1, (*issue.Machine).Settle)
	w.answer(2, "[question]")
	w.wantComment(1, -1, "`before_remove`", "box takes no runs")
	w.wantWorkspace(issue.Freed)
}

func TestAfterRunFollowsBeforeRunEvenIfTheAgentNeverStarts(t *testing.T) {
	for name, callOff := range map[string]func(*world){
		"a person moves it": func(w *world) {
			w.setTrackerDown(true) // The agent's prompt cannot be read.
			w.passes(1, "make up")
			w.move(1, issue.Backlog)
			w.setTrackerDown(false)
		},
		"no launch succeeds": func(w *world) {
			w.launches = slices.Repeat([]launch{unheard}, 20)
			w.passes(1, "make up")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, allHooks)
			w.queue(1, "bot")
			w.passes(1, "make deps")
			callOff(w)
			w.has("the environment", fmt.Sprint(w.command(1).Env), "AGENTS_OUTCOME=not_started")
			w.passes(1, "make down")
			w.wantCheckpoints(1, "pre_execute")
			w.wantHistory(1, "")
			w.sendBack(1, "bot")
			w.passes(1, "make up")
			w.answer(1, "[review]")
			w.passes(1, "make down")
			w.wantCheckpoints(1, "pre_execute round")
		})
	}
}
