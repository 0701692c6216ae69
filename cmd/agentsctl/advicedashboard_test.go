//go:build integration && release

package main

import (
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAdviceOfTheDashboardWorks(t *testing.T) {
	overview := func(t *testing.T, b *testbed.Bed, awaited string) (page string) {
		_, link := serveDashboard(b)
		v := visit(t, link)
		b.Until("the dashboard shows "+awaited, func() bool {
			page = v.words("./")
			return strings.Contains(page, awaited)
		})
		return page
	}
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"before any plan": func(t *testing.T, b *testbed.Bed) {
			page := overview(t, b, "Nothing has run yet")
			obey(t, b, page, "init")
			obey(t, b, page, "run plan.yaml")
		},
		"for plans that have stopped": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick + "retention: 100ms")
			errored := b.Plan("run", planFile(b, logged("a", "false")))
			constrained := b.Plan("run", onApp(b, "protect: [file]\n", logged("a", "echo new > file")))
			unapplied := b.Plan("run", onApp(b, "", logged("a", "echo new > file")))
			page := overview(t, b, "2 workspaces past the retention period")
			contains(t, obey(t, b, page, "terminal kept"), unapplied.ID)
			obey(t, b, page, "resume "+errored.ID, "FILE", planFile(b, logged("a", "true")))
			obey(t, b, page, "plan delete")
			exits(t, b.Run("plan", "show", constrained.ID), 1, "not found")
		},
		"for a project that is not polled": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			b.Configure(quick + scriptedAgent + "projects:\n" + p.project("agent: script"))
			b.Must("project", "setup", "GW")
			paste(t, b, overview(t, b, "Not polled"), "server")
			p.started(p.queue("Work"), 1)
		},
		"for a node that is down": func(t *testing.T, b *testbed.Bed) {
			c := b.InitCluster("cluster").Start()
			c.Others(c.Leader())[0].Kill()
			obey(t, b, overview(t, b, "Node down"), "cluster remove")
			c.UntilWhole()
		},
		"for a terminal that is down": func(t *testing.T, b *testbed.Bed) {
			box := b.SSHD("box")
			b.Configure(quick + scriptedAgent + "terminals:\n" + box.Terminal("box") + noRealEngine)
			id := b.Plan("run", onBox(b, "plan", logged("a", gate("go"))), "--detach").ID
			b.PID("go.pid")
			box.Link.Cut()
			page := overview(t, b, "Terminal down")
			checked := b.Run(advice(t, page, "terminal check")...).Stdout
			contains(t, checked, "whether ssh reaches")
			contains(t, obey(t, b, page, "terminal abandon"), id)
			equal(t, "the plan", b.Plan("plan", "wait", id).State, "errored")
			box.Link.Heal()
			b.Until("the check passes", func() bool {
				return b.Run(append(advice(t, checked, "terminal check"), "--agent", "script")...).Code == 0
			})
		},
	})
}
