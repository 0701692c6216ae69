//go:build integration && release

package main

import (
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAdviceAboutATerminalThatLeavesTheConfigWorks(t *testing.T) {
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"it is put back for a plan": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick + "terminals:\n" + b.SSHD("box").Terminal("box"))
			p := b.Plan("run", onBox(b, "plan", logged("a", `test -e "$BED/fixed"`)))
			b.Write("fixed", "")
			b.Must("config", "apply", "-f", b.Write("without.yaml", quick))
			obey(t, b, refusal(t, b, "checkpoint", "create", p.ID), "config apply", "FILE", "agents.yaml")
			obey(t, b, p.Error, "plan resume")
		},
		"it is abandoned under an issue": func(t *testing.T, b *testbed.Bed) {
			p, box := newBoard(b, "GW", b.Plane()), b.SSHD("box")
			b.Configure(quick + scriptedAgent + "terminals:\n" + box.Terminal("box") + "projects:\n" + p.project("agent: script, terminal: box"))
			b.Must("project", "setup", "GW")
			b.Server()
			n := p.queue("Work")
			p.started(n, 1)
			box.Link.Cut()
			apply := []string{"config", "apply", "-f", b.Write("without.yaml", quick+scriptedAgent+"projects:\n"+p.project("agent: script"))}
			obey(t, b, refusal(t, b, apply...), "terminal abandon")
			b.Must(apply...)
		},
	})
}
