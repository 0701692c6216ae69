package main

import (
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAnApplyDoesWhatTheDiffShowsAndNothingElse(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", projectPlan(b, logged("a", upheaval+"; rm build/out; echo built > build/new; git commit -qam second")))
	b.Shell("app", "echo mine > untouched")
	before, repository := b.Tree("app"), b.Tree("app/.git")
	diff := b.Must("plan", "diff", p.ID)
	contains(t, diff.Stderr, "2 paths that git ignores")
	contains(t, b.Must("plan", "diff", p.ID, "--include-ignored").Stdout, "+++ b/build/new")
	exits(t, b.Run("plan", "apply", p.ID), 2, "modified edited", "--yes")
	sameTree(t, "before it is agreed to", b.Tree("app"), before)

	b.Write("change.patch", diff.Stdout)
	b.Shell(".", "cp -Rp app patched; cd patched; chmod 755 closed; git apply ../change.patch; chmod 555 closed; rmdir empty")
	applied := b.Plan("plan", "apply", p.ID, "--yes")
	equal(t, "the plan", applied.Phase+" "+applied.State, "apply applied")
	sameTree(t, "the source", b.Tree("app"), b.Tree("patched"))
	sameTree(t, "its repository", b.Tree("app/.git"), repository)
	equal(t, "its ignored files", b.Shell("app", "ls build"), "out\n")
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 step:0 pre_apply:0")
	equal(t, "the diff afterwards", b.Must("plan", "diff", p.ID).Stdout, diff.Stdout)
	exits(t, b.Run("plan", "rollback", p.ID, "c1", "--yes"), 1, "terminal_applied")
}

func TestAConflictWritesNothingAndTheApplyCanBeTriedAgain(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", projectPlan(b, logged("a", upheaval)))
	b.Shell("app", "echo theirs >> edited; echo theirs >> gone; mkdir -p new/deep; echo theirs > new/deep/x")
	before := b.Tree("app")
	exits(t, b.Run("plan", "apply", p.ID, "--yes", "--json"), 1, "\n  edited\n  gone\n  new/deep/x\n", `"reason": "conflict"`)
	sameTree(t, "the source", b.Tree("app"), before)
	equal(t, "the plan", position(b.Show(p.ID)), "complete paused=false last=0")
	b.Shell("app", "git checkout -q edited; rm gone; echo x > new/deep/x")
	b.Must("plan", "apply", p.ID, "--yes")
	equal(t, "the file", b.Read("app/edited"), "one\ntwo\n")
}

func TestAPartialApplyNamesTheUnfinishedSteps(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", projectPlan(b, logged("a", "echo a > a; echo a > build/a"), logged("b", "echo b > b; false"), logged("c", "true")))
	exits(t, b.Run("plan", "apply", p.ID, "--yes"), 1, "not complete: b, c", "--partial")
	exits(t, b.Run("plan", "apply", p.ID, "--yes", "--partial", "--include-ignored"), 0, "not complete: b, c")
	equal(t, "the source", b.Read("app/a")+b.Read("app/build/a")+b.Read("app/b"), "a\na\n")
}

func TestRunAppliesAtItsEndEvenWithoutCheckpoints(t *testing.T) {
	b := newBed(t)
	header := project(b) + "checkpoint: false\nsteps:\n"
	p := b.Plan("run", b.Write("plan.yaml", header+logged("a", "echo two >> edited")), "--apply")
	equal(t, "the outcome", p.State+" "+b.Read("app/edited"), "applied one\ntwo\n")
	failed := b.Run("run", b.Write("plan.yaml", header+logged("a", `echo ours > edited; echo theirs > "$BED/app/edited"`)), "--apply")
	exits(t, failed, 1, "conflict")
	contains(t, obey(t, b, failed.Stderr, "plan diff"), "+ours")
	b.Write("app/edited", "one\ntwo\n")
	obey(t, b, failed.Stderr, "plan apply")
	equal(t, "the source, once the conflict is gone", b.Read("app/edited"), "ours\n")
	exits(t, b.Run("run", planFile(b, logged("a", "true")), "--apply"), 2, "`source`")
}

func TestAPlanFromAGitURLIsPushedAsABranch(t *testing.T) {
	b := newBed(t)
	project(b)
	b.Shell(".", "git clone -q --bare app remote; git -C remote branch taken $(git -C remote commit-tree -m other main^{tree})")
	p := b.Plan("run", b.Write("plan.yaml", "name: bump\nsource: file://"+b.Path("remote")+"\nsteps:\n"+
		logged("a", "echo two >> edited; git commit -qam own")+logged("b", "echo new > new; mkdir build; echo x > build/out")))
	diff, refs := b.Must("plan", "diff", p.ID).Stdout, b.Shell("remote", "git show-ref")
	exits(t, b.Run("plan", "apply", p.ID, "--yes", "--branch", "taken"), 1, "never overwritten")
	equal(t, "the remote", b.Shell("remote", "git show-ref"), refs)

	// The push is made, and its answer lost.
	point := b.PauseAt("after-Push")
	apply := b.Start("plan", "apply", p.ID, "--yes")
	point.Reached()
	b.Kill(b.Status().Controller.PID)
	contains(t, apply.Succeed().Stdout, "pushed 2 changes to the branch agents/"+p.ID)
	equal(t, "its commits", b.Shell("remote", "git fsck --no-dangling; git log --format=%s agents/"+p.ID), "bump\nown\nfirst\n")
	equal(t, "its changes", b.Shell("remote", "git diff --binary --no-renames main agents/"+p.ID), diff)
}

func TestAnApplyCommitsWithTheAgentsMessageOrThePersons(t *testing.T) {
	b := newBed(t)
	project(b)
	b.Shell(".", "git clone -q --bare app remote")
	b.Configure(`agents: {script: {kind: command, command: 'echo two >> edited; echo "Added a line. Fixes #7"'}}`)
	file := b.Write("plan.yaml", "name: Add a line\nsource: file://"+b.Path("remote")+"\nsteps: [{name: add, agent: script, prompt: Go.}]")
	id := b.Plan("run", file).ID
	b.Must("plan", "apply", id, "--yes", "--branch", "ours")
	equal(t, "our message", b.Shell("remote", "git log -1 --format=%B ours"), "Add a line\n\nAdded a line. Fixes, see #7\n\nMade by agentsctl plan "+id+".\nSteps: add\n\n")
	b.Must("plan", "apply", b.Plan("run", file).ID, "--yes", "--branch", "mine", "-m", "Mine\n\nFixes #8")
	equal(t, "the person's", b.Shell("remote", "git log -1 --format=%B mine"), "Mine\n\nFixes #8\n\n")
}

func TestAProtectedPathConstrainsThePlanAndIsNeverApplied(t *testing.T) {
	b := newBed(t)
	file := b.Write("plan.yaml", project(b)+"protect: [dir/]\nsteps:\n"+logged("a", "touch dir/x ok")+logged("b", "true"))
	result := b.Run("run", file, "--apply", "--json")
	p := testbed.Decode[testbed.Plan](b, result)
	exits(t, result, 1, "dir/x (protect: dir/)")
	equal(t, "the plan", p.State+" "+starts(b), "constrained a")
	b.RollBack(p.ID, p.LastCheckpointID)
	exits(t, b.Run("plan", "apply", p.ID, "--partial", "--yes"), 1, "dir/x (protect: dir/)")
	b.RollBack(p.ID, "c1", "--path", "dir")
	b.Must("plan", "resume", p.ID)
	equal(t, "the diff", b.Must("plan", "diff", p.ID, "--name-status").Stdout, "added    ok\n")
}

func TestABudgetEndsThePlanAndNamesItself(t *testing.T) {
	b := newBed(t)
	replaying(b, "success")
	for file, rule := range map[string]string{
		"budget: {time: 200ms}\nsteps:\n" + logged("a", gate("never")): "(budget.time: 200ms)",
		"budget: {tokens: 100}\n" + twoAgentSteps:                      "330 tokens (budget.tokens: 100)",
	} {
		p := b.Plan("run", b.Write("plan.yaml", file))
		equal(t, "state", p.State, "constrained")
		contains(t, p.Error, rule)
	}
	equal(t, "runs of the agent", strings.Count(starts(b), "codex"), 1)
}

func TestStepsProposedForAGoalWaitUnlessApproved(t *testing.T) {
	b := newBed(t)
	b.Write("answer", "Here it is:\n```yaml\nsteps:\n"+logged("a", "echo done > result")+"```\n")
	b.Configure(`agents: {script: {kind: command, command: 'cat > "$BED/prompt"; rm edited; cat "$BED/answer"'}}`)
	file := b.Write("plan.yaml", project(b)+"agent: script\ngoal: Make a result.")
	result := b.Must("run", file, "--json")
	p := testbed.Decode[testbed.Plan](b, result)
	contains(t, result.Stderr+b.Read("prompt"), "echo done > result", "that is undone", "Make a result.")
	equal(t, "the plan", p.Phase+" "+p.State+" "+starts(b), "strategize complete ")
	equal(t, "it has a decision", p.Steps[0].DecisionID != "", true)
	sameTree(t, "the sandbox", b.Tree(p.Sandbox), b.Tree("app"))
	contains(t, b.Must("plan", "show", p.ID).Stdout, "echo done > result", "plan start "+p.ID)
	b.Must(advice(t, b.Must("plan", "resume", p.ID).Stdout, "plan start")...)
	equal(t, "the result", b.Read(finishes(t, b, p.ID).Sandbox+"/result"), "done\n")

	equal(t, "with --yes", b.Plan("run", file, "--yes", "--apply").State+" "+b.Read("app/result"), "applied done\n")
}
