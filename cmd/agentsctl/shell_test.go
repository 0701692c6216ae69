package main

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// inShell runs a script of this machine's, in which `shell COMMAND` runs a command in a plan's sandbox.
func inShell(b *testbed.Bed, id, script string) string {
	return b.Shell(".", `shell() { "`+b.Program+`" plan shell `+id+` -- "$@"; }; `+script)
}

// worksOnATTY goes through a session in a plan's shell. What is awaited is never in what was typed, which the TTY echoes.
func worksOnATTY(t *testing.T, b *testbed.Bed, id string) {
	shell := b.StartOnTTY("plan", "shell", id)
	shell.Type("test -t 0 && test -t 1 && echo on-$((1+1))-tty\n")
	shell.UntilPrinted("on-2-tty")
	// Bash can undo a resize that comes as it returns to its prompt, so this one comes while a command runs.
	shell.Type(`echo waiting-$((2+3)); until [ "$(stty size)" = "31 113" ]; do sleep 0.05; done; echo resized-$((1+2))` + "\n")
	shell.UntilPrinted("waiting-5")
	shell.Resize(31, 113)
	shell.UntilPrinted("resized-3")
	shell.Type(`sh -c 'echo busy-$((2+2)); exec sleep 4321'` + "\n")
	shell.UntilPrinted("busy-4")
	shell.Type("\x03")
	b.Until("Ctrl-C has ended the command", func() bool { return len(b.Descendants("sleep 4321")) == 0 })
	shell.Type("echo by hand > note; exit 7\n")
	equal(t, "the exit code", shell.Wait().Code, 7)
	equal(t, "the note", b.Read(b.Show(id).Sandbox+"/note"), "by hand\n")
}

// worksInAPipe passes more through a command than any buffer on the way holds.
func worksInAPipe(t *testing.T, b *testbed.Bed, id string) {
	equal(t, "what came back", inShell(b, id, "seq 300000 | shell cat | cksum"), b.Shell(".", "seq 300000 | cksum"))
	result := b.Run("plan", "shell", id, "--", "sh", "-c", `echo "$1"; echo wrong >&2; exit 9`, "sh", "a $word; *")
	equal(t, "a failure", strconv.Itoa(result.Code)+" "+result.Stdout, "9 a $word; *\n")
	contains(t, result.Stderr, "wrong\n")
}

func TestAShellHasATTYAndItsEditsAreKept(t *testing.T) {
	needsProc(t)
	b := newBed(t)
	id := b.Plan("run", planFile(b, logged("a", "cat note"))).ID
	worksOnATTY(t, b, id)
	equal(t, "the step, after the edit", b.Plan("plan", "resume", id).Steps[0].Message, "by hand")
	worksInAPipe(t, b, id)

	stopped := b.StartOnTTY("plan", "shell", id, "--", "sh", "-c", `kill -TSTP $$; echo "$(stty size) goes on"`)
	exits(t, stopped.Wait(), 0, "24 80 goes on")
}

func TestAShellHasThePlansEnvironmentAndEndsWithItsClient(t *testing.T) {
	needsProc(t)
	b := newBed(t)
	b.Env = append(b.Env, "FOR_ALL=for-every-step", "FOR_ONE=for-one-step")
	server := b.Server()
	id := b.Plan("plan", "create", b.Write("plan.yaml", "env: {COLOUR: red}\nargs: {size: big}\nsecrets: [FOR_ALL]\nsteps:\n"+
		logged("a", gate("go"))+"    secrets: [FOR_ONE]\n")).ID
	exits(t, b.Run("plan", "shell", id), 1, "no sandbox yet")
	b.Must("plan", "start", id)
	b.UntilExists("go.pid")
	result := b.Must("plan", "shell", id, "--json", "--", "sh", "-c", `echo "$PWD $COLOUR $ARG_SIZE $FOR_ALL [$FOR_ONE]"`)
	equal(t, "its environment", testbed.Decode[struct{ Stdout string }](b, result).Stdout, b.Show(id).Sandbox+" red big for-every-step []\n")
	contains(t, result.Stderr, "warning: [1/1] a is running")
	exits(t, b.Run("plan", "shell", id, "--", "no-such-program"), 1, "cannot run no-such-program", "its path from the sandbox")
	b.Write("go", "")
	finishes(t, b, id)
	contains(t, b.Must("events", id).Stdout, "a shell was opened")

	client, pid := busyShell(b, id, "first")
	client.Signal(os.Interrupt)
	exits(t, client.Wait(), 130)
	equal(t, "a process is left after Ctrl-C", b.Alive(pid), false)

	client, pid = busyShell(b, id, "orphan")
	b.Shell(".", "kill -9 "+strconv.Itoa(b.PID("orphan.shim")))
	exits(t, client.Wait(), 255)
	equal(t, "a process is left after its shim was killed", b.Alive(pid), false)

	client, pid = busyShell(b, id, "second")
	server.Kill()
	exits(t, client.Wait(), 1, "the shell has ended")
	b.Until("the shell's process has ended", func() bool { return !b.Alive(pid) })
}

func TestAShellIsConfinedIfAStepIs(t *testing.T) {
	needsProc(t)
	needsConfinement(t)
	b := newBed(t)
	id := b.Plan("run", b.Write("plan.yaml", "steps: [{run: 'true', permissions: workspace}, {run: 'true'}]")).ID
	worksOnATTY(t, b, id)
	escape := []string{"--", "sh", "-c", `echo out > "$HOME/escaped"`}
	b.Run(append([]string{"plan", "shell", id}, escape...)...)
	equal(t, "it wrote outside", b.Exists("home/escaped"), false)
	b.Must(append([]string{"plan", "shell", id, "--unconfined"}, escape...)...)
	equal(t, "with --unconfined", b.Read("home/escaped"), "out\n")
}

// threadCommand returns the command that `plan show` gives for a plan's one thread.
func threadCommand(t *testing.T, b *testbed.Bed, id string) string {
	threads := testbed.Decode[struct{ Threads []struct{ Command string } }](b, b.Must("plan", "show", id, "--json")).Threads
	if len(threads) != 1 {
		t.Fatalf("threads: %+v", threads)
	}
	contains(t, b.Must("plan", "show", id).Stdout, threads[0].Command)
	return strings.TrimPrefix(threads[0].Command, "agentsctl ")
}

func TestTheCommandThatOpensAThreadFindsItAndIsConfined(t *testing.T) {
	needsConfinement(t)
	b := newBed(t)
	binary := b.Write("home/it's here/codex", `#!/bin/sh
if [ "$1" = exec ]; then
	echo remembered > "$CODEX_HOME/sessions/t-1"
	echo '{"type":"thread.started","thread_id":"t-1"}'
	echo '{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}'
	echo '{"type":"turn.completed","usage":{}}'
	exit
fi
touch "$HOME/escaped" 2>/dev/null
echo "$OWN $*"
cat "$CODEX_HOME/sessions/t-1"
`)
	b.Configure("agents: {codex: {binary: " + strconv.Quote(binary) + ", env: {OWN: its-own}}}")
	id := b.Plan("run", b.Write("plan.yaml", "steps: [{agent: codex, prompt: Work.}]")).ID
	contains(t, b.Shell(".", b.Program+" "+threadCommand(t, b, id)), "its-own ", "danger-full-access", "resume t-1", "remembered")
	equal(t, "it wrote outside", b.Exists("home/escaped"), false)
	exits(t, b.Run("plan", "shell", id, "--agent", "claude-code"), 2, "no step of plan")
}

// busyShell opens a shell that stays, and returns the id of a child of its command. The command's parent is noted in NAME.shim.
func busyShell(b *testbed.Bed, id, name string) (client *testbed.Process, child int) {
	client = b.Start("plan", "shell", id, "--", "sh", "-c", `echo $PPID > "$BED/`+name+`.shim"; sleep 4321 & echo $! > "$BED/`+name+`"; wait`)
	return client, b.PID(name)
}

func TestAShellHoldsItsSandboxUntilAPersonDeletesIt(t *testing.T) {
	needsProc(t)
	b := newBed(t)
	b.Server()
	file := planFile(b, logged("a", "true"))
	held := b.Plan("run", file)
	client, child := busyShell(b, held.ID, "child")
	b.Configure("retention: 100ms\n" + quick)
	for range 2 { // The second plan goes in a later pass, so a whole one has seen the held plan.
		other := b.Plan("plan", "create", file).ID
		b.Must("plan", "cancel", other, "--yes")
		b.Until("another plan has expired", func() bool { return !strings.Contains(b.Must("plan", "list", "--json").Stdout, other) })
	}
	equal(t, "the sandbox exists", b.Exists(held.Sandbox), true)
	equal(t, "plans that are kept for good", len(kept(b)), 0)

	b.Must("plan", "delete", held.ID, "--yes")
	equal(t, "a process is left", b.Alive(child), false)
	client.Wait()
}
