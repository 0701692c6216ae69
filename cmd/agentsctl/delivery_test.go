package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// delivery is one issue on its way to a pull request, whose agent's work the test does.
type delivery struct {
	board
	forge        testbed.Forge
	t            *testing.T
	number, runs int
	// hooks counts the runs that come before each of the agent's.
	hooks int
}

func newDelivery(t *testing.T, b *testbed.Bed, forge testbed.Forge, settings ...string) *delivery {
	d := configureDelivery(t, b, forge, settings...)
	b.Must("project", "setup", d.name)
	d.begin()
	return d
}

func configureDelivery(t *testing.T, b *testbed.Bed, forge testbed.Forge, settings ...string) *delivery {
	d := &delivery{board: newBoard(b, "GW", forge), forge: forge, t: t}
	for name, value := range forge.Credentials() {
		b.Env = append(b.Env, name+"="+value)
	}
	b.Shell(".", fmt.Sprintf("git clone -q %q person", forge.Source()))
	b.Configure(quick + strings.Replace(scriptedAgent, `; echo "$AGENTS_RUN_ID" >> work`, "", 1) + "projects:\n" +
		d.project("agent: script", append(settings, "pull_request: true", "source: "+forge.Source())...))
	return d
}

// begin starts the server, and files the issue.
func (d *delivery) begin() {
	d.bed.Server()
	d.number = d.Create(testbed.Maintainer, "Paint the shed", "")
}

func (d *delivery) branch() string { return "agents/" + d.key(d.number) }

func (d *delivery) workspace() string { return d.bed.Issue(d.key(d.number)).Workspace }

// person runs a script in a clone of their own, which is up to date.
func (d *delivery) person(script string) string {
	d.t.Helper()
	return strings.TrimSpace(d.bed.Shell("person", "git fetch -qp; "+script))
}

// work waits for the agent's next run, does a script as the agent, and ends the round. It returns the prompt.
func (d *delivery) work(script string) string {
	d.t.Helper()
	d.runs += d.hooks + 1
	prompt := d.started(d.number, d.runs)
	d.bed.Shell(d.workspace(), script)
	d.answer(d.number, d.runs, "[review]")
	return prompt
}

// round is work for an issue that a person sends to the agent.
func (d *delivery) round(script string) string {
	d.t.Helper()
	d.sendBack(d.number)
	return d.work(script)
}

// ends waits until the issue is with a person, and returns the comment that says so.
func (d *delivery) ends(state string) string {
	d.t.Helper()
	var now string
	d.bed.Until("the issue is with a person", func() bool {
		now = d.Item(d.number).State
		return (now == "review" || now == "waiting") && d.bed.Issue(d.key(d.number)).Outbox == 0
	})
	comment := d.lastComment(d.number)
	if now != state {
		d.t.Fatalf("the issue is in %s, not %s:\n%s", now, state, comment)
	}
	return comment
}

func (d *delivery) files() string {
	d.t.Helper()
	return d.person("echo $(git ls-tree -r --name-only origin/" + d.branch() + ")")
}

// everPushed lists each path that any commit on the remote has had.
func (d *delivery) everPushed() string {
	d.t.Helper()
	return d.person("echo $(git log --remotes --format= --name-only | LC_ALL=C sort -u)")
}

// commits is a script that commits a new file.
func commits(name string) string {
	return fmt.Sprintf("echo %[1]s > %[1]s; git add %[1]s; git commit -qm %[1]s; ", name)
}

func onGitHub(t *testing.T, settings ...string) *delivery {
	b := newBed(t)
	return newDelivery(t, b, b.GitHub(), settings...)
}

func TestCommitsAreDeliveredWhateverTheAgentLeavesCheckedOut(t *testing.T) {
	d := onGitHub(t)
	d.round(commits("one") + "git checkout -q origin/main")
	d.ends("review")
	equal(t, "after a look at the base", d.files(), "README.md one")

	d.round(commits("two") + "git checkout -qb other origin/main; " + commits("three"))
	contains(t, d.work("git checkout -q "+d.branch()+"; git merge -q other"), "is not checked out")
	d.ends("review")
	equal(t, "after work on two branches", d.files(), "README.md one three two")

	d.round("git checkout -qb side; " + commits("four") + "git checkout -q -")
	contains(t, d.work("echo > five"), "has nothing new", "side (")
	contains(t, d.ends("review"), "exists only in the workspace", "side (", "were committed for the agent", "five")

	d.forge.Merge(d.forge.Pulls()[0].Number)
	d.untilNotices(d.number, "work that exists nowhere else: side (", 1)
	equal(t, "the side branch", d.bed.Shell(d.workspace(), "git show side:four"), "four\n")
}

func TestAPersonsFileKeepsAMergedWorkspace(t *testing.T) {
	for _, reason := range []string{"since its last run", "between two rounds"} {
		t.Run(reason, func(t *testing.T) { keepsAPersonsFile(t, reason) })
	}
}

func keepsAPersonsFile(t *testing.T, reason string) {
	d := onGitHub(t)
	d.round("echo '*.txt' > .gitignore")
	d.ends("review")
	notes := d.bed.Write(d.workspace()+"/notes.txt", "mine")
	if reason != "since its last run" {
		d.round("echo > one")
		d.ends("review")
	}
	d.forge.Merge(d.forge.Pulls()[0].Number)
	d.untilNotices(d.number, "is kept", 1)

	d.bed.Configure("retention: 100ms\n" + d.bed.Read("agents.yaml"))
	d.bed.Until("it is listed", func() bool { return len(kept(d.bed)) == 1 })
	contains(t, kept(d.bed)[0].Reason, reason)
	equal(t, "the file", d.bed.Read(notes), "mine")

	comments := d.Item(d.number).Comments
	notice := comments[slices.IndexFunc(comments, func(c testbed.Comment) bool { return strings.Contains(c.Text, "is kept") })]
	d.untilWritten()
	obey(t, d.bed, notice.Source, "issue forget")
	equal(t, "the file exists once the issue is forgotten", d.bed.Exists(notes), false)
}

// untilWritten waits until the tracker has all that the issue has to tell it.
func (d *delivery) untilWritten() {
	d.bed.Until("the outbox is empty", func() bool { return d.bed.Issue(d.key(d.number)).Outbox == 0 })
}

func TestAnAgentsIgnoredFilesKeepAMergedWorkspaceUnlessTheyCanBeMadeAgain(t *testing.T) {
	const madeAgain = "printf '%s\\n' '*.csv' target node_modules > .gitignore; mkdir target node_modules; echo > target/app; echo > node_modules/x; "
	merged := func(t *testing.T, script string) (*delivery, string) {
		d := onGitHub(t, `hooks: {after_create: "echo > seed.csv"}`)
		d.runs = 1
		d.round(script)
		d.ends("review")
		workspace := d.workspace()
		d.forge.Merge(d.forge.Pulls()[0].Number)
		return d, workspace
	}
	t.Run("results", func(t *testing.T) {
		d, workspace := merged(t, madeAgain+"echo 42 > results.csv")
		d.untilNotices(d.number, "is kept", 1)
		_, named, _ := strings.Cut(d.lastComment(d.number), "which no pull request has: ")
		equal(t, "the files that keep it", strings.TrimSpace(named), "results.csv")
		equal(t, "the file", d.bed.Read(workspace+"/results.csv"), "42\n")
	})
	t.Run("a build, dependencies and a hook's file", func(t *testing.T) {
		d, workspace := merged(t, madeAgain)
		d.bed.Until("the workspace is removed", func() bool { return !d.bed.Exists(workspace) })
	})
}

func TestWhatAfterCreateMadeIsHeldBackWhereNothingRecordedIt(t *testing.T) {
	d := onGitHub(t, `hooks: {after_create: "echo a > local.cfg; echo a > lock"}`)
	d.runs = 1
	// A workspace of the first release has neither file.
	d.round("rm .git/agentsctl-hook-files .git/info/exclude; echo b >> lock; echo > one; " +
		"echo x >> README.md; git commit -qm x README.md; git show HEAD~:README.md > README.md")
	contains(t, d.ends("review"), "only the project's hooks made them", "local.cfg")
	equal(t, "the branch", d.files(), "README.md lock one")
	equal(t, "a change that the agent took back", d.person("git diff origin/main origin/"+d.branch()+" README.md"), "")
}

func TestARollbackTakesBackOnlyTheAgentsWork(t *testing.T) {
	d := onGitHub(t)
	d.round(commits("one"))
	d.ends("review")
	d.forge.Commit(testbed.Maintainer, "main", "newer", "")
	d.person("git checkout -q " + d.branch() + "; " + commits("theirs") + "git merge -q origin/main; git push -q")
	d.round("echo > two")
	d.ends("review")

	d.bed.Must("issue", "rollback", d.key(d.number), "c1", "--yes")
	d.round("test -e theirs; test ! -e one; echo > three")
	contains(t, d.ends("review"), "were not made in this workspace", " theirs\n")
	equal(t, "the branch", d.files(), "README.md newer theirs three")

	// What a push has merged is not taken for a change by hand.
	d.round("echo > four; cd $BED/person; git pull -q; " + commits("more") + "git push -q")
	d.ends("review")
	d.forge.Merge(d.forge.Pulls()[0].Number)
	d.untilFreed(d.number)
}

func TestWhatHooksMadeAndCredentialsAreNeverPushed(t *testing.T) {
	d := onGitHub(t, `hooks: {after_create: "echo a > local.cfg; echo a > lock; echo a >> README.md; mkdir deps; cd deps; touch $(seq 300)", before_run: "echo $AGENTS_RUN_ID > 'run [1]'"}`)
	d.runs, d.hooks = 1, 1
	d.round("git add -A -- . ':!README.md'; " + commits("one") + "echo b >> lock; echo KEY=1 > .env; echo KEY= > .env.example")
	contains(t, d.ends("review"), "only the project's hooks made them", "deps/", "local.cfg", "run [1]", "README.md", "look like credentials", ".env\n")
	equal(t, "the branch", d.files(), ".env.example README.md lock one")
	equal(t, "a tracked file that a hook changed", strings.HasSuffix(d.forge.File(d.branch(), "README.md"), "a\n"), false)

	d.round("mkdir node_modules; (cd node_modules; touch $(seq 300))")
	contains(t, d.work("echo node_modules > .gitignore; git add -f local.cfg; git commit -qm oops"), "301 new files", "node_modules/")
	contains(t, d.work("git reset -q HEAD~2; git add .env; git commit -qm oops; git rm -q --cached .env; git commit -qm undo"), "hooks made", "local.cfg")
	contains(t, d.work("true"), "look like credentials", ".env")
	contains(t, d.ends("waiting"), "max_fixes")

	d.round("git reset -q origin/" + d.branch() + "; echo x > test.p12; echo 'test.p12 agentsctl-push' > .gitattributes")
	d.ends("review")
	equal(t, "all that was ever pushed", d.everPushed(), ".env.example .gitattributes .gitignore README.md lock one test.p12")
	d.forge.Merge(d.forge.Pulls()[0].Number)
	d.untilNotices(d.number, "is kept", 1)
}

func TestACommitThatWouldCloseAnotherIssueGoesBackToTheAgent(t *testing.T) {
	closesNoOtherIssue(t, onGitHub(t))
}

func closesNoOtherIssue(t *testing.T, d *delivery) {
	d.round("git commit -q --allow-empty -m 'Paint it' -m 'Also closes #7'; echo > one")
	contains(t, d.work(fmt.Sprintf("git reset -q origin/main; git add one; git commit -qm 'Fixes #%d, see #7'", d.number)), `"closes #7"`)
	d.ends("review")
	equal(t, "the messages", d.person("git log --format=%B origin/main..origin/"+d.branch()), fmt.Sprintf("Fixes #%d, see #7", d.number))
}

func TestAFileThatTheForgeRefusedIsGoneOnceTheAgentRemovesIt(t *testing.T) {
	dropsARefusedFile(t, onGitHub(t))
}

func dropsARefusedFile(t *testing.T, d *delivery) {
	d.forge.PreReceive(`#!/bin/sh
read -r old new ref
if git rev-list --objects "$new" --not --all | grep -q huge; then echo 'huge is too large'; exit 1; fi`)
	d.round(commits("one") + "echo data > huge; echo > two")
	contains(t, d.ends("waiting"), "huge is too large")
	contains(t, d.round(commits("three")+"git rm -q huge; git commit -qm 'Remove it'"), "huge is too large")
	d.ends("review")
	equal(t, "all that was ever pushed", d.everPushed(), "README.md one three two")
	equal(t, "the commits", d.person("echo $(git log --format=%s origin/main..origin/"+d.branch()+")"), "Remove it three Paint the shed one")

	d.round(commits("four") + commits("five") + "git rebase -q --exec false HEAD~2 2>/dev/null || true")
	contains(t, d.ends("waiting"), "middle of a rebase")
	contains(t, d.round("git rebase --abort"), "git is in the middle of a rebase")
	d.ends("review")
}

func TestAnIssueThatIsReopenedAfterASquashMergeStartsFromTodaysBase(t *testing.T) {
	for _, history := range []string{"freed", "forgotten", "kept"} {
		t.Run(history, func(t *testing.T) {
			b := newBed(t)
			reopensAfterASquash(newDelivery(t, b, b.GitHub()), history)
		})
	}
}

func reopensAfterASquash(d *delivery, history string) {
	d.round(commits("one") + commits("gone"))
	d.ends("review")
	if history == "kept" {
		d.bed.Write(d.workspace()+"/.git/info/exclude", "mine\n")
		d.bed.Write(d.workspace()+"/mine", "")
	}
	d.forge.Squash(d.forge.Pulls()[0].Number)
	if history == "kept" {
		d.untilNotices(d.number, "is kept", 1)
	} else {
		d.untilFreed(d.number)
	}
	d.person("git pull -q; git rm -q gone; echo better > one; git add one; " + commits("newer") + "git push -q")
	if history == "forgotten" {
		d.bed.Until("it can be forgotten", func() bool { return d.bed.Run("issue", "forget", d.key(d.number), "--yes").Code == 0 })
	}
	d.bed.Until("it is done", func() bool { return d.Item(d.number).State == "done" })
	d.round("git diff --exit-code origin/main; echo > two")
	contains(d.t, d.ends("review"), "Opened pull request")
	equal(d.t, "the new pull request", d.person("git diff --name-status origin/main...origin/"+d.branch()), "A\ttwo")
	d.round("git reset -q --soft origin/main; git commit -qm squashed; echo > three")
	d.ends("review")
	equal(d.t, "after the agent has squashed it", d.person("git diff --name-status origin/main...origin/"+d.branch()), "A\tthree\nA\ttwo")
}

func TestACommitThatWasPurgedFromTheBaseIsNeverPushed(t *testing.T) {
	d := onGitHub(t)
	d.person(commits("secret") + "git push -q")
	purge := "git reset -q --hard HEAD^; " + commits("clean") + "git push -qf; "
	d.round(commits("one") + "cd $BED/person; " + purge)
	prompt := d.work(`eval "$(grep -oh 'git rebase --autostash.*' $BED/prompt-* | head -1)" 2>&1`)
	contains(t, prompt, "a force-push has removed from main")
	d.ends("review")
	equal(t, "all that the remote has", d.everPushed(), "README.md clean one")

	d.person(strings.ReplaceAll(purge, "clean", "cleaner"))
	d.round("echo > two")
	contains(t, d.ends("waiting"), "delete that branch, or rebase it")
	equal(t, "the branch has the new work", slices.Contains(strings.Fields(d.files()), "two"), false)
}

func TestAMergedBranchBringsNoPurgedCommitIntoTheNextPullRequest(t *testing.T) {
	d := onGitHub(t)
	d.person(commits("secret") + "git push -q")
	d.round("echo > one")
	d.ends("review")
	d.forge.Squash(d.forge.Pulls()[0].Number)
	d.untilFreed(d.number)
	d.person("git pull -q; git rebase -q --onto HEAD~2 HEAD^; git push -qf")
	d.round("echo > two")
	contains(t, d.ends("waiting"), "delete that branch")
	d.forge.DeleteBranch(d.branch())
	d.round("true")
	d.ends("review")
	equal(t, "all that the remote has", d.everPushed(), "README.md one two")
}

func TestAnEmptyRepositoryNeedsAFirstCommitBeforeAnyRun(t *testing.T) {
	b := newBed(t)
	asksForAFirstCommit(t, b, b.GitHub())
}

func asksForAFirstCommit(t *testing.T, b *testbed.Bed, forge testbed.Forge) {
	forge.StartEmpty()
	d := configureDelivery(t, b, forge)
	exits(t, b.Run("project", "setup", d.name), 1, "there is no such branch")
	d.begin()
	d.sendBack(d.number)
	contains(t, d.ends("waiting"), "push a first commit")
	equal(t, "runs", starts(d.bed), "")
	d.person("git switch -qc main; " + commits("first") + "git push -q origin main")
	d.round("echo > one")
	d.ends("review")
}
