package main

import "testing"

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
