package main

import (
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// eachAdvice runs each case in a bed of its own.
func eachAdvice(t *testing.T, cases map[string]func(*testing.T, *testbed.Bed)) {
	t.Helper()
	t.Parallel()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) { test(t, newBed(t)) })
	}
}

// onApp writes a plan whose source is the directory app.
func onApp(b *testbed.Bed, header string, steps ...string) string {
	b.Write("app/file", "old\n")
	return b.Write("plan.yaml", "source: app\n"+header+"steps:\n"+strings.Join(steps, ""))
}

// crashRunner has the runner panic at each such operation on a workspace, until fix is called.
func crashRunner(b *testbed.Bed, operation, workspace string) (fix func()) {
	file := b.Write("failpoints/runner-"+operation+"-"+workspace+".panic", "")
	return func() { b.Shell(".", "rm "+file) }
}

func TestAdviceTakesAPlanFromItsCreationToItsSource(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	file := onApp(b, "", logged("a", `test -e "$BED/fixed"; echo new > file`))
	b.Write("fixed", "")
	created := b.Must("plan", "create", file).Stdout
	id := advice(t, created, "plan start")[2]
	for _, early := range [][]string{{"plan", "resume", id}, {"plan", "pause", id}, {"plan", "apply", id}, {"plan", "rollback", id, "c1"}, {"checkpoint", "create", id}} {
		equal(t, "the advice", strings.Join(advice(t, refusal(t, b, early...), "plan"), " "), "plan start "+id)
	}
	obey(t, b, obey(t, b, created, "plan start"), "logs -f")
	finishes(t, b, id)

	back := b.Must("plan", "rollback", id, "c1", "--yes").Stdout
	sandbox := b.Show(id).Sandbox
	obey(t, b, back, "plan rollback")
	equal(t, "after the undo", b.Read(sandbox+"/file"), "new\n")
	b.RollBack(id, "c1")
	events := b.Events(id)
	obey(t, b, events[len(events)-1].Message, "plan rollback")
	equal(t, "after the undo that the event advises", b.Read(sandbox+"/file"), "new\n")

	obey(t, b, b.Must("plan", "rollback", id, "c1", "--yes").Stdout, "plan resume")
	b.RollBack(id, "c1")
	done := obey(t, b, refusal(t, b, "plan", "start", id), "plan resume")
	contains(t, obey(t, b, done, "plan diff"), "+new")
	obey(t, b, done, "plan apply")
	equal(t, "the source", b.Read("app/file"), "new\n")

	checkpoints := b.Checkpoints(id)
	b.Must("checkpoint", "delete", id, checkpoints[len(checkpoints)-1].ID, "--yes")
	contains(t, obey(t, b, refusal(t, b, "plan", "diff", id), "checkpoint diff"), "+new")
}

func TestAdviceAboutARunningPlanWorks(t *testing.T) {
	start := func(b *testbed.Bed) string {
		b.Configure(quick)
		id := b.Plan("run", onApp(b, "", logged("a", "echo new > file; "+gate("go")), logged("b", "true")), "--detach").ID
		b.PID("go.pid")
		return id
	}
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"to apply it, pause and wait": func(t *testing.T, b *testbed.Bed) {
			apply := []string{"plan", "apply", start(b), "--partial", "--yes"}
			obey(t, b, refusal(t, b, apply...), "plan pause")
			waiting := b.Start(advice(t, refusal(t, b, apply...), "plan wait")...)
			b.Write("go", "")
			contains(t, waiting.Wait().Output(), "paused")
			b.Must(apply...)
			equal(t, "the source, and starts", b.Read("app/file")+starts(b), "new\na")
		},
		"to delete it, cancel": func(t *testing.T, b *testbed.Bed) {
			id := start(b)
			obey(t, b, refusal(t, b, "plan", "delete", id, "--yes"), "plan cancel")
			b.Must("plan", "delete", id, "--yes")
		},
		"to delete it when its run cannot be stopped, abandon": func(t *testing.T, b *testbed.Bed) {
			id := start(b)
			b.Configure(quick + "terminals: {local: {root: elsewhere}}")
			untilWaiting(b, id, "not the root")
			obey(t, b, refusal(t, b, "plan", "delete", id, "--yes"), "plan cancel")
			obey(t, b, refusal(t, b, "plan", "delete", id, "--yes"), "terminal abandon")
			b.Must("plan", "delete", id, "--yes")
		},
		"when it is occupied, watch it": func(t *testing.T, b *testbed.Bed) {
			id := start(b)
			held := b.PauseAt("before-PrepareRollback")
			rollback := b.Start("plan", "rollback", id, "c1", "--yes")
			held.Reached()
			refused := refusal(t, b, "plan", "cancel", id)
			contains(t, refused, "rolling back")
			contains(t, obey(t, b, refused, "plan show"), "rolling back")
			held.Release()
			rollback.Succeed()
			equal(t, "it still says so", strings.Contains(obey(t, b, refused, "plan show"), "rolling back"), false)
			b.Must("plan", "cancel", id)
		},
		"when its terminal takes no work, let it": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick + "terminals: {local: {concurrency: 0}}")
			drained := b.Must("terminal", "drain", "local").Stdout
			id := b.Plan("run", planFile(b, logged("a", "true")), "--detach").ID
			obey(t, b, drained, "terminal undrain")
			untilWaiting(b, id, "concurrency 0")
			obey(t, b, b.Show(id).Waiting, "config apply", "FILE", b.Write("raised.yaml", quick))
			finishes(t, b, id)
		},
	})
}

func TestAdviceLeadsAPlanOutOfAConstraint(t *testing.T) {
	const protect = "protect: [file]\n"
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"a protected path is put back": func(t *testing.T, b *testbed.Bed) {
			p := b.Plan("run", onApp(b, protect, logged("a", "echo new | tee file ok")))
			shown := obey(t, b, refusal(t, b, "plan", "resume", p.ID), "plan show")
			contains(t, obey(t, b, shown, "plan diff"), "+++ b/file")
			obey(t, b, shown, "--path", "PATH", "file")
			obey(t, b, b.Must("plan", "show", p.ID).Stdout, "plan apply")
			equal(t, "the source", b.Read("app/file")+b.Read("app/ok"), "old\nnew\n")
		},
		"a path that was changed by hand is put back, with no source": func(t *testing.T, b *testbed.Bed) {
			p := b.Plan("run", b.Write("plan.yaml", protect+"steps:\n"+logged("a", "true")+logged("b", "true")))
			b.RollBack(p.ID, "--before", "b")
			b.Write(p.Sandbox+"/file", "by hand\n")
			said := refusal(t, b, "plan", "resume", p.ID)
			contains(t, obey(t, b, said, "plan diff"), "+by hand")
			obey(t, b, said, "--path", "PATH", "file")
			obey(t, b, b.Must("plan", "show", p.ID).Stdout, "plan resume")
			equal(t, "the plan", b.Show(p.ID).State, "complete")
		},
		"the step is taken back": func(t *testing.T, b *testbed.Bed) {
			takesBackTheSecondStep(t, b, "a", "b")
		},
		"the step is taken back, though another is named by its number": func(t *testing.T, b *testbed.Bed) {
			takesBackTheSecondStep(t, b, "2", "3")
		},
		"a budget is raised": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick)
			step := logged("a", gate("go"))
			p := b.Plan("run", b.Write("plan.yaml", "budget: {time: 100ms}\nsteps:\n"+step))
			back := obey(t, b, p.Error, "plan rollback")
			spent := refusal(t, b, advice(t, back, "plan resume")...)
			equal(t, "the two messages' advice", strings.Join(advice(t, spent, "--file"), " "), strings.Join(advice(t, p.Error, "--file"), " "))
			b.Write("go", "")
			obey(t, b, spent, "--file", "FILE", b.Write("raised.yaml", "budget: {time: 1h}\nsteps:\n"+step))
			equal(t, "the plan", b.Show(p.ID).State, "complete")
		},
	})
}

func takesBackTheSecondStep(t *testing.T, b *testbed.Bed, first, second string) {
	t.Helper()
	p := b.Plan("run", onApp(b, "protect: [file]\n", logged(first, "echo kept > ok"), logged(second, "echo new > file")))
	_, wayOut, _ := strings.Cut(p.Error, "To take the step back")
	obey(t, b, wayOut, "plan rollback")
	equal(t, "the sandbox", b.Read(p.Sandbox+"/file")+b.Read(p.Sandbox+"/ok"), "old\nkept\n")
}

func TestAdviceFinishesARequestThatWasCutShort(t *testing.T) {
	// cutShort returns a complete plan, and the message of a command on it during which the runner kept crashing.
	cutShort := func(t *testing.T, b *testbed.Bed, operation string, command ...string) (p testbed.Plan, said string) {
		b.Configure(quick + "terminals: {box: {ssh: 'nobody@127.0.0.1:1', concurrency: 0}}")
		p = b.Plan("run", onApp(b, "", logged("a", "echo new > file")))
		fix := crashRunner(b, operation, p.ID)
		defer fix()
		return p, refusal(t, b, append([]string{"plan", command[0], p.ID, "--yes"}, command[1:]...)...)
	}
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"an apply is resumed": func(t *testing.T, b *testbed.Bed) {
			_, said := cutShort(t, b, "Apply", "apply")
			obey(t, b, said, "plan resume")
			equal(t, "the source", b.Read("app/file"), "new\n")
		},
		"an apply is finished before a deletion": func(t *testing.T, b *testbed.Bed) {
			p, _ := cutShort(t, b, "Apply", "apply")
			obey(t, b, refusal(t, b, "plan", "delete", p.ID, "--yes"), "plan apply")
			equal(t, "the source", b.Read("app/file"), "new\n")
			b.Must("plan", "delete", p.ID, "--yes")
		},
		"a cancelled apply shows what it may have written": func(t *testing.T, b *testbed.Bed) {
			p, _ := cutShort(t, b, "Apply", "apply")
			contains(t, obey(t, b, b.Must("plan", "cancel", p.ID).Output(), "checkpoint diff"), "-old", "+new")
		},
		"a rollback is finished before a move": func(t *testing.T, b *testbed.Bed) {
			p, said := cutShort(t, b, "Restore", "rollback", "c1")
			refused := refusal(t, b, "plan", "move", p.ID, "--to", "box", "--yes", "--detach")
			equal(t, "the two messages' advice", strings.Join(advice(t, refused, "plan"), " "), strings.Join(advice(t, said, "plan"), " "))
			obey(t, b, refused, "plan resume")
			equal(t, "the plan, and starts", b.Show(p.ID).State+" "+starts(b), "complete a a")
		},
	})
}
