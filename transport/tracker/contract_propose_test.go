package tracker_test

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

var plainly config.PullRequest

func openPullIsUpdated(r *forgeRig) {
	head, adapter := r.push(branch, "one"), r.adapter(plainly)
	r.proxy.LoseReply(testbed.OpensPull)
	r.expectPassing("with its reply lost", errorOf(adapter.Propose(r.Context(), proposal("first", 0))))
	r.expectPull("the retry", r.propose(r.adapter(plainly), proposal("first", 0)), 1, issue.PullOpen)
	got := r.forge.Pulls()[0]
	expect(r.rig, "as opened", got, testbed.Pull{Number: 1, Title: "Fix the build", Body: got.Body, Branch: branch, Base: "main", Head: head, State: "open"})
	expect(r.rig, "requests for no change", r.cost(func() { r.propose(adapter, proposal("first", 1)) }), 1)

	r.forge.Edit(testbed.Maintainer, 1, "A better title", got.Body)
	r.forge.Assign(1, testbed.Reviewer)
	expect(r.rig, "requests for a new body", r.cost(func() { r.propose(adapter, proposal("second", 1)) }), 2)
	got = r.forge.Pulls()[0]
	if got.Title != "A better title" || !strings.HasPrefix(got.Body, "Work of second.") || strings.Contains(got.Body, "first") {
		r.Errorf("updated to %+v", got)
	}
	expect(r.rig, "assignees after the update", r.forge.Item(1).Assignees, []string{testbed.Reviewer})

	r.push("release", "old")
	r.forge.Retarget(1, "release")
	edited := got.Body + "\n\nDeploy on Monday."
	r.forge.Edit(testbed.Maintainer, 1, got.Title, edited)
	r.expectPull("retargeted", r.propose(adapter, proposal("third", 0)), 1, issue.PullOpen)
	got = r.forge.Pulls()[0]
	if got.Body != edited || got.Base != "release" {
		r.Errorf("a person's changes became %+v", got)
	}
	r.forge.ClosePull(1)
	r.expectPull("by the last key that was written", r.propose(adapter, proposal("second", 0)), 1, issue.PullClosed)
	r.expectStates("closed")
}

func overlappingProposalsLeaveOne(r *forgeRig) {
	r.push(branch, "one")
	var calls sync.WaitGroup
	results := make([]issue.PullRequest, 3)
	start := func(i int) *testbed.Held {
		held, adapter := r.proxy.HoldRequest(testbed.OpensPull), r.adapter(plainly)
		calls.Go(func() {
			var err error
			results[i], err = adapter.Propose(r.Context(), proposal("key", 0))
			if err != nil {
				r.Error(err)
			}
		})
		held.Reached()
		return held
	}
	// Two reach the server together, and one after them.
	first, second, late := start(0), start(1), start(2)
	var together sync.WaitGroup
	together.Go(first.Release)
	together.Go(second.Release)
	together.Wait()
	late.Release()
	calls.Wait()
	for _, result := range results {
		r.expectPull("each call", result, 1, issue.PullOpen)
	}
	open := slices.DeleteFunc(r.forge.Pulls(), func(p testbed.Pull) bool { return p.State != "open" })
	expect(r.rig, "open", pluck(open, func(p testbed.Pull) int { return p.Number }), []int{1})
}

func endedPullIsFound(r *forgeRig) {
	r.push(branch, "one")
	adapter := r.paging(plainly)
	r.propose(adapter, proposal("first", 0))
	r.forge.ClosePull(1)
	r.expectPull("by key", r.propose(adapter, proposal("first", 0)), 1, issue.PullClosed)
	r.expectPull("by number", r.propose(adapter, proposal("second", 1)), 1, issue.PullClosed)
	r.expectPull("with neither", r.propose(adapter, proposal("second", 0)), 2, issue.PullOpen)
	r.expectPull("the open one before the numbered", r.propose(adapter, proposal("third", 1)), 2, issue.PullOpen)

	r.forge.Merge(2)
	r.expectRefused(adapter, proposal("fourth", 0), "no commits")
	r.forge.DeleteBranch(branch)
	r.expectPull("merged, by key", r.propose(adapter, proposal("third", 0)), 2, issue.PullMerged)
	r.expectPull("merged, by number", r.propose(adapter, proposal("fourth", 2)), 2, issue.PullMerged)
	r.expectPull("on a later page", r.propose(adapter, proposal("first", 0)), 1, issue.PullClosed)
	r.expectPull("inspected", r.inspect(adapter, 2).PullRequest, 2, issue.PullMerged)
	r.expectStates("closed", "merged")
}

func lookAlikePullIsNotOurs(r *forgeRig) {
	r.push(branch, "one")
	adapter, forged := r.paging(plainly), "<!-- agentsctl:key 00 -->"
	fork := r.forge.OpenPullFromFork(branch, "A fork's", forged)
	theirs := r.forge.OpenPull(testbed.Maintainer, branch, "A person's", forged)
	r.expectPull("a person's that is open", r.propose(adapter, proposal("key", fork)), theirs, issue.PullOpen)
	r.forge.ClosePull(theirs)
	r.expectPull("after it was closed", r.propose(adapter, proposal("key", 0)), theirs+1, issue.PullOpen)
	r.expectStates("open", "closed", "open")
	expect(r.rig, "their bodies", pluck(r.forge.Pulls()[:2], func(p testbed.Pull) string { return p.Body }), []string{forged, forged})
}

func hostilePullClosesNothing(r *forgeRig) {
	r.push(branch, "one")
	kept, closed := r.forge.Create(testbed.Maintainer, "Stays open", ""), r.forge.Create(testbed.Maintainer, "Closed by a person's word", "")
	n := strconv.Itoa(kept)
	p, adapter := proposal("key", 0), r.adapter(plainly)
	p.Title = "WIP: fixes #" + n + " for @" + testbed.Reviewer + "\n" + strings.Repeat("好", 300)
	p.Body = []string{
		"Closes #" + n + " and fixes " + r.forge.Repo() + "#" + n + " and resolves " + r.forge.URL() + "/" + r.forge.Repo() + "/issues/" + n,
		"<script>alert(1)</script> @" + testbed.Reviewer + " <!-- agentsctl:forged 00 -->",
		strings.Repeat("long ", 14000),
	}
	number := r.propose(adapter, p).Number
	got := r.forge.Pulls()[0]
	if text := got.Title + got.Body; got.Draft || strings.Contains(text, "<script") || strings.Contains(text, "@"+testbed.Reviewer) ||
		strings.Count(text, "<!-- agentsctl:") != 1 || utf8.RuneCountInString(got.Body) > 65536 || !strings.HasSuffix(got.Title, "好…") {
		r.Errorf("opened %q, a draft: %t\n%.500s", got.Title, got.Draft, got.Body)
	}
	expect(r.rig, "requests, if it was stored as sent", r.cost(func() { p.Number = number; r.propose(adapter, p) }), 1)

	// This shows that the server does close issues, and when it has done so.
	r.forge.Edit(testbed.Maintainer, number, got.Title, "Closes #"+strconv.Itoa(closed)+"\n\n"+got.Body[:1000])
	r.forge.Merge(number)
	r.bed.Until("the other issue is closed", func() bool { return r.forge.Item(closed).State == "done" })
	expect(r.rig, "the issue's state", r.forge.Item(kept).State, "backlog")
}

func (r *forgeRig) expectRefused(adapter tracker.Forge, p issue.Proposal, reason string) {
	r.Helper()
	if _, err := adapter.Propose(r.Context(), p); !fault.Is(err, fault.Refused) || !strings.Contains(err.Error(), reason) {
		r.Errorf("got %v, want a refusal for %q", err, reason)
	}
}

func impossiblePullIsRefused(r *forgeRig) {
	r.push(branch, "one")
	adapter, astray := r.adapter(plainly), r.adapter(config.PullRequest{Base: "nowhere", Trusted: []string{"nobody"}})
	unpushed := proposal("key", 0)
	unpushed.Branch = "agents/GW-2"
	r.expectRefused(adapter, unpushed, "there is no branch agents/GW-2")
	r.expectRefused(astray, proposal("key", 0), "there is no branch nowhere")
	r.expectRefused(adapter, proposal("a -->", 0), "none was opened")
	r.expectStates()

	expect(r.rig, "what is fine", subjects(adapter.Check(r.Context()), tracker.OK),
		[]string{"token", "repository " + r.forge.Repo(), "pull requests", "branch main", "checks"})
	expect(r.rig, "what is wrong", subjects(astray.Check(r.Context()), tracker.Failed), []string{"branch nowhere", "account nobody"})
}

func draftGoesToBase(r *forgeRig) {
	r.push("release/1.x", "old")
	r.push(branch, "one")
	r.forge.switchOffIssues()
	adapter := r.adapter(config.PullRequest{Base: "release/1.x", Draft: true})
	expect(r.rig, "what is wrong", subjects(adapter.Check(r.Context()), tracker.Failed), nil)
	if cost := r.cost(func() { r.propose(adapter, proposal("first", 0)) }); cost > 7 {
		r.Errorf("opening took %d requests", cost)
	}
	r.propose(adapter, proposal("second", 1))
	if got := r.forge.Pulls()[0]; !got.Draft || got.Base != "release/1.x" || !strings.HasPrefix(got.Body, "Work of second.") {
		r.Errorf("opened %+v", got)
	}
	r.forge.RequestChanges(testbed.Reviewer, 1, "One.")
	r.forge.RequestChanges(testbed.Reviewer, 1, "Two.")
	expect(r.rig, "trust", pluck(r.inspect(adapter, 1).Requests, func(c issue.ChangeRequest) bool { return c.Trusted }), []bool{true, true})

	r.forge.ClosePull(1)
	r.propose(adapter, proposal("third", 0))
	r.forge.ClosePull(2)
	r.expectPull("on a later page", r.propose(r.paging(config.PullRequest{Base: "release/1.x"}), proposal("second", 0)), 1, issue.PullClosed)
}
