//go:build integration && release

package main

import (
	"fmt"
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

func TestAdviceAboutARemoteTerminalWorks(t *testing.T) {
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"it goes down under an issue's run": func(t *testing.T, b *testbed.Bed) {
			p := newBoard(b, "GW", b.Plane())
			one, _ := twoTerminals(b, scriptedAgent+"projects:\n"+p.project("agent: script, terminals: [one, two]"))
			b.Must("terminal", "drain", "two")
			b.Must("project", "setup", "GW")
			b.Server()
			n := p.queue("Work")
			p.started(n, 1)
			b.Must("terminal", "undrain", "two")
			one.Link.Cut()
			obey(t, b, p.untilWaitingFor(n, "terminal_down").Remedy, "terminal abandon")
			p.started(n, 2)
		},
		"a plan's source has to be uploaded, and again after a wipe": func(t *testing.T, b *testbed.Bed) {
			box := b.SSHD("box")
			b.Configure(quick + "terminals:\n" + box.Terminal("box"))
			id := b.Plan("plan", "create", onApp(b, "terminal: box\n", logged("a", gate("go")+"; echo new > file"))).ID
			request := fmt.Sprintf(`{"id": %q, "request": "abcdefghijkl"}`, id)
			obey(t, b, refusalByAPI(t, b, "/v1/plan/start", request), "plan start")
			wipeUnderARun(t, b, box.Root(), id)
			b.Write("go", "")
			obey(t, b, refusal(t, b, "plan", "resume", id), "plan start")
			finishes(t, b, id)
			obey(t, b, refusalByAPI(t, b, "/v1/plan/apply", request), "plan apply")
			equal(t, "the source", b.Read("app/file"), "new\n")
		},
		"the --apply of an uploaded source meets a conflict": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick + "terminals:\n" + b.SSHD("box").Terminal("box"))
			said := refusal(t, b, "run", onApp(b, "terminal: box\n", logged("a", `echo new > file; echo mine > "$BED/app/file"`)), "--apply")
			contains(t, obey(t, b, said, "plan diff"), "+new")
			b.Write("app/file", "old\n")
			obey(t, b, said, "plan apply")
			equal(t, "the source", b.Read("app/file"), "new\n")
		},
		"a plan's sandbox cannot be made on its mirror": func(t *testing.T, b *testbed.Bed) {
			one, _ := twoTerminals(b, "")
			id := b.Plan("run", onApp(b, "terminal: one\nmirror: two\n", logged("a", "true"), logged("b", gate("go"))), "--detach").ID
			running := b.PID("go.pid")
			untilMirror(b, "two, up to date", "plan", "show", id)
			destroy(b, one, running)
			b.Write("go", "")
			fix := crashRunner(b, "Prepare", id+".2")
			b.Must("terminal", "abandon", "one", "--yes")
			equal(t, "the plan", b.Plan("plan", "wait", id).State, "errored")
			fix()
			obey(t, b, refusal(t, b, "checkpoint", "create", id), "plan resume")
			b.Must("checkpoint", "create", id)
		},
	})
}
