//go:build integration

package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"

	"agentsctl/deploy/testbed"
)

// twoTerminals are one and two, neither of which can reach the other.
func twoTerminals(b *testbed.Bed, rest string) (one, two *testbed.SSHD) {
	one, two = b.SSHD("one"), b.SSHD("two")
	b.Configure(quick + "terminals:\n" + one.Terminal("one") + two.Terminal("two") + rest)
	return one, two
}

// treeOf lists a directory's files, with their modes and checksums.
func treeOf(b *testbed.Bed, dir string) string {
	return b.Shell(dir, "find . -path ./.git -prune -o -printf '%p %y %m %l\\n' | sort; find . -path ./.git -prune -o -type f -exec cksum {} + | sort -k3")
}

// sent returns how many bytes a command says that it had to upload.
func sent(t *testing.T, result testbed.Result) uint64 {
	t.Helper()
	said := regexp.MustCompile(`; (.+) had to be sent`).FindStringSubmatch(result.Output())
	if said == nil {
		t.Fatalf("nothing was uploaded: %v", result)
	}
	bytes, _ := humanize.ParseBytes(said[1])
	return bytes
}

const application = `git init -q; mkdir -p src/deep empty node_modules; echo old > src/deep/a; echo gone > gone; echo '*.log' > .gitignore; echo mine > kept.log
printf '#!/bin/sh\n' > tool; chmod 755 tool; ln -s src/deep link; head -c 3000000 /dev/urandom > big; git add .; git commit -qm start; echo dep > node_modules/dep; echo draft > draft`

func TestADirectoryIsUploadedAndItsChangesComeBack(t *testing.T) {
	t.Parallel()
	for _, through := range []string{"the local controller", "a cluster"} {
		t.Run(through, func(t *testing.T) {
			b := newBed(t)
			if through == "a cluster" {
				c := b.InitCluster("cluster").Start()
				b.UseContext(c.Others(c.Leader())[0].Context())
			}
			one, _ := twoTerminals(b, "")
			b.Shell("app", application)
			const edit = "echo new > src/deep/a; rm gone kept.log; echo added > added; echo noise > step.log; git -c user.name=a -c user.email=a@example.com commit -qam step"
			file := b.Write("app/plan.yaml", "source: .\ncopy: {include: [kept.log]}\ncheckpoint: {exclude: [node_modules/]}\nsteps: [{run: 'cp -a . $BED/seen'}, {run: '"+edit+"'}]")
			before, head := treeOf(b, "app"), b.Shell("app", "git rev-parse HEAD")
			first := b.Must("run", file, "--terminal", "one", "--json")
			p := testbed.Decode[testbed.Plan](b, first)
			contains(t, p.Sandbox, one.Root())
			equal(t, "what the steps saw", treeOf(b, "seen"), before)
			equal(t, "the source", treeOf(b, "app"), before)
			equal(t, "the first upload has the large file", sent(t, first) > 3_000_000, true)

			b.Write("app/src/deep/a", "mine\n")
			exits(t, b.Run("plan", "diff", p.ID), 0, "-old\n+new\n", "+added", "would now be refused", "src/deep/a", "2 paths that git ignores")
			edited := treeOf(b, "app")
			exits(t, b.Run("plan", "apply", p.ID, "--yes"), 1, "conflict", "src/deep/a")
			equal(t, "the source after a conflict", treeOf(b, "app"), edited)

			earlier := one.Link.Sent()
			second := b.Must("run", file, "--terminal", "one")
			t.Logf("after an edit, the command says that it sent %d bytes, and the link carried %d for the whole run", sent(t, second), one.Link.Sent()-earlier)
			equal(t, "a second run sends under 100 KB", one.Link.Sent()-earlier < 100_000, true)

			b.Shell("app", "echo old > src/deep/a; echo later > draft")
			exits(t, b.Run("plan", "apply", p.ID), 2, "3 changes in "+b.Path("app"), "--yes")
			exits(t, b.Run("plan", "apply", p.ID, "--yes"), 0, "applied 3 changes to "+b.Path("app"))
			equal(t, "the source", b.Shell("app", "cat src/deep/a added draft kept.log; ls gone step.log 2>/dev/null || true; git rev-parse HEAD"), "new\nadded\nlater\nmine\n"+head)
			equal(t, "the plan", b.Show(p.ID).State+" "+kinds(b.Checkpoints(p.ID)), "applied pre_execute:-1 step:0 step:1 pre_apply:1")
			exits(t, b.Run("plan", "diff", p.ID), 0, "-old\n+new\n", "the plan is applied")
			equal(t, "what this machine keeps of the changes", b.Shell(b.Home, "ls changes"), "")
		})
	}
}

func TestAnApplyMergesTextInADirectoryThatWasUploaded(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	mergesText(t, b, "source: app\nterminal: one\n")
}

func TestAnApplyMakesABranchInARepositoryThatWasUploaded(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	makesABranch(t, b, "terminal: one\n")
}

func TestAnApplyMakesABranchAsTheRepositoryIsConfigured(t *testing.T) {
	b := newBed(t)
	b.Shell(".", "ssh-keygen -q -t ed25519 -N '' -f key; git init -q lib; (cd lib; "+commits("one")+commits("two")+")")
	b.Shell("app", `git init -q; echo '*.txt text eol=crlf' > .gitattributes; printf 'a\r\n' > dos.txt; git -c protocol.file.allow=always submodule add -q ../lib
		git add -A; git commit -qm first; git -C lib checkout -q HEAD~; echo mine > draft
		git config commit.gpgsign true; git config gpg.format ssh; git config user.signingkey "$BED/key"`)
	const script = `printf 'b\r\n' >> dos.txt; git add -A; git commit --no-gpg-sign -qm own; echo > left`
	b.Must("plan", "apply", b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n"+logged("a", script))).ID, "--yes", "--branch", "work")
	equal(t, "the commits", b.Shell("app", "git log --format=%s --name-only main..work; git show work:dos.txt"), "plan\n\nleft\nown\n\ndos.txt\na\nb\n")
	equal(t, "their signatures", b.Shell("app", "git log --format=raw main..work | grep -c '^gpgsig'"), "2\n")
}

func TestRunAppliesToADirectoryThatItUploaded(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	b.Shell("main", "git init -q; git commit -q --allow-empty -m start; git worktree add -q ../linked")
	file := b.Write("linked/plan.yaml", "source: .\nterminal: one\nsteps: [{run: 'git log --format=%s > log; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m more'}]")
	exits(t, b.Run("run", file, "--apply", "--detach"), 2, "--apply cannot go with --detach")
	exits(t, b.Run("run", b.Write("lost.yaml", "source: ./nowhere\nterminal: one\nsteps: [{run: 'true'}]")), 2, "lost.yaml:1", "is not a directory")
	exits(t, b.Run("run", file, "--apply"), 0, "applied 1 change")
	equal(t, "the linked worktree", b.Shell("linked", "cat log; git log --format=%s"), "start\nstart\n")
}

func TestAnUploadThatIsCutGoesOnFromThere(t *testing.T) {
	const size = 40_000_000
	b := newBed(t)
	one, _ := twoTerminals(b, "")
	b.Shell("app", fmt.Sprintf("head -c %d /dev/urandom | split -b 2000000", size))
	before := treeOf(b, "app")
	p := b.Plan("plan", "create", b.Write("plan.yaml", "source: app\nterminal: one\nsteps: [{run: 'true'}]"))
	passes := func(bytes int) {
		for one.Link.Sent() < int64(bytes) {
			objects := b.PauseAt("after-objects")
			objects.Reached()
			objects.Release()
		}
	}
	b.Must("run", b.Write("first.yaml", "terminal: one\nsteps: [{run: 'true'}]"))
	runner := int(one.Link.Sent())
	starting := b.Start("plan", "start", p.ID)
	passes(runner + size/4)
	one.Link.Cut()
	starting.UntilPrinted("waiting: terminal one is down")
	one.Link.Heal()
	passes(runner + size*3/4)
	starting.Signal(os.Interrupt)
	exits(t, starting.Wait(), 130, "agentsctl plan start "+p.ID)

	b.Must("plan", "delete", b.Plan("run", "first.yaml").ID, "--yes") // That sweeps the store.
	last := sent(t, b.Must(advice(t, starting.Wait().Stderr, "plan start")...))
	equal(t, "the sandbox", treeOf(b, finishes(t, b, p.ID).Sandbox), before)
	equal(t, "the last try sent less than all", last < size*3/4, true)
}

func TestAnApplyThatIsCutShortOnThisMachineIsFinished(t *testing.T) {
	b := newBed(t)
	id := halfApplied(b)
	contains(t, b.Show(id).Error, "may hold a part", "agentsctl plan apply")
	for _, refused := range [][]string{{"resume"}, {"delete", "--yes"}, {"rollback", "c1", "--yes"}, {"move", "--to", "two"}} {
		exits(t, b.Run(slices.Concat([]string{"plan", refused[0], id}, refused[1:])...), 1, "may hold a part of it")
	}
	b.Shell(b.Home, "rm -r changes")
	exits(t, b.Run(advice(t, b.Show(id).Error, "plan apply")...), 0, "applied 2 changes")
	equal(t, "the source", b.Shell("app", "ls -A; cat a b"), "a\nb\nnew\nnew\n")
}

// journey is a plan whose steps each add to a file. The third waits for the test.
func journey(header string) string {
	return header + "checkpoint: {exclude: [cache/]}\nsteps:\n" + logged("a", "echo a >> log; mkdir cache; echo x > cache/x") + logged("b", "echo b >> log; ln -s log link") +
		logged("c", "echo c >> log; "+gate("go")) + logged("d", "echo d >> log")
}

func TestAPlanMovesWithItsCheckpointsAndGoesOn(t *testing.T) {
	b, c := newCluster(t)
	one, two := twoTerminals(b, "")
	source := b.Mkdir("source")
	p := b.Plan("run", b.Write("plan.yaml", journey("terminal: one\nsource: "+source+"\n")), "--detach")
	first := b.PID("go.pid")
	exits(t, b.Run("plan", "move", p.ID, "--to", "two"), 2, "This stops run", "--yes")
	exits(t, b.Run("plan", "move", p.ID, "--to", "one", "--yes"), 1, "on one already")
	points := []testbed.Failpoint{b.PauseAt("after-objects"), b.PauseAt("after-arrival")}
	b.Must("plan", "move", p.ID, "--to", "two", "--yes", "--detach")
	for _, point := range points {
		point.Reached()
		c.FailOver()
		point.Release()
	}
	b.Until("the step runs again", func() bool { return starts(b) == "a b c c" })
	equal(t, "the first run is alive", b.Alive(first), false)
	b.Write("go", "")
	moved := finishes(t, b, p.ID)
	contains(t, moved.Sandbox, two.Root())
	equal(t, "the work", b.Shell(moved.Sandbox, "cat link cache/x"), "a\nb\nc\nd\nx\n")
	b.Until("the old sandbox is gone", func() bool { return !b.Exists(one.Root() + "/workspaces/" + p.ID) })
	contains(t, b.Must("logs", p.ID).Stdout, "[1/4] a", "[4/4] d")

	b.Must("plan", "rollback", p.ID, "--before", "b", "--yes")
	equal(t, "after a rollback there", b.Read(moved.Sandbox+"/log"), "a\n")
	b.Must("plan", "resume", p.ID)
	elsewhere := b.Run("plan", "apply", p.ID, "--yes")
	exits(t, elsewhere, 1, "is on one")
	b.Must(advice(t, elsewhere.Stderr, "plan move")...)
	b.Must("plan", "apply", p.ID, "--yes")
	equal(t, "the source", b.Read("source/log"), "a\nb\nc\nd\n")
	b.Must("plan", "delete", p.ID, "--yes")
	b.Until("nothing is left of it", func() bool {
		return b.Shell(".", "find one two -path '*/workspaces/*' -o -name '*.pack' -o -name stdout.log") == ""
	})
}

func TestAMovedPlansAgentGetsANewThreadAndASummary(t *testing.T) {
	b := newBed(t)
	one, two := b.SSHD("one"), b.SSHD("two")
	model := b.Model(testbed.Reply{Say: "Painted the door."}, testbed.Reply{Say: "Done."})
	b.Configure(quick + "terminals:\n" + one.Terminal("one") + model.Env(one) + two.Terminal("two") + model.Env(two) + "agents: {codex: {model: gpt-5.5}}")
	file := b.Write("plan.yaml", "terminal: one\nagent: codex\nsteps: [{name: door, prompt: One.}, {run: 'case $HOME in */one/*) false ;; esac'}, {prompt: Two.}]")
	exits(t, b.Run("plan", "move", b.Plan("run", file).ID, "--to", "two"), 0, "moved from one to two", "3 steps complete")
	requests := model.Requests()
	equal(t, "the thread is the same", requests[1].Thread == requests[0].Thread, false)
	contains(t, requests[1].Body, "These steps are complete", "door: Painted the door.")
}

// destroy ends a terminal's link and its processes, and removes its root.
func destroy(b *testbed.Bed, sshd *testbed.SSHD, pids ...int) {
	sshd.Link.Cut()
	pids = append(b.Descendants(sshd.Root()), pids...)
	if len(pids) > 0 { // An idle runner ends with its link.
		b.Kill(pids...)
	}
	b.Until("its root is gone", func() bool { return os.RemoveAll(sshd.Root()) == nil && len(b.Descendants(sshd.Root())) == 0 })
}

func untilMirror(b *testbed.Bed, standing string, command ...string) {
	b.Until("the mirror is "+standing, func() bool { return strings.Contains(b.Must(command...).Stdout, standing) })
}

func TestAPlanSurvivesTheLossOfItsTerminal(t *testing.T) {
	b := newBed(t)
	one, two := twoTerminals(b, "    link_timeout: 1h\n")
	b.Shell("app", application)
	file := b.Write("plan.yaml", "source: app\ncopy: {include: [kept.log]}\nterminal: one\nmirror: two\nsteps:\n"+logged("a", "echo a >> log")+
		logged("b", "echo b >> log; rm gone; "+gate("on"))+logged("c", "echo c >> log; "+gate("go"))+logged("d", "echo d >> log"))
	p := b.Plan("run", file, "--detach")
	b.PID("on.pid")
	untilMirror(b, "two, up to date", "plan", "show", p.ID)

	two.Link.Hang() // For an hour, which no step waits for.
	b.Write("on", "")
	running := b.PID("go.pid")
	untilMirror(b, "two, 1 checkpoint behind", "plan", "show", p.ID)
	destroy(b, one, running)
	two.Link.Heal()
	exits(t, b.Run("terminal", "abandon", "one"), 2, "goes on from "+p.ID+"-c2, on its mirror two; steps that will run again: b, c", "--yes")
	b.Write("go", "")
	b.Must("terminal", "abandon", "one", "--yes")
	rescued := finishes(t, b, p.ID)
	contains(t, rescued.Sandbox, two.Root())
	equal(t, "starts", starts(b), "a b c b c d")

	undisturbed := b.Plan("run", b.Write("plan.yaml", strings.Replace(b.Read(file), "terminal: one\nmirror: two", "terminal: two", 1)))
	equal(t, "the tree", treeOf(b, rescued.Sandbox), treeOf(b, undisturbed.Sandbox))
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), kinds(b.Checkpoints(undisturbed.ID)))
	b.Must("plan", "apply", p.ID, "--yes")
	equal(t, "the source", treeOf(b, "app"), treeOf(b, undisturbed.Sandbox))
}

func TestAnIssueSurvivesTheLossOfItsTerminalWhoseRunIsStoppedIfItReturns(t *testing.T) {
	b := newBed(t)
	p := newBoard(b, "GW", b.GitHub())
	one, two := twoTerminals(b, scriptedAgent+"projects:\n"+p.project("terminal: one, agent: script", "mirror: two"))
	b.Must("project", "setup", "GW")
	b.Server()
	n := p.queue("Paint the shed")
	p.answer(n, 1, "[progress]")
	p.started(n, 2)
	plan := b.Plan("plan", "create", b.Write("plan.yaml", "terminal: one\nmirror: two\nsteps: [{run: 'true'}]"))
	untilMirror(b, "two, up to date", "issue", "show", p.key(n))
	leftover := b.PID(p.run(n, 2) + ".pid")
	one.Link.Cut()
	exits(t, b.Run("terminal", "abandon", "one", "--yes"), 0, p.key(n)+" goes on from "+p.key(n)+"-c2, on its mirror two; runs whose work is lost: "+p.run(n, 2))
	equal(t, "a plan that had not started", b.Show(plan.ID).Phase, "action")
	p.started(n, 3)
	p.answer(n, 3, "[progress]")
	p.started(n, 4)

	one.Link.Heal()
	b.Until("the leftover run is stopped", func() bool { return !b.Alive(leftover) })
	p.answer(n, 4, "[review]")
	p.until(n, "review", testbed.Reviewer)
	item := b.Issue(p.key(n))
	contains(t, item.Workspace, two.Root())
	equal(t, "the work", b.Read(item.Workspace+"/work"), p.run(n, 1)+"\n"+p.run(n, 3)+"\n"+p.run(n, 4)+"\n")
	equal(t, "comments on the loss", p.notices(n, "goes on from checkpoint"), 1)
	b.Until("the outbox is empty", func() bool { return b.Issue(p.key(n)).Outbox == 0 })
	b.Must("issue", "forget", p.key(n), "--yes")
	b.Until("nothing is left of it there", func() bool { return b.Shell(two.Root(), "find . -path '*/workspaces/*' -o -name '*.pack'") == "" })
}

func TestTheRunOfARescuedPlanIsStoppedAndIgnoredIfItsTerminalReturns(t *testing.T) {
	b := newBed(t)
	one, _ := twoTerminals(b, "")
	p := b.Plan("run", b.Write("plan.yaml", "terminal: one\nmirror: [two, one]\nsteps:\n"+logged("a", `echo $HOME >> log; case $HOME in */one/*) `+gate("never")+" ;; esac")), "--detach")
	leftover := b.PID("never.pid")
	untilMirror(b, "two, up to date", "plan", "show", p.ID)
	one.Link.Cut()
	b.Must("terminal", "abandon", "one", "--yes")
	rescued := finishes(t, b, p.ID)
	untilMirror(b, "one, 2 checkpoints behind: terminal one is down", "plan", "show", p.ID)
	one.Link.Heal()
	b.Until("the leftover run is stopped", func() bool { return !b.Alive(leftover) })
	untilMirror(b, "one, up to date", "plan", "show", p.ID)
	equal(t, "the plan", b.Show(p.ID).State+" "+b.Read(rescued.Sandbox+"/log"), "complete "+b.Path("two/home")+"\n")
}

// halfApplied returns a plan whose apply to "app" was killed.
func halfApplied(b *testbed.Bed) string {
	twoTerminals(b, "")
	b.Shell("app", "echo old > a; echo old > b")
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nterminal: one\nsteps: [{run: 'echo new > a; echo new > b'}]"))
	writing := b.PauseAt("rewriting")
	applying := b.Start("plan", "apply", p.ID, "--yes")
	writing.Reached()
	applying.Kill()
	writing.Release()
	return p.ID
}
