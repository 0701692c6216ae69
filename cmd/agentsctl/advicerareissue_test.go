//go:build integration && release

package main

import (
	"os"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/deploy/testbed/githubfake"
)

func TestAdviceGetsAnIssueOutOfARareState(t *testing.T) {
	const base = quick + scriptedAgent
	lastComment := func(p board, n int) string {
		comments := p.until(n, "waiting", testbed.Maintainer).Comments
		return comments[len(comments)-1].Source
	}
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"its agent crashes": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.GitHub())
			b.Configure(quick + "agents: {script: {kind: command, command: 'echo no compiler; exit 9'}}\nprojects:\n" + p.project("agent: script"))
			b.Must("project", "setup", "GW")
			b.Server()
			contains(t, obey(t, b, lastComment(p, p.queue("Work")), "logs"), "no compiler")
		},
		"its secret is not in the server's environment": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.GitHub())
			server := p.serve("secrets: [NPM_TOKEN]")
			n := p.queue("Work")
			said := lastComment(p, n)
			p.untilWaitingFor(n, "person") // Otherwise the next server would move it to Waiting once more.
			server.Signal(os.Interrupt)
			server.Wait()
			b.Env = append(b.Env, "NPM_TOKEN="+declaredValue)
			paste(t, b, said, "server").UntilPrinted("msg=serving")
			p.sendBack(n)
			b.Until("the agent has started", func() bool { return starts(b) != "" })
			contains(t, b.Read("env-"+starts(b)), declaredValue)
		},
		"its repository lacks a label": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.GitHub())
			b.Configure(base + "projects:\n" + p.project("agent: script"))
			b.Server()
			n := p.queue("Work")
			p.answer(n, 1, "[review]")
			b.Until("it lacks a label", func() bool { return strings.Contains(b.Why(p.key(n)).Detail, "has no label") })
			obey(t, b, b.Why(p.key(n)).Detail, "project setup")
			p.until(n, "review", testbed.Reviewer)
		},
		"its reviewer cannot be assigned, nor that of many others": func(t *testing.T, b *testbed.Bed) {
			forge := b.GitHub()
			p := newBoard(b, "GW", forge)
			p.serve()
			forge.Fake.Grant(forge.Repo(), testbed.Reviewer, githubfake.None)
			var n int
			for range 6 {
				n = p.queue("Work")
				p.answer(n, 1, "[review]")
			}
			b.Until("the status has no room for them all", func() bool { return strings.Contains(b.Must("status").Stdout, "and 1 more of GW") })
			status := b.Must("status").Stdout
			equal(t, "problems in the list", strings.Count(obey(t, b, status, "issue list"), "could not be assigned"), 6)
			exits(t, b.Run(advice(t, status, "project setup")...), 1, "account "+testbed.Reviewer, "give it write access")
			forge.Fake.Grant(forge.Repo(), testbed.Reviewer, githubfake.Write)
			obey(t, b, status, "project setup")
			p.answer(n, 2, "[review]")
			p.sendBack(n)
			p.until(n, "review", testbed.Reviewer)
		},
		"its agent's usage limit has lifted early": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			replaying(b, "usage-limit-days", "success")
			b.Write("reply-1", strings.ReplaceAll(b.Read("reply-1"), "2026", "2126"))
			b.Write("reply-3", `{"type":"item.completed","item":{"id":"i","type":"agent_message","text":"[review]"}}`+"\n"+`{"type":"turn.completed"}`+"\n")
			b.Configure(b.Read("agents.yaml") + "\nterminals:\n  local:\n" + noRealEngine + "projects:\n" + p.project("agent: codex"))
			b.Must("project", "setup", "GW")
			b.Server()
			n := p.queue("Work")
			b.Must(append(advice(t, p.untilWaitingFor(n, "agent_paused").Remedy, "terminal check"), "--agent", "codex")...)
			p.until(n, "review", testbed.Reviewer)
		},
		"its merged workspace cannot be removed": func(t *testing.T, b *testbed.Bed) {
			d := newDelivery(t, b, b.GitHub())
			d.round("echo > one")
			d.ends("review")
			key, workspace := d.key(d.number), d.workspace()
			fix := crashRunner(b, "Delete", key)
			d.forge.Merge(d.forge.Pulls()[0].Number)
			b.Until("it says so", func() bool { return strings.Contains(b.Must("events", key).Stdout, "could not be removed") })
			fix()
			d.untilWritten()
			obey(t, b, b.Must("events", key).Stdout, "issue forget")
			equal(t, "the workspace exists", b.Exists(workspace), false)
		},
	})
}
