package main

import (
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestABrokenTrackerStopsNoRunAndHoldsUpNoOtherProject(t *testing.T) {
	t.Parallel()
	for name, breaks := range map[string]func(*testbed.Proxy, ...testbed.Match){
		"down": (*testbed.Proxy).Down, "slow": (*testbed.Proxy).Hang, "nonsense": (*testbed.Proxy).Nonsense,
	} {
		t.Run(name, func(t *testing.T) {
			b, broken := onPlane(t)
			sound := newBoard(b, "HUB", b.GitHub())
			b.Configure(quick + scriptedAgent + "terminals: {local: {concurrency: 2}}\nprojects:\n" + broken.project("agent: script") + sound.project("agent: script"))
			b.Must("project", "setup", "GW")
			b.Must("project", "setup", "HUB")
			b.Server()
			lasting, ending := broken.queue("Lasting"), broken.queue("Ending")
			broken.until(lasting, "in_progress", testbed.Bot)
			broken.until(ending, "in_progress", testbed.Bot)
			breaks(broken.proxy)
			broken.answer(ending, 1, "[progress]")
			if name != "slow" {
				broken.untilAsked(60) // Among which is a sweep.
				contains(t, broken.untilWaitingFor(ending, "tracker").Detail, "outbox")
				contains(t, strings.Join(b.Status().Errors, "\n"), "GW cannot be polled")
			}

			other := sound.queue("Other")
			sound.answer(other, 1, "[review]")
			sound.until(other, "review", testbed.Reviewer)
			equal(t, "the lasting run is alive", b.Alive(b.PID(broken.run(lasting, 1)+".pid")), true)
			equal(t, "it was started again meanwhile", b.Exists("prompt-"+broken.run(ending, 2)), false)

			broken.proxy.Pass()
			broken.untilTold(ending, "1:Started 1:Result 2:Started")
			equal(t, "the lasting run's comments", broken.told(lasting), "1:Started")
		})
	}
}

func TestAControllerThatIsKilledAnywhereStartsAndSaysEachThingOnce(t *testing.T) {
	onEachFake(t, func(t *testing.T, b *testbed.Bed, p board) {
		server := p.serve()
		for _, name := range []string{"after-marker", "after-launch", "after-record", "after-exit", "before-Save", "before-comment", "after-comment", "after-move"} {
			point, n := b.PauseAt(name), p.Create(testbed.Maintainer, name, "")
			p.answer(n, 1, "[review]")
			p.sendBack(n)
			point.Reached()
			server.Kill()
			server = b.Server()
			p.until(n, "review", testbed.Reviewer)
			equal(t, "comments after a kill "+name, p.told(n), "1:Started 1:Result")
			equal(t, "starts after a kill "+name, strings.Count(b.Read("starts"), p.key(n)+"-"), 1)
			p.untilWaitingFor(n, "person")
		}
	})
}

func TestACommentThatLandsAfterItsRepeatIsDeleted(t *testing.T) {
	b := newBed(t)
	p := newBoard(b, "GW", b.GitHub())
	server := p.serve()
	n := p.queue("Work")
	p.untilTold(n, "1:Started")
	late := p.proxy.HoldRequest(testbed.PostsComment)
	p.answer(n, 1, "[review]")
	late.Reached()
	server.Kill()
	repeat := p.proxy.HoldReply(testbed.PostsComment)
	b.Server()
	repeat.Reached()
	late.Release()
	equal(t, "comments", p.told(n), "1:Started 1:Result 1:Result")
	repeat.Release()
	p.untilTold(n, "1:Started 1:Result")
}

func TestOnlyAServerStartsIssues(t *testing.T) {
	b, p := onPlane(t)
	point := b.PauseAt("after-marker")
	server := p.serve()
	n := p.queue("Work")
	point.Reached()
	server.Kill()
	asked := len(p.proxy.Requests())
	b.Until("the marker is fenced", func() bool { return len(b.Status().Launching) == 0 })
	b.Must("run", planFile(b, logged("a", "true")))
	equal(t, "starts", starts(b), "a")
	equal(t, "requests", len(p.proxy.Requests()), asked)
	b.Server()
	contains(t, p.until(n, "in_progress", testbed.Bot).Comments[0].Text, p.run(n, 1)+"-r2")
}

func TestARestoredStoreRunsAndSaysNothingAgain(t *testing.T) {
	onEachFake(t, func(t *testing.T, b *testbed.Bed, p board) {
		p.serve()
		known := p.queue("Known to the backup")
		p.until(known, "in_progress", testbed.Bot)
		b.Must("cluster", "backup", "old.backup")
		p.answer(known, 1, "[progress]")
		p.answer(known, 2, "[progress]")
		p.untilTold(known, "1:Started 1:Result 2:Started 2:Result 3:Started")
		over := p.queue("Over by then")
		p.answer(over, 1, "[question]")
		p.until(over, "waiting", testbed.Maintainer)

		b.Must("cluster", "restore", "old.backup", "--yes")
		p.answer(known, 3, "[review]")
		p.until(known, "review", testbed.Reviewer)
		p.sendBack(over)
		p.answer(over, 2, "[review]")
		p.until(over, "review", testbed.Reviewer)
		equal(t, "comments", p.told(known)+", "+p.told(over), "1:Started 1:Result 2:Started 2:Result 3:Started 3:Result, 1:Started 1:Result 2:Started 2:Result")
		equal(t, "starts", len(strings.Fields(starts(b))), 5)
	})
}

func TestAnIssueWhoseActorKeepsFailingIsParked(t *testing.T) {
	b, p := onPlane(t)
	p.serve()
	b.Write("failpoints/owner-GW-1.panic", "")
	n, other := p.queue("Cursed"), p.queue("Sound")
	contains(t, p.until(n, "waiting", testbed.Maintainer).Comments[0].Text, "internal error")
	p.started(other, 1)
	b.Shell("failpoints", "rm owner-GW-1.panic")
	p.sendBack(n)
	p.started(n, 1)
}
