package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestNoLinkLeadsFromTheSandboxToTheSourceOrBack(t *testing.T) {
	b := newBed(t)
	b.Shell("app", `git init -q; mkdir lib closed; echo old > lib/a; echo outside > ../outside; ln -s app ../alias
		ln -s "$PWD/lib" absolute; ln -s "$BED/alias/lib/a" closed/aliased; ln -s ../app/lib roundabout; ln -s "$BED/outside" outside
		ln -s "$PWD/lib" changed; ln -s "$PWD/lib" removed; git add -A; git commit -qm first; chmod 555 closed`)
	before := b.Tree("app")
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n"+
		logged("clean", `test -z "$(git status --porcelain)"`)+
		logged("write", `echo 1 >> absolute/a; echo 2 >> closed/aliased; echo 3 >> roundabout/a`)+
		logged("link", `rm removed changed; ln -s closed changed; ln -s "$PWD/lib/a" made`)))
	equal(t, "the plan", p.State+" "+b.Read(p.Sandbox+"/lib/a")+b.Read(p.Sandbox+"/outside"), "complete old\n1\n2\n3\noutside\n")
	sameTree(t, "the source", b.Tree("app"), before)
	equal(t, "the diff", b.Must("plan", "diff", p.ID, "--name-status").Stdout, "modified changed\nmodified lib/a\nadded    made\nremoved  removed\n")
	b.Must("plan", "apply", p.ID, "--yes")
	equal(t, "the source's links", b.Shell("app", "readlink absolute roundabout changed made"), b.Path("app/lib")+"\n../app/lib\nclosed\nlib/a\n")
}

func TestALocalCopyHasEverythingButWhatIsExcludedOrTiedToTheSource(t *testing.T) {
	b := newBed(t)
	b.Shell("app", `git init -q; mkdir -p build docs fixture cmake .venv/bin kept; printf '.env\nbuild/\n' > .gitignore
		touch docs/a fixture/pyvenv.cfg; git add -A; git commit -qm first
		touch .env build/out cmake/CMakeCache.txt .venv/pyvenv.cfg .venv/bin/activate kept/pyvenv.cfg; ln -s .venv linked`)
	b.Env = append(b.Env, "VIRTUAL_ENV="+b.Path("app/.venv"))
	result := b.Must("run", "--json", b.Write("plan.yaml", "source: app\ncopy: {include: [kept/], exclude: [build/, docs/]}\nsteps:\n"+
		logged("look", `ls -A > "$BED/seen"; test "$VIRTUAL_ENV" = "$PWD/.venv"; git diff --exit-code`)+
		logged("work", "mkdir -p .venv/bin; echo new | tee new .venv/pyvenv.cfg .venv/bin/activate")))
	contains(t, result.Stderr, "left out .venv/, linked: ", "python3 -m venv", "left out cmake/: ", "`copy.exclude` names: build/, docs/")
	equal(t, "the sandbox", b.Shell(".", "LC_ALL=C sort seen"), ".env\n.git\n.gitignore\nfixture\nkept\n")
	p := testbed.Decode[testbed.Plan](b, result)
	exits(t, b.Run("plan", "apply", p.ID, "--yes", "--include-ignored"), 0, "applied 1 change")
	equal(t, "the source", b.Shell("app", "cat new .venv/pyvenv.cfg build/out docs/a"), "new\n")
}

func TestAPlanFromAStreamHasItsSourceInTheCurrentDirectory(t *testing.T) {
	b := newBed(t)
	b.Write("app/file", "here\n")
	b.Write("elsewhere/plan.yaml", "source: .\nsteps: [{run: 'cat file >> $BED/seen'}]")
	for _, command := range []string{
		`cat "$1" | "$0" run -`, `"$0" run /dev/stdin < "$1"`, `"$0" run /dev/fd/3 3< "$1"`, `cat "$1" | "$0" run /dev/fd/3 3<&0`,
	} {
		b.Spawn("sh", "-ec", "cd app; "+command, b.Program, b.Path("elsewhere/plan.yaml")).Succeed()
	}
	equal(t, "what the steps saw", b.Read("seen"), strings.Repeat("here\n", 4))

	piped := func(plan, args string) testbed.Result {
		return b.Spawn("sh", "-ec", `cd app; echo "$1" | "$0" `+args, b.Program, plan).Wait()
	}
	exits(t, piped("stepz: []", "run -"), 2, "stdin:1")
	p := testbed.Decode[testbed.Plan](b, piped("{source: ., steps: [{run: 'false'}]}", "plan create - --json"))
	b.Must("plan", "start", p.ID)
	exits(t, b.Run("plan", "wait", p.ID), 1)
	exits(t, piped("{source: ., steps: [{run: 'test -e file'}]}", "plan resume "+p.ID+" --file -"), 0, "1 step complete")
}

// withSubmodule makes "app", whose submodule is one commit behind the repository "lib".
const withSubmodule = `git config --global protocol.file.allow always
	git init -q lib; echo one > lib/file; git -C lib add file; git -C lib commit -qm one
	git init -q app; git -C app submodule -q add "$BED/lib" sub; git -C app commit -qm first
	echo two > lib/file; git -C lib commit -qam two`

func TestAChangeToASubmoduleIsRefusedUntilTheSourceHasIt(t *testing.T) {
	const pull = "git -C sub pull -q origin main"
	for name, c := range map[string]struct{ step, named, byHand string }{
		"a bump":              {pull + "; git commit -qam bump", "sub is at ", pull},
		"a bump in the index": {`git update-index --cacheinfo 160000,$(git -C "$BED/lib" rev-parse HEAD),sub`, "sub is at ", pull},
		"a new one":           {`git submodule -q add "$BED/lib" other`, "other is at ", `git submodule -q add "$BED/lib" other`},
		"a removal":           {"git rm -q sub", "sub is removed", "git rm -q sub"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Shell(".", withSubmodule)
			p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n"+logged("a", c.step+"; echo new > new")))
			before := b.Tree("app")
			exits(t, b.Run("plan", "diff", p.ID), 0, "would now be refused", c.named)
			exits(t, b.Run("plan", "apply", p.ID, "--yes", "--json"), 1, c.named, `"reason": "submodule"`)
			exits(t, b.Run("plan", "apply", p.ID, "--yes", "--to", "app"), 1, c.named)
			sameTree(t, "the source", b.Tree("app"), before)
			b.Shell("app", c.byHand)
			exits(t, b.Run("plan", "apply", p.ID, "--yes"), 0, "applied 1 change")
		})
	}
}

func TestASubmoduleThatOnlyTheSourceHasBumpedIsNoObstacle(t *testing.T) {
	b := newBed(t)
	b.Shell(".", withSubmodule)
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n"+logged("a", "echo new > sub/new")))
	b.Shell("app", "git -C sub pull -q origin main")
	b.Must("plan", "apply", p.ID, "--yes")
	equal(t, "the submodule", b.Shell("app/sub", "cat file new"), "two\nnew\n")
}

func TestCancellingAKilledApplyLeavesTheSourceAsItWas(t *testing.T) {
	for _, when := range []string{"before its first change", "half-way", "with its journal lost"} {
		t.Run(when, func(t *testing.T) {
			b := newBed(t)
			b.Shell("app", "mkdir dir; echo old | tee a b dir/c gone")
			before := b.Tree("app")
			p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'rm gone; mkdir new; echo new | tee a b dir/c new/d'}]"))
			writing := b.PauseAt("rewriting")
			applying := b.Start("plan", "apply", p.ID, "--yes", "--to", "app")
			writing.Reached()
			applying.Kill()
			writing.Release()
			contains(t, b.Tree("app"), ".agentsctl-")
			switch when {
			case "half-way":
				b.Shell("app", "rm gone; mv .agentsctl-*-0 a")
			case "with its journal lost":
				b.Shell(b.Home, "rm -r changes")
			}
			exits(t, b.Run("plan", "cancel", p.ID), 0, "is taken back")
			sameTree(t, "the source", b.Tree("app"), before)
			shown := b.Show(p.ID)
			equal(t, "the plan", shown.State+shown.Error, "cancelled")
			equal(t, "what this machine keeps of the changes", b.Shell(b.Home, "ls changes"), "")
		})
	}
}

func TestAnApplyThatWasCancelledOutOfItsSourcesReachIsTakenBackLater(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "echo old | tee a b")
	before := b.Tree("app")
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'echo new | tee a b'}]"))
	writing := b.PauseAt("rewriting")
	applying := b.Start("plan", "apply", p.ID, "--yes", "--to", "app")
	writing.Reached()
	applying.Kill()
	b.Shell(".", "mv app unmounted")
	exits(t, b.Run("plan", "cancel", p.ID), 0, "could not be taken back")
	contains(t, b.Show(p.ID).Error, "may hold a part")
	b.Shell(".", "mv unmounted app")
	contains(t, obey(t, b, b.Show(p.ID).Error, "plan cancel"), "is taken back")
	sameTree(t, "the source", b.Tree("app"), before)
	equal(t, "the plan's error", b.Show(p.ID).Error, "")
}

func TestAStepNeverRunsOnTopOfItsOwnWorkAfterARollback(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", "echo a >> log"), logged("b", "echo b >> log; "+gate("go")+`; test -e "$BED/fixed"`)), "--detach")
	b.PID("go.pid")
	midStep := b.Checkpoint(p.ID).ID
	b.Write("go", "")
	exits(t, b.Run("plan", "wait", p.ID), 1)
	failed := b.Show(p.ID)
	b.Write("fixed", "")
	for _, id := range []string{midStep, b.Checkpoints(p.ID)[3].ID} {
		b.RollBack(p.ID, id)
		equal(t, "after the rollback to "+id, b.Read(failed.Sandbox+"/log"), "a\nb\n")
		contains(t, b.Must("events", p.ID).Stdout, fmt.Sprintf("rolled back to %s", id), "which a resume undoes")
		b.Must("plan", "resume", p.ID)
		equal(t, "after the resume from "+id, b.Read(failed.Sandbox+"/log"), "a\nb\n")
	}
}
