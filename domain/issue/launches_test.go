package issue_test

import (
	"slices"
	"testing"
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
)

// markOnly takes an issue as far as its marker.
func (w *world) markOnly(number int, assignee string, labels ...string) {
	w.paused = true
	w.queue(number, assignee, labels...)
	for _, stage := range []func() bool{w.poll, w.admit, w.each(w.task), w.each(w.operate), w.grant} {
		stage()
	}
	w.equal("the run", string(w.load(number).Run.Phase), string(run.Launching))
	w.paused = false
}

func TestALaunchThatWasNeverConfirmedIsAdoptedAndSaysSo(t *testing.T) {
	w := newWorld(t)
	w.launches = []launch{unconfirmed}
	w.queue(1, "bot")
	w.wantComment(1, 1, "run GW-1-1", "adopted")
	w.answer(1, "[progress]")
	w.wantStarts("GW-1-1 GW-1-2")
}

func TestALaunchThatLeftNoEvidenceIsFencedAndNamesItsNewDirectory(t *testing.T) {
	w := newWorld(t)
	w.launches = []launch{unheard, unheard}
	w.queue(1, "bot")
	w.wantStarts("GW-1-1-r3")
	w.wantComments(1, 1)
	w.wantComment(1, 1, "run GW-1-1,", "directory GW-1-1-r3")
}

func TestAnIssueWhoseEveryLaunchFailsGoesToTheOwner(t *testing.T) {
	w := newWorld(t)
	w.launches = slices.Repeat([]launch{unheard}, 20)
	w.queue(1, "bot")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, 1, "20 launches in a row failed")
}

func TestAMarkerThatCannotBeProbedHoldsItsGroupUntilTheTerminalIsAbandoned(t *testing.T) {
	w := newWorld(t)
	w.markOnly(1, "pool-bot", "db")
	w.setDown("box", true)
	w.queue(2, "spare-bot", "db")
	w.after(30 * 24 * time.Hour)
	w.wantStarts("")
	w.wantWait(2, dispatch.Group, "GW-1")
	w.abandon("box")
	w.wantTerminal(1, "spare")
	w.answer(1, "[review]")
	w.wantStarts("GW-1-2 GW-2-1")
}

func TestAnAbandonedRunStartsAfreshInAnotherWorkspace(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.setDown("box", true)
	w.abandon("box")
	w.wantComment(1, -1, "Run GW-1-1 was lost", "starts afresh")
	w.wantRefusal(w.rollBack(1, "c1"), "abandoned")
	w.setDown("box", false) // Where the old run may still be at work.
	w.equal("its directory", w.command(1).Dir, "GW-1.2")
	w.wantPrompt(1, "may not be in the working directory")
}

func TestAMarkerThatIsNoLongerWantedIsFencedOrStopped(t *testing.T) {
	w := newWorld(t)
	w.markOnly(1, "bot")
	w.move(1, issue.Backlog)
	w.wantStarts("")
	w.wantComments(1, 0)
	w.equal("its directory", string(w.dirs["GW-1-1"].seen.State), string(run.Fenced))

	w.launches = []launch{unconfirmed}
	w.markOnly(2, "bot")
	w.drive(2)
	w.move(2, issue.Backlog)
	w.wantHistory(2, "stopped")
	w.wantItem(2, issue.Backlog, "bot")

	w.move(1, issue.Todo)
	w.wantStarts("GW-2-1 GW-1-2")
}

func TestADirectoryThatTheStoreDoesNotKnowIsAdopted(t *testing.T) {
	w := newWorld(t)
	w.dirs["GW-1-1"] = &directory{seen: run.Observation{State: run.Alive}}
	w.queue(1, "bot")
	w.wantStarts("")
	w.wantComment(1, 1, "adopted")
	w.answer(1, "[review]")
	w.wantItem(1, issue.Review, "reviewer")
}

func TestARunOnATerminalThatIsDownStaysInFlightAndDelaysNoOther(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.setDown("box", true)
	w.answer(1, "[review]")
	w.queue(2, "bot")
	w.queue(3, "spare-bot")
	w.after(24 * time.Hour)
	w.wantItem(1, issue.InProgress, "bot")
	w.wantStarts("GW-1-1 GW-3-1")
	w.setDown("box", false)
	w.wantItem(1, issue.Review, "reviewer")
	w.wantComments(1, 2)
	w.running(2)
}

func TestAControllerThatIsThereOnDemandLaunchesNoIssue(t *testing.T) {
	w := newWorld(t)
	w.markOnly(1, "bot")
	w.commit(1, (*issue.Machine).HoldBack)
	w.settle()
	w.wantStarts("")
	w.commit(1, (*issue.Machine).TakeOver)
	w.settle()
	w.wantStarts("GW-1-1-r2")
}

func TestAStoreFromABackupCatchesUpWithTheLastLaunch(t *testing.T) {
	w := newWorld(t)
	w.markOnly(1, "bot")
	marker, then := *w.load(1).Run, w.load(1).Issue
	w.settle()
	delete(w.records, key(1))
	w.epoch.Generation++
	w.commit(1, func(m *issue.Machine) { m.CatchUp(marker, then) })
	w.settle()
	w.running(1)
	w.answer(1, "[review]")
	w.wantStarts("GW-1-1")
	w.wantComments(1, 2)
	w.wantItem(1, issue.Review, "reviewer")
}

func TestAStoreThatLostAnIssueCountsOnFromItsComments(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.answer(1, "[question]")
	delete(w.records, key(1))
	delete(w.dirs, "GW-1-1")
	w.sendBack(1, "bot")
	w.answer(1, "[review]")
	w.wantStarts("GW-1-1 GW-1-2")
	w.wantComments(1, 4)
}
