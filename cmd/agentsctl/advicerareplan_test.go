//go:build integration && release

package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAdviceAboutAPlanInARareStateWorks(t *testing.T) {
	eachAdvice(t, map[string]func(*testing.T, *testbed.Bed){
		"it keeps moving on under a checkpoint": func(t *testing.T, b *testbed.Bed) {
			const tries = 5
			b.Configure(quick)
			var steps []string
			for n := range tries + 2 {
				steps = append(steps, logged(fmt.Sprint("s", n), gate(fmt.Sprint("go", n))))
			}
			id := b.Plan("run", planFile(b, steps...), "--detach").ID
			b.PID("go0.pid")
			saved := b.PauseAt("after-Save")
			saving := b.Start("checkpoint", "create", id)
			for n := range tries {
				saved.Reached()
				b.Write(fmt.Sprint("go", n), "")
				b.PID(fmt.Sprint("go", n+1, ".pid"))
				if n+1 < tries {
					b.PauseAt("after-Save")
				}
				saved.Release()
			}
			obey(t, b, saving.Wait().Stderr, "plan pause")
			b.Write(fmt.Sprint("go", tries), "")
			b.Run("plan", "wait", id)
			b.Must("checkpoint", "create", id)
		},
		"it is running, and only its check is wanted": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick)
			id := b.Plan("run", planFile(b, logged("a", gate("go"))+"    verify: 'true'\n", logged("b", "true")+"    verify: 'true'\n"), "--detach").ID
			b.PID("go.pid")
			obey(t, b, refusal(t, b, "plan", "resume", id, "--verify"), "plan pause")
			b.Write("go", "")
			b.Run("plan", "wait", id)
			b.Must("plan", "resume", id, "--verify")
			equal(t, "starts", starts(b), "a")
		},
		"a step with kept work is dropped": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick + "agents: {script: {kind: command, permissions: full, command: 'echo > tried'}}")
			p := b.Plan("run", planFile(b, "  - {name: a, agent: script, prompt: Work., verify: 'false'}\n"))
			resume := []string{"plan", "resume", p.ID, "--file", planFile(b, logged("b", "test ! -e tried"))}
			obey(t, b, refusal(t, b, resume...), "plan rollback")
			b.Must(resume...)
		},
		"a protected path is changed after its last step": func(t *testing.T, b *testbed.Bed) {
			p := b.Plan("run", onApp(b, "protect: [file]\n", logged("a", "echo new > ok")))
			b.Write(p.Sandbox+"/file", "by hand\n")
			obey(t, b, refusal(t, b, "plan", "apply", p.ID, "--yes"), "plan rollback", "ID", p.ID, "PATH", "file")
			b.Must("plan", "apply", p.ID, "--yes")
			equal(t, "the source", b.Read("app/file")+b.Read("app/ok"), "old\nnew\n")
		},
		"it has more changes and output than are shown": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick)
			following := b.Start("run", onApp(b, "", logged("a", gate("go")+"; touch $(seq 10 39); seq 400000")))
			b.PID("go.pid")
			id := onlyPlan(b).ID
			following.Signal(syscall.SIGSTOP) // So it falls behind.
			b.Write("go", "")
			finishes(t, b, id)
			following.Signal(syscall.SIGCONT)
			_, passedOver, _ := strings.Cut(strings.ReplaceAll(following.Succeed().Stdout, "]\n", "\n"), "passed over")
			equal(t, "the log has what was passed over", strings.Contains(obey(t, b, passedOver, "logs"), "\n200000\n"), true)
			contains(t, obey(t, b, refusal(t, b, "plan", "apply", id), "plan diff"), "b/39")
		},
		"its rollback fails before it has begun": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick)
			id := b.Plan("run", planFile(b, logged("a", "echo a > file"), logged("b", gate("go"))), "--detach").ID
			b.PID("go.pid")
			fix := crashRunner(b, "PrepareRollback", id)
			said := refusal(t, b, "plan", "rollback", id, "c1", "--yes")
			fix()
			contains(t, said, "was stopped for it")
			b.Write("go", "")
			obey(t, b, said, "plan resume")
			equal(t, "starts", starts(b), "a b b")
		},
		"its apply on this machine loses the controller": func(t *testing.T, b *testbed.Bed) {
			p := b.Plan("run", onApp(b, "", logged("a", "echo new > file")))
			writing := b.PauseAt("rewriting")
			applying := b.Start("plan", "apply", p.ID, "--yes", "--to", "app")
			writing.Reached()
			b.Must("server", "stop")
			b.Shell(b.Home, "mv store away; touch store")
			writing.Release()
			said := applying.Wait().Stderr
			contains(t, said, "the apply was cut short")
			b.Shell(b.Home, "rm store; mv away store")
			obey(t, b, said, "plan apply")
			equal(t, "the plan and the source", b.Show(p.ID).State+" "+b.Read("app/file"), "applied new\n")
		},
		"its deletion is interrupted": func(t *testing.T, b *testbed.Bed) {
			id := b.Plan("run", planFile(b, logged("a", "true"))).ID
			held := b.PauseAt("before-Delete")
			deleting := b.Start("plan", "delete", id, "--yes")
			held.Reached()
			deleting.Signal(os.Interrupt)
			said := deleting.Wait().Stderr
			contains(t, obey(t, b, said, "plan list"), id)
			held.Release()
			b.Until("the list shows that it is gone", func() bool { return !strings.Contains(obey(t, b, said, "plan list"), id) })
		},
		"its sandbox is not in the root": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick)
			p := b.Plan("run", planFile(b, logged("a", `test -e "$BED/fixed"`)))
			b.Write("fixed", "")
			b.Configure(quick + "terminals: {local: {root: elsewhere}}")
			said := refusal(t, b, "plan", "resume", p.ID)
			obey(t, b, said, "terminal abandon", "NAME", "local")
			obey(t, b, said, "plan resume")
			contains(t, b.Show(p.ID).Sandbox, "elsewhere")
		},
		"its terminal's disk is full": func(t *testing.T, b *testbed.Bed) {
			disk := b.Disk("small", "size=64m")
			disk.Enter()
			b.Configure(quick + "terminals: {local: {min_free_disk: 1MB, root: " + disk.Dir + "/root}}")
			old := b.Plan("run", planFile(b, logged("old", "head -c 4000000 /dev/urandom > data")))
			p := b.Plan("run", planFile(b, logged("new", "head -c 2000000 /dev/urandom > data; DISK="+disk.Dir+"; "+fillers["blocks"])))
			obey(t, b, p.Error, "plan delete", "ID", old.ID)
			obey(t, b, p.Error, "plan resume")
			equal(t, "starts", starts(b), "old new")
		},
		"its terminal has too little room": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick + "retention: 100ms")
			p := b.Plan("run", onApp(b, "", logged("a", "echo new > file")))
			b.Until("it is kept", func() bool { return len(kept(b)) == 1 })
			b.Configure(quick + "retention: 100ms\nterminals:\n  local:\n    min_free_disk: 9EB\n" + noRealEngine + scriptedAgent)
			listed := obey(t, b, b.Run("terminal", "check", "local", "--agent", "script").Stdout, "terminal kept")
			contains(t, listed, p.Sandbox)
			obey(t, b, listed, "plan delete", "ID", p.ID)
			equal(t, "the sandbox exists", b.Exists(p.Sandbox), false)
		},
		"its terminal is not in the config": func(t *testing.T, b *testbed.Bed) {
			create := []string{"plan", "create", planFile(b, logged("a", "true")), "--terminal", "box"}
			obey(t, b, refusal(t, b, create...), "config apply", "FILE", b.Write("agents.yaml", someTerminal))
			b.Must(create...)
		},
		"its prompt is empty": func(t *testing.T, b *testbed.Bed) {
			b.Configure(quick + `agents: {script: {kind: command, permissions: full, command: 'cat > "$BED/prompt"'}}`)
			b.Write("app/file", "old\n")
			example := strings.Join(advice(t, do(b, " ").Stderr, "do"), " ")
			b.Shell("app", fmt.Sprintf("%q %s --agent script", b.Program, example))
			contains(t, b.Read("prompt"), "fix the flaky test")
		},
	})
}
