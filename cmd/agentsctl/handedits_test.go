package main

import (
	"fmt"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAFailedStepDoesNotUndoWhatAPersonDidBeforeIt(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", "echo > made"), logged("b", "echo > half; false")))
	equal(t, "state", p.State, "errored")
	b.Write(p.Sandbox+"/mine", "by hand")

	for range 2 {
		equal(t, "state after a resume", b.Plan("plan", "resume", p.ID).State, "errored")
		equal(t, "the person's file", b.Read(p.Sandbox+"/mine"), "by hand")
		equal(t, "the step's file exists", b.Exists(p.Sandbox+"/half"), false)
	}
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 step:0 failure:1 manual:0 failure:1 failure:1")
}

func TestGoingBackToBeforeAStepKeepsWhatAPersonDidBeforeIt(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", "true"), logged("b", "test -e mine; echo > made")))
	b.Write(p.Sandbox+"/mine", "by hand")
	contains(t, b.Must("plan", "resume", p.ID).Stdout, "the sandbox has changed")

	b.Must("plan", "rollback", p.ID, "--before", "b", "--yes")
	equal(t, "the person's file", b.Read(p.Sandbox+"/mine"), "by hand")
	equal(t, "the step's file exists", b.Exists(p.Sandbox+"/made"), false)
	contains(t, b.Must("plan", "rollback", p.ID, "c3", "--yes").Stdout, "a resume undoes")
}

func TestAnEditIsKeptIfTheNextStepWasAlreadyQueued(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", "true"), logged("b", "false")))
	b.Must("terminal", "drain", "local")
	b.Must("plan", "resume", p.ID, "--detach")
	untilWaiting(b, p.ID, "drain")
	b.Must("server", "stop")
	b.Write(p.Sandbox+"/mine", "by hand")
	b.Must("terminal", "undrain", "local")
	equal(t, "state", b.Plan("plan", "resume", p.ID).State, "errored")
	equal(t, "the person's file", b.Read(p.Sandbox+"/mine"), "by hand")
}

func TestAnEditIsKeptIfItWasMadeBeforeAProposalWasApproved(t *testing.T) {
	b := newBed(t)
	b.Configure(`agents: {planner: {kind: command, command: "cat >/dev/null; echo 'steps: [{run: exit 1}]'"}}`)
	p := b.Plan("run", b.Write("plan.yaml", "{goal: paint the shed, agent: planner}"))
	b.Write(p.Sandbox+"/mine", "by hand")
	b.Must("plan", "start", p.ID)
	equal(t, "state", b.Plan("plan", "wait", p.ID).State, "errored")
	equal(t, "the person's file", b.Read(p.Sandbox+"/mine"), "by hand")
}

func TestAnEditBetweenStepsKeepsTheSandboxWhateverItsName(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; echo node_modules/ > .gitignore; git add -A; "+commits("file"))
	p := b.Plan("run", b.Write("plan.yaml", `{source: app, steps: [{run: "mkdir -p node_modules/x; echo > node_modules/x/a"}, {run: "test -e $BED/go"}]}`))
	b.Write(p.Sandbox+"/node_modules/x/a", "by hand")
	b.Write("go", "")
	b.Must("plan", "resume", p.ID)
	b.Must("checkpoint", "delete", p.ID, "c4", "--yes") // It has the edit.
	b.Configure("tick: 50ms\nretention: 100ms\n")
	b.Server()
	b.Until("it is removed or kept", func() bool { return !b.Exists(p.Sandbox) || len(kept(b)) == 1 })
	equal(t, "the sandbox exists", b.Exists(p.Sandbox), true)
}

func TestLookingAtASandboxIsNoEditButACommitIs(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; "+commits("file"))
	p := b.Plan("run", b.Write("plan.yaml", `{source: app, steps: [{run: "false"}]}`))
	b.Shell(p.Sandbox, "touch -d 2001-01-01 file; git status --short")
	b.Run("plan", "resume", p.ID)
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 failure:0 failure:0")

	head := b.Shell(p.Sandbox, "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m mine; git rev-parse HEAD")
	b.Run("plan", "resume", p.ID)
	equal(t, "the person's commit", b.Shell(p.Sandbox, "git rev-parse HEAD"), head)
}

func TestABranchNamedIndexIsAnEdit(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; git config core.logAllRefUpdates false; "+commits("file"))
	p := b.Plan("run", b.Write("plan.yaml", `{source: app, steps: [{run: "false"}]}`))
	b.Shell(p.Sandbox, "git branch index")
	b.Run("plan", "resume", p.ID)
	equal(t, "the person's branch", b.Shell(p.Sandbox, "git branch --list index"), "  index\n")
}

func TestDeletingTheCheckpointOfAnEditFreesItsSpace(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", b.Write("plan.yaml", `{steps: [{run: "rm big"}]}`))
	b.Shell(p.Sandbox, "head -c 3000000 /dev/urandom > big")
	b.Must("plan", "resume", p.ID)
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 failure:0 manual:-1 step:0")
	b.Must("checkpoint", "delete", p.ID, "c3", "--yes")
	equal(t, "large packs", b.Shell(b.Home, "find local/checkpoints/packs -type f -size +1000k"), "")
}

// onOneThread has each replay begin with the first one's line, which names its thread.
func onOneThread(b *testbed.Bed) {
	b.Shell(".", `for reply in reply-*; do { head -1 reply-1; tail -n +2 $reply; } > same; mv same $reply; done`)
}

func TestAnEditOnTopOfACutOffStepOutlastsItsUndo(t *testing.T) {
	const plan = "{source: app, steps: [{agent: codex, prompt: Write it., verify: 'false', on_failure: undo}]}"
	for name, resume := range map[string][]string{"it fails": nil, "it is replaced": {"--file", "fixed.yaml"}} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			replaying(b, "auth-401", "success")
			onOneThread(b)
			b.Shell("app", "git init -q; mkdir dir; echo old | tee dir/changed dir/removed dir/same; git add -A; "+commits("file"))
			b.Write("fixed.yaml", "{source: app, steps: [{run: 'false'}]}")
			p := b.Plan("run", b.Write("plan.yaml", plan))
			equal(t, "the step's work", b.Read(p.Sandbox+"/work"), "1\n")
			b.Shell(p.Sandbox, "echo mine | tee dir/changed added; rm dir/removed; git status --short")

			equal(t, "state", b.Plan(append([]string{"plan", "resume", p.ID}, resume...)...).State, "errored")
			equal(t, "what is left", b.Shell(p.Sandbox, "git status --short"), " M dir/changed\n D dir/removed\n?? added\n")
			equal(t, "the person's file", b.Read(p.Sandbox+"/dir/changed"), "mine\n")
		})
	}
}

func TestACutOffStepGoesOnWithItsWorkAndAPersonsEdit(t *testing.T) {
	b := newBed(t)
	replaying(b, "auth-401", "auth-401", "success")
	onOneThread(b)
	p := b.Plan("run", b.Write("plan.yaml", "steps: [{agent: codex, prompt: Write it.}]"))
	b.Run("plan", "resume", p.ID)
	b.Write(p.Sandbox+"/mine", "by hand")
	b.Must("plan", "resume", p.ID)
	equal(t, "the step's work", b.Read(p.Sandbox+"/work"), "1\n2\n3\n")
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 manual:-1 step:0")
	b.RollBack(p.ID, "--before", "1")
	equal(t, "the files from before the step", b.Shell(p.Sandbox, "ls"), "mine\n")
}

func TestAnEditOfAFailedStepsWorkOutlastsTheResume(t *testing.T) {
	for name, c := range map[string]struct{ edit, left string }{
		"a file":   {"echo > mine", "file\nmine\n"},
		"a commit": {"git add -A; git -c user.name=a -c user.email=a@example.com commit -qm mine", "file\nhalf\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Shell("app", "git init -q; "+commits("file"))
			p := b.Plan("run", b.Write("plan.yaml", `{source: app, steps: [{run: "echo > half; false"}]}`))
			b.RollBack(p.ID, "c2")
			head := b.Shell(p.Sandbox, c.edit+"; git rev-parse HEAD")
			b.Run("plan", "resume", p.ID)
			equal(t, "what is left", b.Shell(p.Sandbox, "ls; git rev-parse HEAD"), c.left+head)
		})
	}
}

func TestAnEditInADirectoryThatAFailedStepRemovedRemovesNothing(t *testing.T) {
	for name, step := range map[string]string{"removed": "rm -r doc", "replaced by a file": "rm -r doc; echo > doc"} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Shell("app", "mkdir -p doc/api; echo old | tee doc/guide doc/api/index")
			p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("{source: app, steps: [{run: %q}]}", step+"; false")))
			b.RollBack(p.ID, "c2")
			b.Shell(p.Sandbox, "rm -f doc; mkdir -p doc/api; echo mine > doc/api/notes")
			b.Run("plan", "resume", p.ID)
			equal(t, "what is left", b.Shell(p.Sandbox, "find . -type f | sort"), "./doc/api/index\n./doc/api/notes\n./doc/guide\n")
		})
	}
}
