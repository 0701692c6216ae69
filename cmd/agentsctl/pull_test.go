package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"agentsctl/deploy/testbed"
)

// gitEnv is a terminal's `env`, with which it pushes to a forge.
func gitEnv(forge testbed.Forge) (lines string) {
	lines = "      CI: true\n"
	for name, value := range forge.Credentials() {
		lines += fmt.Sprintf("      %s: %q\n", name, value)
	}
	return lines
}

// serveWith is serve for a project that delivers to a forge.
func (p board) serveWith(forge testbed.Forge, settings ...string) {
	p.bed.Configure(quick + scriptedAgent + "terminals:\n  local:\n    env:\n" + gitEnv(forge) + "projects:\n" +
		p.project("agent: script", append(settings, "source: "+forge.Source())...))
	p.bed.Must("project", "setup", p.name)
	p.bed.Server()
}

// notices counts the controller's comments that say something.
func (p board) notices(number int, text string) int {
	return len(slices.DeleteFunc(p.Item(number).Comments, func(c testbed.Comment) bool {
		return c.Author != testbed.Controller || !strings.Contains(c.Text, text)
	}))
}

func (p board) untilNotices(number int, text string, count int) {
	p.bed.Until(fmt.Sprintf("%s has %d comments with %q", p.key(number), count, text), func() bool { return p.notices(number, text) >= count })
}

func (p board) lastComment(number int) string {
	comments := p.Item(number).Comments
	return comments[len(comments)-1].Text
}

func (p board) untilFreed(number int) {
	p.bed.Until(p.key(number)+" is done and has no workspace", func() bool {
		return p.Item(number).State == "done" && p.bed.Issue(p.key(number)).Workspace == ""
	})
}

func TestAPlaneIssueDeliversToGitHub(t *testing.T) {
	b := newBed(t)
	deliversFromPlane(t, b, b.GitHub())
}

func deliversFromPlane(t *testing.T, b *testbed.Bed, forge testbed.Forge) {
	t.Helper()
	p := newBoard(b, "GW", b.Plane())
	release := forge.Commit(testbed.Maintainer, "release", "VERSION", "2\n")
	p.serveWith(forge, "pull_request: {base: release, forge: "+forge.Setting(forge.URL())+"}")
	contains(t, b.Must("project", "setup", p.name).Stdout, "forge: token")
	n := p.queue("Paint the shed")
	p.started(n, 1)
	p.answer(n, 1, "[review] Painted. <script>alert(1)</script>")
	p.until(n, "review", testbed.Reviewer)
	pull, item := forge.Pulls()[0], b.Issue(p.key(n))
	equal(t, "the pull request", pull.Title+" "+pull.Branch+" "+pull.Base, "Paint the shed agents/"+p.key(n)+" release")
	equal(t, "the commit before ours", forge.Log(pull.Branch)[1], release)
	contains(t, pull.Body, "Painted.", p.key(n))
	equal(t, "the body has live HTML", strings.Contains(pull.Body, " <script>"), false)
	contains(t, p.lastComment(n), item.PullRequest.URL)
	contains(t, b.Must("issue", "show", p.key(n)).Stdout, item.PullRequest.URL+" (open)")
	equal(t, "the forge's token reached the agent", strings.Contains(b.Read("env-"+p.run(n, 1)), forge.Token()), false)

	forge.RequestChanges(testbed.Reviewer, pull.Number, "Too blue.")
	contains(t, p.started(n, 2), "Too blue.")
	p.answer(n, 2, "[review] Less blue.")
	p.untilNotices(n, "Updated pull request", 1)
	forge.Merge(pull.Number)
	p.untilFreed(n)
	equal(t, "what was merged", forge.File("release", "work"), p.run(n, 1)+"\n"+p.run(n, 2)+"\n")
	equal(t, "the workspace exists", b.Exists(item.Workspace), false)
	equal(t, "checkpoints", len(b.Checkpoints(p.key(n))), 0)
	contains(t, b.Must("logs", p.key(n)).Stdout, "Less blue.")
}

func TestAPersonsCommitsOnGitHubAreNeverOverwritten(t *testing.T) {
	b := newBed(t)
	keepsPeoplesCommits(t, b, b.GitHub())
}

func keepsPeoplesCommits(t *testing.T, b *testbed.Bed, forge testbed.Forge) {
	t.Helper()
	p := newBoard(b, "GW", forge)
	p.serveWith(forge, "pull_request: true")
	n := p.queue("Paint the shed")
	p.started(n, 1)
	p.answer(n, 1, "[review]")
	p.until(n, "review", testbed.Reviewer)
	branch, workspace := "agents/"+p.key(n), b.Issue(p.key(n)).Workspace

	// One commit comes before a round, and another during it.
	before := forge.Commit(testbed.Reviewer, branch, "before", "mine\n")
	p.sendBack(n)
	p.started(n, 2)
	equal(t, "what the agent sees", b.Read(workspace+"/before"), "mine\n")
	during := forge.Commit(testbed.Reviewer, branch, "during", "mine\n")
	p.answer(n, 2, "[review]")
	p.until(n, "review", testbed.Reviewer)

	p.sendBack(n)
	p.started(n, 3)
	conflicting := forge.Commit(testbed.Reviewer, branch, "work", "mine\n")
	p.answer(n, 3, "[review]")
	p.until(n, "waiting", testbed.Maintainer)
	contains(t, p.lastComment(n), "could not be pushed", "work", workspace)
	equal(t, "the branch", forge.Log(branch)[0], conflicting)
	contains(t, b.Read(workspace+"/work"), p.run(n, 3))

	p.sendBack(n)
	contains(t, p.started(n, 4), "origin/"+branch)
	b.Shell(workspace, "git commit -qam more; git merge origin/"+branch+" || echo both > work")
	p.answer(n, 4, "[review]")
	p.until(n, "review", testbed.Reviewer)
	contains(t, strings.Join(forge.Log(branch), " "), before, during, conflicting)
	equal(t, "the files", forge.File(branch, "before")+forge.File(branch, "during")+forge.File(branch, "work"), "mine\nmine\nboth\n")

	forge.Protect(branch)
	p.sendBack(n)
	p.started(n, 5)
	p.answer(n, 5, "[review]")
	p.until(n, "waiting", testbed.Maintainer)
	contains(t, strings.ToLower(p.lastComment(n)), "could not be pushed", "protected")
	contains(t, b.Read(workspace+"/work"), p.run(n, 5))
	equal(t, "pull requests", len(forge.Pulls()), 1)
}

func TestARollbackTakesWorkOutOfThePullRequestWithoutForce(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	p := newBoard(b, "GW", forge)
	p.serveWith(forge, "pull_request: true")
	n := p.queue("Paint the shed")
	for round := 1; round <= 2; round++ {
		p.started(n, round)
		p.answer(n, round, "[review]")
		p.until(n, "review", testbed.Reviewer)
		if round == 1 {
			b.Must("issue", "rollback", p.key(n), "c1", "--yes")
			p.sendBack(n)
		}
	}
	branch := "agents/" + p.key(n)
	equal(t, "the work", forge.File(branch, "work"), p.run(n, 2)+"\n")
	equal(t, "commits", len(forge.Log(branch)), 3)
}

func TestAnIdlePollCostsTheSameHoweverManyPullRequestsAreOpen(t *testing.T) {
	const open, polls, requestsOfALook = 6, 10, 5
	b := newBed(t)
	forge := b.GitHub()
	p, proxy := newBoard(b, "GW", b.Plane()), b.Proxy(forge)
	p.serveWith(forge, "pull_request: {forge: "+forge.Setting(proxy.URL())+"}")
	for range open {
		n := p.queue("Work")
		p.answer(n, 1, "[review]")
		p.until(n, "review", testbed.Reviewer)
	}
	from, looks, most := len(proxy.Requests()), 0, 0
	b.Until("there have been polls in which nothing changed", func() bool {
		quiet := 0
		looks, most = 0, 0
		for _, request := range proxy.Requests()[from:] {
			looks++
			if strings.HasSuffix(request.Path, "/pulls") {
				most, quiet = max(most, looks-1), quiet+1
				if looks-1 > requestsOfALook {
					most, quiet = 0, 0
				}
				looks = 0
			}
		}
		return quiet >= polls
	})
	equal(t, "checks are still looked at", most > 0, true)
}

func TestAPullRequestThatIsReopenedAndMergedWhileNoServerRunsEndsItsIssue(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	p := newBoard(b, "GW", forge)
	p.serveWith(forge, "pull_request: true")
	n := p.queue("Paint the shed")
	p.answer(n, 1, "[review]")
	p.until(n, "review", testbed.Reviewer)
	number := forge.Pulls()[0].Number
	forge.ClosePull(number)
	p.until(n, "waiting", testbed.Maintainer)
	b.Must("server", "stop")
	forge.ReopenPull(number)
	forge.Merge(number)
	// Only the first list is answered. Later ones reach back a minute, and so would show a merge this recent.
	var lists atomic.Int32
	p.proxy.Down(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/pulls") && lists.Add(1) > 1 })
	b.Server()
	p.untilFreed(n)
}

func TestAProjectIsKeptWhileWorkIsOnItsWayToAPullRequest(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	p, pause := newBoard(b, "GW", forge), b.PauseAt("before-pull-request")
	p.serveWith(forge, "pull_request: true")
	p.answer(p.queue("Paint the shed"), 1, "[review]")
	pause.Reached()
	exits(t, b.Run("config", "apply", "-f", b.Write("next.yaml", scriptedAgent)), 1, "leaves out project GW")
}
