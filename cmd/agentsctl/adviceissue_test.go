package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// reviewed has an issue worked for one round, and waits until nothing is left to do for it.
func (p board) reviewed(title string) int {
	n := p.queue(title)
	p.answer(n, 1, "[review]")
	p.until(n, "review", testbed.Reviewer)
	p.untilWaitingFor(n, "person")
	return n
}

func TestAdviceAboutAnIssueAtRestWorks(t *testing.T) {
	b, p := onPlane(t)
	p.serve()
	n := p.reviewed("Paint the shed")
	key, incapable := p.key(n), p.queue("Incapable", "cap:fpga")
	p.untilWaitingFor(incapable, "cap")
	followLookUps(t, b, []lookUp{
		{"issue show 12", "issue list", key},
		{"issue show GW-999", "issue why", "no such issue"},
		{"checkpoint create " + p.key(incapable), "issue why", "fpga"},
	})

	work := b.Issue(key).Workspace + "/work"
	obey(t, b, b.Must("issue", "rollback", key, "c1", "--yes").Stdout, "issue rollback")
	equal(t, "after the undo", b.Read(work), p.run(n, 1)+"\n")

	fix := crashRunner(b, "Restore", key)
	refusal(t, b, "issue", "rollback", key, "c1", "--yes")
	fix()
	obey(t, b, p.untilWaitingFor(n, "errand").Remedy, "issue rollback")
	equal(t, "the work exists after the rollback", b.Exists(work), false)
	p.untilWaitingFor(n, "person")

	obey(t, b, refusal(t, b, "checkpoint", "delete", key, "c1", "--yes"), "issue forget")
	exits(t, b.Run("issue", "show", key), 1, "not found")
}

func TestAdviceGetsAnIssueGoing(t *testing.T) {
	const base = quick + scriptedAgent
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"a project that was never set up": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			b.Configure(base + "projects:\n" + p.project("agent: script"))
			b.Server()
			n := p.queue("Work")
			p.answer(n, 1, "[review]")
			var why testbed.Why
			b.Until("it lacks a state", func() bool {
				why = b.Why(p.key(n))
				return strings.Contains(why.Detail, "has no state")
			})
			equal(t, "the advice of the cause and of the remedy", fmt.Sprint(advice(t, why.Detail, "project")), fmt.Sprint(advice(t, why.Remedy, "project")))
			obey(t, b, why.Remedy, "project setup")
			p.until(n, "review", testbed.Reviewer)
		},
		"a project that left the config": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			p.serve()
			n := p.reviewed("Work")
			b.Must("config", "apply", "-f", b.Write("without.yaml", base))
			p.sendBack(n)
			obey(t, b, p.untilWaitingFor(n, "no_route").Remedy, "config apply", "FILE", "agents.yaml")
			p.started(n, 2)
		},
		"a route whose terminal is gone": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			config := base + fmt.Sprintf("terminals: {far: {ssh: '127.0.0.1:%d', ssh_config: /dev/null}}\nprojects:\n", b.DeadPort())
			b.Configure(config + p.project("agent: script, terminal: far"))
			b.Must("project", "setup", "GW")
			b.Server()
			n := p.queue("Work")
			remedy := p.untilWaitingFor(n, "terminal_down").Remedy
			obey(t, b, remedy, "terminal abandon")
			p.untilWaitingFor(n, "terminal_down") // So the command alone is not the whole remedy.
			contains(t, remedy, "route has another terminal")
			b.Configure(config + p.project("agent: script, terminals: [far, local]"))
			p.started(n, 1)
		},
		"an agent that is logged out, on a drained terminal": func(t *testing.T, b *testbed.Bed) {
			const reply = `{"type":"thread.started","thread_id":"t"}\n{"type":"%s","error":{"message":"unexpected status 401 Unauthorized"}}\n`
			codex := b.Write("bin/codex", fmt.Sprintf("#!/bin/sh\ncat >/dev/null\n"+
				"if [ -e \"$BED/login\" ]; then touch \"$BED/ran-$AGENTS_RUN_ID\"; printf '%s' turn.completed; else printf '%[1]s' turn.failed; exit 1; fi", reply))
			p := newBoard(b, "GW", b.Plane())
			b.Configure(quick + "agents: {codex: {binary: " + codex + ", permissions: full}}\nterminals:\n  local:\n" + noRealEngine + "projects:\n" + p.project("agent: codex"))
			b.Must("project", "setup", "GW")
			b.Server()
			refusal(t, b, "run", b.Write("plan.yaml", "steps: [{agent: codex, prompt: Work.}]"))
			n := p.queue("Work")
			remedy := p.untilWaitingFor(n, "agent_paused").Remedy
			b.Must("terminal", "drain", "local")
			b.Write("login", "")
			b.Must(append(advice(t, remedy, "terminal check"), "--agent", "codex")...)
			obey(t, b, p.untilWaitingFor(n, "terminal_drained").Remedy, "terminal undrain")
			b.UntilExists("ran-" + p.run(n, 1))
		},
		"a hook that fails": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.GitHub())
			p.serve(`hooks: {before_run: 'echo no database; exit 3'}`)
			comments := p.until(p.queue("Work"), "waiting", testbed.Maintainer).Comments
			contains(t, obey(t, b, comments[len(comments)-1].Source, "logs"), "no database")
		},
		"a hook that holds up its deletion": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			p.serve(fmt.Sprintf("hooks: {after_run: %q}", gate("go")+"; echo closed"))
			n := p.queue("Work")
			p.answer(n, 1, "[review]")
			b.PID("go.pid")
			logs := b.Start(advice(t, refusal(t, b, "issue", "forget", p.key(n), "--yes"), "logs")...)
			b.Write("go", "")
			contains(t, logs.Succeed().Stdout, "closed")
			p.untilWaitingFor(n, "person") // Its comments have yet to be posted.
			b.Must("issue", "forget", p.key(n), "--yes")
		},
	})
}

func TestAdviceLetsAProjectChangeItsTracker(t *testing.T) {
	b, p := onPlane(t)
	p.serve()
	p.reviewed("Open")
	done := p.reviewed("Done")
	p.Move(done, "done")
	b.Must("events", p.key(done), "-f")
	apply := []string{"config", "apply", "-f", b.Write("next.yaml", quick+scriptedAgent+"projects:\n"+newBoard(b, "GW", b.GitHub()).project("agent: script"))}
	refused := refusal(t, b, apply...)
	for _, i := range testbed.Decode[[]testbed.Issue](b, b.Must(append(advice(t, refused, "issue list"), "--json")...)) {
		obey(t, b, refused, "issue forget", "KEY", i.Key)
	}
	b.Must(apply...)
}
