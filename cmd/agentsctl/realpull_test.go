//go:build integration

package main

import (
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAPullRequestOnGitHubGoesThroughReviewWhileLeadersAreKilled(t *testing.T) {
	b, c := newCluster(t)
	goesThroughReview(t, b, c, b.GitHub())
}

func goesThroughReview(t *testing.T, b *testbed.Bed, c *testbed.Cluster, forge testbed.Forge) {
	t.Helper()
	p, sshd := newBoard(b, "GW", forge), b.SSHD("box")
	model := b.Model(
		testbed.Reply{Run: "echo blue > shed"}, testbed.Reply{Say: "[review] Painted."},
		testbed.Reply{Run: "echo dry >> shed"}, testbed.Reply{Say: "[review] Dried."},
		testbed.Reply{Run: "echo green >> shed"}, testbed.Reply{Say: "[review] Repainted."})
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + model.Env(sshd) + gitEnv(forge) + "agents: {codex: {model: gpt-5.5}}\nprojects:\n" +
		p.project("terminal: box, agent: codex", "source: "+forge.Source(), "pull_request: true"))
	b.Must("project", "setup", "GW")
	// killAt loses a leader at each of some points, which cause leads to.
	killAt := func(cause func(), points ...string) {
		var paused []testbed.Failpoint
		for _, point := range points {
			paused = append(paused, b.PauseAt(point))
		}
		cause()
		for _, point := range paused {
			point.Reached()
			c.FailOver()
			point.Release()
		}
	}
	var n int
	untilReview := func(comments int) {
		p.untilNotices(n, "To send it back", comments)
		p.until(n, "review", testbed.Reviewer)
		b.Until("the outbox is empty", func() bool { return b.Issue(p.key(n)).Outbox == 0 })
	}

	opened := p.proxy.HoldReply(testbed.OpensPull)
	killAt(func() { n = p.queue("Paint the shed") }, "after-PushBranch")
	opened.Reached()
	c.FailOver()
	opened.Release()
	untilReview(1)
	pull, workspace := forge.Pulls()[0], b.Issue(p.key(n)).Workspace

	killAt(func() { forge.Status(pull.Head, "ci/paint", "failure", "The paint is wet.") }, "after-comment", "after-launch", "after-pull-request")
	untilReview(2)
	killAt(func() {
		forge.RequestChanges(testbed.Reviewer, pull.Number, "Too blue.", testbed.Remark{Path: "shed", Line: 1, Body: "Make it green."})
	}, "after-move", "after-PushBranch")
	untilReview(3)
	equal(t, "commits", len(forge.Log(pull.Branch)), 4)
	killAt(func() { forge.Merge(pull.Number) }, "after-comment")
	p.untilFreed(n)

	equal(t, "pull requests", len(forge.Pulls()), 1)
	equal(t, "what was merged", forge.File(testbed.DefaultBranch, "shed"), "blue\ndry\ngreen\n")
	equal(t, "the workspace exists", b.Exists(workspace), false)
	equal(t, "rounds", p.told(n), "1:Started 1:Result 2:Started 2:Result 3:Started 3:Result")
	for text, count := range map[string]int{"Opened pull": 1, "Updated pull": 2, "needs work": 2, "was merged": 1} {
		equal(t, "comments with "+text, p.notices(n, text), count)
	}
	requests := model.Requests()
	equal(t, "requests to the model", len(requests), 6)
	equal(t, "the thread", requests[5].Thread, requests[0].Thread)
	contains(t, requests[2].Body, "ci/paint", "The paint is wet.", testbed.StatusURL("ci/paint"))
	contains(t, requests[4].Body, "Too blue.", "shed, line 1", "Make it green.")
	equal(t, "times that the check was given", strings.Count(requests[5].Body, "The paint is wet."), 1)
}

// These cases share one server, which is slow to start.
func TestPullRequestsAreOpenedOnGitea(t *testing.T) {
	server := newBed(t).Gitea()
	t.Run("for an issue in Plane", func(t *testing.T) {
		b := newBed(t)
		deliversFromPlane(t, b, server.Another(b))
	})
	t.Run("for a plan whose checkout was uploaded", func(t *testing.T) {
		b := newBed(t)
		gitea := server.Another(b)
		offersACheckout(t, b, gitea, gitea.Source(), "terminals:\n"+b.SSHD("box").Terminal("box"), "terminal: box\n")
	})
}

// gatedHooks note their starts, print, and end when the test creates a file with their name.
const gatedHooks = `hooks:
      after_create: &hook |
        echo "$AGENTS_HOOK" >> "$BED/starts"; echo "$AGENTS_HOOK of $AGENTS_ISSUE in ${PWD##*/}"; echo $$ > "$BED/$AGENTS_HOOK.pid"
        until [ -e "$BED/$AGENTS_HOOK" ]; do sleep 0.02; done
      before_run: *hook
      after_run: *hook
      before_remove: *hook`

func TestAFailoverRunsNoHookTwice(t *testing.T) {
	b, c := newCluster(t)
	forge := b.GitHub()
	p := newBoard(b, "GW", forge)
	b.Configure(quick + scriptedAgent + "terminals:\n" + b.SSHD("box").Terminal("box") + "projects:\n" +
		p.project("terminal: box, agent: script", "source: "+forge.Source(), "pull_request: true", gatedHooks))
	b.Must("project", "setup", "GW")
	n := p.queue("Paint the shed")
	p.answer(n, 3, "[review]")
	for _, hook := range []string{"after_create", "before_run", "after_run", "before_remove"} {
		if hook == "before_remove" {
			p.until(n, "review", testbed.Reviewer)
			forge.Merge(forge.Pulls()[0].Number)
		}
		b.PID(hook + ".pid")
		ended := b.PauseAt("after-exit")
		b.Write(hook, "")
		ended.Reached()
		c.FailOver()
		ended.Release()
	}
	p.untilFreed(n)
	equal(t, "starts", starts(b), "after_create before_run "+p.run(n, 3)+" after_run before_remove")
	logs := b.Must("logs", p.key(n)).Stdout
	for _, hook := range []string{"after_create", "before_run", "after_run", "before_remove"} {
		contains(t, logs, "==> hook "+hook, hook+" of "+p.key(n)+" in "+p.key(n))
	}
}
