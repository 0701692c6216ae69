//go:build integration

package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// withIgnored has a secret in each place that git takes rules from, and a tracked file that a rule matches.
const withIgnored = `git init -q; mkdir -p build src "$HOME/.config/git"; printf '.env*\nbuild/\ndist/\n*.log\n' > .gitignore; echo /local > src/.gitignore
	echo private >> .git/info/exclude; echo '*.swp' > "$HOME/.config/git/ignore"; echo one > src/a; echo tracked > build/tracked
	git add -A; git add -f build/tracked; git commit -qm first
	for name in .env build/out src/local private src/a.swp; do echo secret > $name; done; echo test > .env.test; echo draft > draft`

const whatTravels = "./.env.test ./.gitignore ./build/tracked ./draft ./src/.gitignore ./src/a"

func filesOf(b *testbed.Bed, dir string) string {
	return strings.Join(strings.Fields(b.Shell(dir, "find . -name .git -prune -o ! -type d -print | LC_ALL=C sort")), " ")
}

// hasSecret relies on a short file being stored as it is.
func hasSecret(b *testbed.Bed, sshd *testbed.SSHD) bool {
	return b.Shell(sshd.Root(), "grep -rl secret checkpoints workspaces || :") != ""
}

func TestAnUploadLeavesOutWhatGitIgnores(t *testing.T) {
	b := newBed(t)
	one, _ := twoTerminals(b, "")
	b.Shell("app", withIgnored+`; echo secret > notes; ln -s "$PWD/src" link`)
	result := b.Must("run", "--json", b.Write("plan.yaml", "source: app\nterminal: one\ncopy: {include: [.env.test], exclude: [notes]}\n"+
		"steps: [{run: 'echo two >> link/a; rm -r build; echo theirs > src/a.swp'}]"))
	contains(t, result.Stderr, "left out what git ignores: .env, build/out, private, src/a.swp, src/local; `copy.include`")
	p := testbed.Decode[testbed.Plan](b, result)
	equal(t, "the source before the apply", b.Read("app/src/a"), "one\n")
	equal(t, "the terminal has a secret", hasSecret(b, one), false)
	exits(t, b.Run("plan", "apply", p.ID, "--yes", "--include-ignored"), 1, "conflict", "src/a.swp")
	equal(t, "the diff", b.Must("plan", "diff", p.ID, "--name-status").Stdout, "removed  build/tracked\nmodified src/a\n")
	b.Shell(p.Sandbox, "rm src/a.swp")
	exits(t, b.Run("plan", "apply", p.ID, "--yes", "--include-ignored"), 0, "applied 2 changes")
	equal(t, "the source", b.Shell("app", "cat src/a .env notes build/*; readlink link"), "one\ntwo\nsecret\nsecret\nsecret\n"+b.Path("app/src")+"\n")

	// A part of a repository is under the rules of the whole.
	part := b.Plan("run", b.Write("part.yaml", "source: app/src\nterminal: one\nsteps: [{run: 'true'}]"))
	equal(t, "a subdirectory", filesOf(b, part.Sandbox), "./.gitignore ./a")
}

func TestMakeSeesWhichFileIsNewerAfterAnUploadAndAMove(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	// Each target is named to be written after its input. The last pair comes from a clock that is ahead.
	b.Shell("app", `printf 'all: a.out b.out c.out\n%%.out: %%.in\n\tcp $< $@\n' > Makefile
		for name in a b c; do echo edited > $name.in; echo built > $name.out; done
		touch -d '2 hours ago' a.out b.in; touch -d '1 hour ago' a.in b.out; touch -d '1 hour' c.in; touch -d '2 hours' c.out`)
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nterminal: one\nsteps:\n"+
		logged("a", "make; cat *.out > $BED/first; echo again | tee a.in c.in; touch -d '1 hour ago' a.out")+
		logged("b", "case $PWD in */two/*) make; cat *.out > $BED/second;; *) false;; esac")))
	equal(t, "after the upload", b.Read("first"), "edited\nbuilt\nbuilt\n")
	b.Must("plan", "move", p.ID, "--to", "two")
	equal(t, "after the move", b.Read("second"), "again\nbuilt\nagain\n")
}

func TestAMoveLeavesBehindWhatGitIgnoresAndLosesNothing(t *testing.T) {
	b := newBed(t)
	_, two := twoTerminals(b, "")
	b.Shell("app", withIgnored)
	const made = "mkdir -p dist; echo output > dist/out"
	p := b.Plan("run", b.Write("plan.yaml", "source: app\ncopy: {include: [.env.test]}\nsteps:\n"+
		logged("a", made)+logged("b", `printf 'draft\ndist/\n' > .gitignore; echo two >> src/a; ln -s "$PWD/src" link`)))
	exits(t, b.Run("plan", "move", p.ID, "--to", "two"), 0, "left out what git ignores: .env, build/out, dist/, ", p.Sandbox+" on local, has the only copy of dist/")
	moved := b.Show(p.ID)
	equal(t, "the sandbox", filesOf(b, moved.Sandbox), strings.Replace(whatTravels, "./draft", "./draft ./link", 1))
	equal(t, "its link", b.Shell(moved.Sandbox, "readlink link"), "src\n")
	equal(t, "the terminal has a secret", hasSecret(b, two), false)
	equal(t, "the diff", b.Must("plan", "diff", p.ID, "--name-status", "--include-ignored").Stdout, "modified .gitignore\nadded    link\nmodified src/a\n")
	b.UntilExists(b.Home + "/local/runs/" + p.ID + ".deleted")
	equal(t, "the output", b.Read(p.Sandbox+"/dist/out"), "output\n")

	b.Must("checkpoint", "delete", p.ID, b.Checkpoint(p.ID).ID, "--yes") // That sweeps the store.
	b.RollBack(p.ID, "c1")
	equal(t, "after a rollback", filesOf(b, moved.Sandbox)+b.Read(moved.Sandbox+"/src/a"), whatTravels+"one\n")
	b.Must("plan", "resume", p.ID)
	exits(t, b.Run("plan", "apply", p.ID, "--yes", "--include-ignored"), 0, "applied 4 changes")
	equal(t, "the source", b.Shell("app", "cat .env build/out draft dist/out"), "secret\nsecret\ndraft\noutput\n")
	b.Must("plan", "delete", p.ID, "--yes")
	b.Until("the old sandbox is gone", func() bool { return !b.Exists(p.Sandbox) })
}

func TestOutputThatIsMadeAgainAfterAMoveIsInItsCheckpoint(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	b.Shell("app", "echo dist > .gitignore")
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nterminal: one\nsteps:\n"+logged("a", "echo output > dist; chmod 644 dist")+logged("b", "false")))
	b.Run("plan", "move", p.ID, "--to", "two")
	b.RollBack(p.ID, "c1")
	exits(t, b.Run("plan", "resume", p.ID), 1)
	equal(t, "once the next step is undone", starts(b)+" "+b.Read(b.Show(p.ID).Sandbox+"/dist"), "a b b a b output\n")
}

func TestAMirrorGetsNothingThatGitIgnoresAndItsPlanCanBeRolledBack(t *testing.T) {
	b := newBed(t)
	one, two := twoTerminals(b, "")
	b.Shell("app", withIgnored+"; rm src/a.swp")
	p := b.Plan("run", b.Write("plan.yaml", "source: "+b.Path("app")+"\nterminal: one\nmirror: two\ncopy: {include: [.env.test]}\nsteps:\n"+
		logged("a", "echo two >> src/a; cp .env a.log")+logged("b", "echo three >> src/a")))
	untilMirror(b, "two, up to date, without what git ignores, such as .env, a.log", "plan", "show", p.ID)
	destroy(b, one)
	exits(t, b.Run("terminal", "abandon", "one", "--yes"), 0, "without what git ignores")
	rescued := finishes(t, b, p.ID)
	equal(t, "the sandbox", filesOf(b, rescued.Sandbox), whatTravels)
	equal(t, "the terminal has a secret", hasSecret(b, two), false)
	b.RollBack(p.ID, "--before", "b")
	exits(t, b.Run("plan", "apply", p.ID, "--yes", "--partial", "--include-ignored", "--to", "app"), 0, "applied 1 change")
	equal(t, "the source", b.Shell("app", "cat src/a .env"), "one\ntwo\nsecret\n")
}

func TestAnIssuesCopyAndMirrorFollowItsProjectsRules(t *testing.T) {
	b := newBed(t)
	b.Shell("app", withIgnored+"; rm src/a.swp; echo notes > notes")
	p := newBoard(b, "GW", b.GitHub())
	one, two := twoTerminals(b, scriptedAgent+"projects:\n"+
		p.project("terminal: one, agent: script", "mirror: two", "source: "+b.Path("app"), "copy: {include: [.env.test], exclude: [notes]}"))
	b.Must("project", "setup", "GW")
	b.Server()
	n := p.queue("Paint the shed")
	p.started(n, 1)
	equal(t, "the first workspace", b.Shell(b.Issue(p.key(n)).Workspace, "cat .env; ls notes 2>/dev/null || :"), "secret\n")
	untilMirror(b, "two, up to date, without what git ignores", "issue", "show", p.key(n))
	one.Link.Cut()
	b.Must("terminal", "abandon", "one", "--yes")
	p.started(n, 2)
	contains(t, filesOf(b, b.Issue(p.key(n)).Workspace), whatTravels)
	equal(t, "the mirror has a secret", hasSecret(b, two), false)
}

func TestAVirtualEnvironmentNeverLeadsAStepToTheSource(t *testing.T) {
	b := newBed(t)
	// An editable install is such a file.
	b.Shell("app", `mkdir src; echo 'works = True' > src/shop.py; python3 -m venv --without-pip .venv
		echo "$PWD/src" > "$(echo .venv/lib/python*/site-packages)/shop.pth"`)
	before := b.Tree("app")
	result := b.Spawn("sh", "-ec", `. app/.venv/bin/activate; exec "$0" run "$1"`, b.Program, b.Write("plan.yaml",
		"source: app\nsteps: [{run: 'echo works = False > src/shop.py', verify: 'python3 -c \"import shop; assert shop.works\"'}]")).Wait()
	exits(t, result, 1, "left out .venv/", "python3 -m venv .venv", "No module named 'shop'")
	sameTree(t, "the source", b.Tree("app"), before)
}

func TestAnApplyOpensNoFileToAnybodyNew(t *testing.T) {
	b := newBed(t)
	b.Shell("app", `mkdir shared; for name in listed old shared/plain; do echo $name > $name; chmod 600 $name; done
		setfacl -m u:12345:rw listed old; chmod 640 shared/plain; setfacl -d -m u:12345:rw shared`)
	const rights = "getfacl -cn listed shared/plain "
	before := b.Shell("app", rights+"old")
	b.Must("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'echo new | tee listed shared/plain; mv old renamed'}]"), "--apply")
	equal(t, "the files", b.Shell("app", "cat listed shared/plain renamed"), "new\nnew\nold\n")
	equal(t, "their rights", b.Shell("app", rights+"renamed"), before)
}

func TestAnApplyKeepsTheAccessListOfAMergedFile(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "seq 3 > listed; chmod 600 listed; setfacl -m u:12345:rw listed")
	before := b.Shell("app", "getfacl -cn listed")
	b.Must("run", b.Write("plan.yaml", "source: app\nsteps:\n"+logged("a", `echo plan >> listed; { echo mine; seq 3; } > "$BED/app/listed"`)), "--apply")
	equal(t, "the file", b.Read("app/listed"), "mine\n1\n2\n3\nplan\n")
	equal(t, "its rights", b.Shell("app", "getfacl -cn listed"), before)
}

func TestATerminalThatReturnsRemovesTheTemporaryFilesOfACancelledApply(t *testing.T) {
	b := newBed(t)
	one, _ := twoTerminals(b, "")
	b.Shell("app", "echo old | tee a b")
	before := b.Tree("app")
	p := b.Plan("run", b.Write("plan.yaml", "source: "+b.Path("app")+"\nterminal: one\nsteps: [{run: 'echo new | tee a b'}]"))
	writing := b.PauseAt("rewriting")
	applying := b.Start("plan", "apply", p.ID, "--yes")
	writing.Reached()
	one.Link.Cut()
	if runners := b.Descendants(one.Root()); len(runners) > 0 {
		b.Kill(runners...)
	}
	b.Must("terminal", "abandon", "one", "--yes")
	exits(t, applying.Wait(), 1)
	b.Must("plan", "cancel", p.ID)
	contains(t, b.Shell("app", "ls -A"), ".agentsctl-")
	one.Link.Heal()
	b.Until("they are gone", func() bool { return b.Shell("app", "ls -A") == "a\nb\n" })
	sameTree(t, "the source", b.Tree("app"), before)
}

func TestAMovedPlanStillTellsItsOwnBranchesFromTheSources(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + "terminals:\n" + b.SSHD("box").Terminal("box"))
	b.Shell("app", "git init -q; "+commits("file")+"git checkout -qb mine; "+commits("mine")+"git checkout -q main")
	step := "git checkout -qb side; " + commits("side") + "git checkout -q main"
	p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: app\nsteps: [{run: %q}]", step)))
	b.Must("plan", "move", p.ID, "--to", "box", "--yes")
	notes := b.Must("plan", "diff", p.ID).Stderr
	equal(t, "the branches in: "+notes, fmt.Sprint(strings.Contains(notes, "side ("), strings.Contains(notes, "mine (")), "true false")
}
