package issue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/work"
)

func TestItemsStartByPriorityAndThenByNumber(t *testing.T) {
	w := newWorld(t)
	w.together(func() {
		for _, number := range []int{10, 9, 4, 12} {
			w.queue(number, "bot")
		}
		w.items[12].Priority, w.items[10].Priority = issue.Urgent, issue.Low
	})
	w.wantWait(4, dispatch.Slot, "no free slot on box", "concurrency")
	for _, number := range []int{12, 10, 4, 9} {
		w.answer(number, "[review]")
	}
	w.wantStarts("GW-12-1 GW-10-1 GW-4-1 GW-9-1")
}

func TestAnIssueThatIsNotInTodoOrHasNoRouteIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.open(1, "bot")
	w.queue(2, "owner")
	w.queue(3, "")
	w.open(4, "bot")
	w.move(4, issue.InProgress)
	w.wantStarts("")
	w.wantWait(1, dispatch.Person, "Move it to Todo")
	w.wantWait(2, dispatch.NoRoute, "no route for owner", "Assign it to bot or")
	w.wantWait(3, dispatch.NoRoute, "no assignee")
	for number := range w.items {
		w.wantComments(number, 0)
	}
}

func TestAnIssueWaitsForItsBlockersAndHoldsNobodyUp(t *testing.T) {
	w := newWorld(t)
	w.open(3, "owner")
	w.open(1, "bot").blockers = []int{3}
	w.move(1, issue.Todo)
	w.queue(2, "bot")
	w.answer(2, "[review]")
	w.wantWait(1, dispatch.Blocker, "blocked by GW-3")
	w.wantCheckpoints(1, "") // Its clone must have what the blocker brings.
	w.move(3, issue.Done)
	w.wantStarts("GW-2-1 GW-1-1")
}

func TestABlockerThatWentUnnoticedIsLookedAtAgain(t *testing.T) {
	w := newWorld(t)
	w.open(2, "owner")
	w.open(1, "bot").blockers = []int{2}
	w.move(1, issue.Todo)
	w.items[1].blockers = nil // Which moves no issue's time.
	w.after(4 * time.Minute)
	w.wantStarts("")
	w.after(time.Minute)
	w.wantStarts("GW-1-1")
}

func TestAConfirmedLaunchMovesTheIssueAndSaysHowItRuns(t *testing.T) {
	w := newWorld(t)
	w.setDown("box", true)
	w.queue(1, "bot")
	w.wantItem(1, issue.Todo, "bot")
	w.wantComments(1, 0)
	w.wantWait(1, dispatch.TerminalDown, "box is down", "terminal abandon box")
	w.setDown("box", false)
	w.wantItem(1, issue.InProgress, "bot")
	w.equal("the comment", w.ours(1)[0],
		"[worker] Started round 1: run GW-1-1, agent codex, model gpt-6.2-sol, effort medium, tier fast, terminal box, new thread.")
}

func TestItemsThatShareAGroupRunOneAtATimeAcrossTerminals(t *testing.T) {
	w := newWorld(t)
	w.together(func() {
		w.queue(1, "bot", "db")
		w.queue(2, "spare-bot", "DB")
		w.queue(3, "spare-bot", "other")
	})
	w.wantStarts("GW-1-1 GW-3-1")
	w.answer(3, "[review]")
	w.wantWait(2, dispatch.Group, "labelled db", "GW-1")
	w.answer(1, "[review]")
	w.wantStarts("GW-1-1 GW-3-1 GW-2-1")
}

func TestAnIssueWhoseTerminalIsDownDoesNotHoldItsGroup(t *testing.T) {
	w := newWorld(t)
	w.setDown("box", true)
	w.queue(1, "bot", "db")
	w.queue(2, "spare-bot", "db")
	w.setDown("box", false)
	w.wantStarts("GW-2-1")
}

func TestLabelsChooseTheModelEffortAndTier(t *testing.T) {
	for labels, want := range map[string]string{
		"":                        "gpt-6.2-sol medium fast",
		"model:astra":             "astra high ",
		"Model：Astra effort:LOW":  "astra low ",
		"model:gpt-5.5 tier:flex": "gpt-5.5 medium flex",
		"tier:none bug area:ui":   "gpt-6.2-sol medium ",
	} {
		w := newWorld(t)
		w.queue(1, "bot", strings.Fields(labels)...)
		c := w.command(1)
		w.equal(labels, c.Model+" "+c.Effort+" "+c.Tier, want)
	}
}

func TestAMalformedLabelGetsOneCommentAndNoGuess(t *testing.T) {
	for _, labels := range []string{"budget:30", "budget:-1h", "effort:hihg", "tier:", "cap:", "model:--help", "model:sol model:astra"} {
		w := newWorld(t)
		w.queue(1, "bot", strings.Fields(labels)...)
		w.comment(1, "owner", "Any news?")
		w.after(time.Hour)
		w.wantStarts("")
		w.wantComments(1, 1)
		w.wantComment(1, 1, append(strings.Fields(labels), "[worker] Not started")...)
		w.wantWait(1, dispatch.BadLabel)
		w.label(1)
		w.wantStarts("GW-1-1")
	}
}

func TestACapabilityThatNoTerminalHasContactsNone(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot", "cap:gpu")
	w.wantWait(1, dispatch.Capability, "gpu", "box")
	w.equal("contacted", fmt.Sprint(w.contacted), "map[]")
	w.queue(2, "pool-bot", "cap:gpu")
	w.wantTerminal(2, "gpu")
}

func TestAPoolKeepsAnIssueWhereItsWorkspaceIs(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.queue(2, "pool-bot")
	w.wantTerminal(2, "spare")
	w.answer(1, "[review]")
	w.answer(2, "[question]")
	w.queue(3, "spare-bot")
	w.sendBack(2, "pool-bot")
	w.wantWait(2, dispatch.Slot, "spare", "!box")
	w.answer(3, "[review]")
	w.wantTerminal(2, "spare")
	w.wantThread(2, "thread-of-GW-2-1")
}

func TestAPoolPassesOverATerminalThatIsDown(t *testing.T) {
	w := newWorld(t)
	w.setDown("box", true)
	w.queue(1, "pool-bot")
	w.wantTerminal(1, "spare")
	w.setDown("spare", true)
	w.queue(2, "pool-bot")
	w.wantTerminal(2, "gpu")
}

func TestAnUrgentIssueOvertakesOneThatHasNotBeenMarked(t *testing.T) {
	w := newWorld(t)
	w.slow = work.Preparing
	w.queue(1, "bot")
	w.open(2, "bot").Priority = issue.Urgent
	w.move(2, issue.Todo)
	w.slow = work.Idle
	w.settle()
	w.answer(2, "[review]")
	w.wantStarts("GW-2-1 GW-1-1")
}

func TestAPromptIsMadeAgainIfTheIssueChangesBeforeItsLaunch(t *testing.T) {
	w := newWorld(t)
	w.slow = work.Preparing
	w.queue(1, "bot")
	w.comment(1, "owner", "One more thing.")
	w.slow = work.Idle
	w.settle()
	w.wantPrompt(1, "One more thing.")
	w.wantStarts("GW-1-1")
}

func TestALabelThatIsAddedDuringARunJoinsItsGroup(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.label(1, "db")
	w.queue(2, "spare-bot", "db")
	w.wantWait(2, dispatch.Group, "GW-1")
}

func TestAnIssueThatWaitsForACheckpointReservesNoOtherTerminal(t *testing.T) {
	w := newWorld(t)
	w.slow = work.Saving
	w.queue(1, "bot")
	w.answer(1, "[question]")
	w.after(time.Minute)
	w.setDown("box", true)
	w.sendBack(1, "spare-bot")
	w.queue(2, "spare-bot")
	w.running(2)
	w.wantWait(1, dispatch.TerminalDown, "checkpointed on box")
}
