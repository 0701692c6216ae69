package main

import (
	"slices"
	"testing"

	"agentsctl/deploy/testbed"
)

// unfinishedWork is a repository with every sort of uncommitted work, and a hook that no apply may run.
const unfinishedWork = `git init -q; seq 20 | tee shared edited gone > staged; echo '*.log' > .gitignore; git add -A; git commit -qm first
	echo mine >> staged; git add staged; git show HEAD:staged > staged; perl -pi -e 's/^2$/mine/' shared edited; rm gone
	echo my draft > draft; echo KEY=1 > .env; echo > old.log; git init -q nested; (cd nested; git commit -q --allow-empty -m inner)
	mkdir -p .git/hooks; printf '#!/bin/sh\n[ "${PWD##*/}" != app ] || touch ../hooked\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/*`

// checkoutOf describes all of the checkout in app that a new branch must leave alone.
func checkoutOf(b *testbed.Bed) string {
	return b.Shell("app", "cat .git/HEAD; git rev-parse HEAD; cksum .git/index; find . -name .git -prune -o -type f -exec cksum {} + | sort")
}

func TestAnApplyMakesABranchOfOnlyThePlansWork(t *testing.T) { makesABranch(t, newBed(t), "") }

// makesABranch tests a plan that has the settings in header.
func makesABranch(t *testing.T, b *testbed.Bed, header string) {
	b.Shell("app", unfinishedWork)
	const commit = "git -c user.name=Agent -c user.email=agent@example.com commit -q"
	id := b.Plan("run", b.Write("plan.yaml", header+"name: Leftovers\nsource: app\nsteps:\n"+
		logged("a", "echo one > one; git add one; "+commit+"m 'Add one'; git add -A 2>&1; "+commit+"m 'Save what was there'")+
		logged("b", `perl -pi -e 's/^17$/plan/' shared; `+commit+"am 'Change 17'; echo two > two; echo KEY=2 > new.env; echo > new.log"))).ID
	apply := func(more ...string) testbed.Result {
		return b.Run(slices.Concat([]string{"plan", "apply", id}, more)...)
	}
	b.Shell("app", "git -c core.hooksPath=/dev/null branch taken")
	checkout, refs := checkoutOf(b), b.Shell("app", "git show-ref")
	for _, name := range []string{"main", "taken"} {
		exits(t, apply("--branch", name, "--yes"), 1, "already has a branch "+name)
	}
	exits(t, apply("--branch", "work"), 2, "commits 3 changes to a new branch work", "uncommitted in the source")
	equal(t, "the refs before it is agreed to", b.Shell("app", "git show-ref"), refs)

	exits(t, apply("--branch", "work", "--yes"), 0, "committed 3 changes to the new branch work in "+b.Path("app"), "left out 1 path that git ignores",
		"held back:\n  new.env\n", "began, in:\n  .env\n  draft\n  edited\n  gone\n  nested\n  shared\n  staged")
	equal(t, "the checkout", checkoutOf(b), checkout)
	equal(t, "a hook was run", b.Exists("hooked"), false)
	equal(t, "the commits", b.Shell("app", "git fsck --no-dangling; git log --format=%s --name-only main..work"), "Leftovers\n\ntwo\nChange 17\n\nshared\nAdd one\n\none\n")
	equal(t, "an author", b.Shell("app", "git log -1 --format=%an work~"), "Agent\n")
	equal(t, "the file that both changed", b.Shell("app", "git show work:shared"), b.Shell(".", "seq 20 | sed s/17/plan/"))
	equal(t, "the diff afterwards", b.Must("plan", "diff", id).Stdout, b.Shell("app", "git diff --binary main work"))
	shown := testbed.Decode[struct {
		Applied struct{ Branch, Commit string }
	}](b, b.Must("plan", "show", id, "--json")).Applied
	equal(t, "the plan's JSON", shown.Branch+" "+shown.Commit+"\n", "work "+b.Shell("app", "git rev-parse work"))
}

func TestAnApplyMakesNoBranchThatItCannotVouchFor(t *testing.T) {
	b := newBed(t)
	b.Shell("app", `git init -q; seq 20 > shared; echo > was-a-file; git add -A; git commit -qm first
		echo mine >> shared; echo my draft > draft; rm was-a-file; mkdir was-a-file cache; echo mine | tee cache/x > was-a-file/x`)
	for _, c := range []struct{ script, settings, says string }{
		{script: "echo plan >> shared; echo plan >> draft; echo plan > was-a-file/y", says: "cannot be separated from it:\n  draft\n  shared\n  was-a-file/y\n"},
		{script: "mv draft final", says: "cannot be separated from it:\n  final\n"},
		{script: "mv draft tidy; git add tidy; git commit -qm tidy; git rm -q tidy; git commit -qm back", says: "cannot be separated from it:\n  tidy\n"},
		{script: "git checkout shared; rm draft", says: "none that a branch can show, as when they undo uncommitted work:\n  draft\n  shared\n"},
		{script: "git add cache; git commit -qm all", settings: "checkpoint: {exclude: [cache/]}\n", says: "as the plan found them"},
		{script: "echo KEY=1 > .env; git add .env; git commit -qm key", says: "look like credentials, so nothing was pushed:\n  .env\n"},
	} {
		id := b.Plan("run", b.Write("plan.yaml", c.settings+"source: app\nsteps:\n"+logged("a", c.script))).ID
		exits(t, b.Run("plan", "apply", id, "--branch", "work", "--yes"), 1, c.says)
		equal(t, "the plan", b.Show(id).State, "complete")
	}
	b.Shell("app", "git rev-parse HEAD > .git/MERGE_HEAD")
	merging := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n"+logged("a", "echo > new"))).ID
	exits(t, b.Run("plan", "apply", merging, "--branch", "work", "--yes"), 1, "in the middle of a merge")
	equal(t, "the branches", b.Shell("app", "git branch"), "* main\n")
	id := b.Plan("run", b.Write("plan.yaml", "source: app/cache\nsteps:\n"+logged("a", "echo > new"))).ID
	exits(t, b.Run("plan", "apply", id, "--branch", "work", "--yes"), 2, "the top of a repository")
}

func TestABranchIsWhatItIsSaidToBe(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; seq 20 > n; git add n; git commit -qm zero; "+commits("first")+
		"git update-ref refs/remotes/origin/main HEAD; echo mine > draft; echo mine >> n; git add n; git show HEAD:n > n")
	after := func(script string) func(...string) testbed.Result {
		id := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n"+logged("a", script))).ID
		return func(flags ...string) testbed.Result {
			return b.Run(append([]string{"plan", "apply", id, "--yes"}, flags...)...)
		}
	}
	onStaged := after(`git commit -qm staged; git reset -q --hard; perl -pi -e 's/^2$/plan/' n; git commit -qam plan`)
	exits(t, onStaged("--branch", "work"), 1, "cannot be separated from it:\n  n\n")

	amended := after("git reset -q; rm draft; echo > new; git add new; git commit -q --amend -m amended")
	for _, name := range []string{"origin/main", "refs/heads/main"} {
		exits(t, amended("--branch", name), 2, "would confuse")
	}
	exits(t, amended("--branch", "work"), 0, "cannot show what the plan did to these files, such as undoing uncommitted work:\n  draft\n", "a step amended")
	exits(t, amended("--branch", "work"), 0)
	exits(t, amended("--branch", "other"), 1, "was applied as the branch work")
	exits(t, amended(), 1, "was applied as the branch work")
}

func TestAnApplyThatIsCutShortKeepsTheBranchThatItMade(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; "+commits("first"))
	file := b.Write("plan.yaml", "source: app\ncheckpoint: false\nsteps:\n"+logged("a", commits("own")+"echo more >> first"))
	p := b.Plan("run", file)
	point := b.PauseAt("after-Push")
	apply := b.Start("plan", "apply", p.ID, "--yes", "--branch", "one", "-m", "Mine")
	point.Reached()
	b.Kill(b.Status().Controller.PID)
	contains(t, apply.Succeed().Stdout, "committed 2 changes to the new branch one")
	equal(t, "its commits", b.Shell("app", "git log --format=%s one"), "Mine\nown\nfirst\n")
	equal(t, "the step's own commit", b.Shell("app", "git rev-parse one~"), b.Shell(p.Sandbox, "git rev-parse HEAD"))

	b.Shell(".", "git clone -q --single-branch app second")
	command := []string{"plan", "apply", b.Plan("run", file).ID, "--yes", "--branch", "two", "--to", b.Path("second")}
	point = b.PauseAt("after-branch")
	apply = b.Start(command...)
	point.Reached()
	apply.Kill()
	apply.Wait()
	tip := b.Shell("second", "git rev-parse two")
	contains(t, b.Must(command...).Stdout, "to the new branch two in "+b.Path("second")+", at "+tip[:12])
	equal(t, "the branch", b.Shell("second", "git rev-parse two"), tip)
}
