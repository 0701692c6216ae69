package tracker_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

func inspectionIsCurrent(r *forgeRig) {
	old, adapter := r.push(branch, "one"), r.adapter(plainly)
	pull := r.propose(adapter, proposal("key", 0))
	expect(r.rig, "at first", r.inspect(adapter, 1), issue.Inspection{PullRequest: pull, Head: old})
	for _, s := range [][2]string{
		{"unit", "success"}, {"unit", "failure"}, {"lint", "error"}, {"rerun", "failure"}, {"rerun", "pending"}, {"flaky", "failure"}, {"flaky", "success"},
	} {
		r.forge.Status(old, s[0], s[1], "It says "+s[1])
	}
	if cost := r.cost(func() { r.inspect(adapter, 1) }); cost > 4 {
		r.Errorf("with no reviews, it took %d requests", cost)
	}

	remarks := []testbed.Remark{{Path: "work.txt", Line: 3, Body: "Why?"}, {Path: "work.txt", Line: 1, Body: "Rename."}}
	r.forge.RequestChanges(testbed.Reviewer, 1, "Dismissed, then asked again.")
	r.forge.Dismiss(1, testbed.Reviewer)
	r.forge.RequestChanges(testbed.Reviewer, 1, "First.", remarks...)
	r.forge.Review(testbed.Reviewer, 1, "Only a comment.", testbed.Remark{Path: "work.txt", Line: 2, Body: "Nice."})
	r.forge.RequestChanges(testbed.Reviewer, 1, "Second.")
	r.forge.RequestChanges(testbed.Maintainer, 1, "Approved later.")
	r.forge.Approve(testbed.Maintainer, 1)
	r.forge.Approve(testbed.Outsider, 1)
	r.forge.RequestChanges(testbed.Outsider, 1, "A stranger's wish.")
	r.forge.RequestChanges(testbed.OtherBot, 1, "Asked twice.")
	r.forge.RequestChanges(testbed.OtherBot, 1, "Dismissed.")
	r.forge.Dismiss(1, testbed.OtherBot)

	got := r.inspect(adapter, 1)
	ids := pluck(got.Requests, func(c issue.ChangeRequest) string { return c.ID })
	if len(ids) != 3 || len(slices.Compact(slices.Clone(ids))) != 3 {
		r.Fatalf("got the requests %+v", got.Requests)
	}
	want := issue.Inspection{
		PullRequest: pull, Head: old,
		Failed: []issue.Check{
			{Name: "lint", Detail: "It says error", URL: testbed.StatusURL("lint")},
			{Name: "unit", Detail: "It says failure", URL: testbed.StatusURL("unit")},
		},
		Requests: []issue.ChangeRequest{
			{ID: ids[0], Author: testbed.Reviewer, Trusted: true, Body: "First.", Remarks: []issue.Remark{issue.Remark(remarks[0]), issue.Remark(remarks[1])}},
			{ID: ids[1], Author: testbed.Reviewer, Trusted: true, Body: "Second."},
			{ID: ids[2], Author: testbed.Outsider, Body: "A stranger's wish."},
		},
	}
	expect(r.rig, "reviewed", got, want)
	expect(r.rig, "page by page", r.inspect(r.paging(plainly), 1), want)
	listed := r.inspect(r.adapter(config.PullRequest{Trusted: []string{testbed.Outsider}}), 1)
	expect(r.rig, "trust by a list", pluck(listed.Requests, func(c issue.ChangeRequest) bool { return c.Trusted }), []bool{false, false, true})

	want.Head, want.Failed = r.push(branch, "two"), nil
	r.bed.Until("the pull request has the new commit", func() bool { return r.forge.Pulls()[0].Head == want.Head })
	expect(r.rig, "after a push", r.inspect(adapter, 1), want)

	r.forge.ClosePull(1)
	expect(r.rig, "requests once it is closed", r.cost(func() { got = r.inspect(adapter, 1) }), 1)
	if got.State != issue.PullClosed || got.Requests != nil {
		r.Errorf("once it is closed: %+v", got)
	}
	expect(r.rig, "one that is not there", r.inspect(adapter, 99).PullRequest, issue.PullRequest{Number: 99, State: issue.PullClosed})
}

func changesAreListed(r *forgeRig) {
	r.push(branch, "one")
	adapter := r.adapter(plainly)
	for number := 1; number <= 2; number++ {
		r.propose(adapter, proposal(fmt.Sprint("key", number), 0))
		r.forge.ClosePull(number)
	}
	changed := func(adapter tracker.Forge, since time.Time) (numbers []int, next time.Time) {
		r.Helper()
		changes, next, err := adapter.Changed(r.Context(), since)
		r.must(err)
		for _, change := range changes {
			expect(r.rig, "branch", change.Branch, branch)
			numbers = append(numbers, change.Number)
		}
		return slices.Sorted(slices.Values(numbers)), next
	}
	_, next := changed(adapter, time.Time{})
	if overlap := r.serverTime().Sub(next); overlap <= 0 || overlap > 2*time.Minute {
		r.Errorf("the overlap is %v", overlap)
	}
	all, _ := changed(r.paging(plainly), next.Add(-time.Hour))
	expect(r.rig, "page by page", all, []int{1, 2})

	for _, step := range []struct {
		name string
		do   func()
		want []int
	}{
		{"reopened", func() { r.forge.ReopenPull(1) }, []int{1}},
		{"reviewed", func() { r.forge.RequestChanges(testbed.Reviewer, 1, "No.") }, []int{1}},
		{"merged", func() { r.forge.Merge(1) }, []int{1}},
	} {
		// Starting from the next second leaves out the overlap, in which anything may be listed.
		r.letPass(time.Second)
		since := r.serverTime()
		var numbers []int
		expect(r.rig, "requests when idle", r.cost(func() { numbers, _ = changed(r.paging(plainly), since) }), 1)
		expect(r.rig, "before it was "+step.name, numbers, nil)
		step.do()
		for range 2 { // The caller may have lost the first answer.
			expect(r.rig, "requests", r.cost(func() { numbers, _ = changed(adapter, since) }), 1)
			expect(r.rig, step.name, numbers, step.want)
		}
	}
}

func forgeFailuresPass(r *forgeRig) {
	r.push(branch, "one")
	used, ctx := r.adapter(plainly), r.Context()
	for _, nonsense := range testbed.AllNonsense {
		r.proxy.Answer(nonsense, testbed.AnyWrite)
		r.expectPassing("opening, given "+nonsense.Name, errorOf(used.Propose(ctx, proposal("key", 0))))
	}
	r.proxy.Pass()
	r.propose(used, proposal("key", 0))
	r.forge.RequestChanges(testbed.Reviewer, 1, "No.", testbed.Remark{Path: "work.txt", Line: 1, Body: "Here."})

	allFail := func(when string) {
		r.Helper()
		for _, adapter := range []tracker.Forge{used, r.adapter(plainly)} {
			r.expectPassing(when+", Propose", errorOf(adapter.Propose(ctx, proposal("key", 0))))
			r.expectPassing(when+", Propose by number", errorOf(adapter.Propose(ctx, proposal("key", 1))))
			r.expectPassing(when+", Inspect", errorOf(adapter.Inspect(ctx, 1)))
			_, _, err := adapter.Changed(ctx, time.Unix(1, 0))
			r.expectPassing(when+", Changed", err)
			if findings := adapter.Check(ctx); len(withOutcome(findings, tracker.Failed)) == 0 || r.holdsToken(fmt.Sprint(findings)) {
				r.Errorf("%s, Check: %+v", when, findings)
			}
		}
	}
	endsIn := func(suffix string) testbed.Match {
		return func(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, suffix) }
	}
	for _, nonsense := range testbed.AllNonsense {
		r.proxy.Answer(nonsense)
		allFail("given " + nonsense.Name)
		// The requests before each of these succeed, or their failure would hide how it is checked.
		for _, suffix := range []string{"/status", "/reviews", "/comments"} {
			r.proxy.Answer(nonsense, endsIn(suffix))
			r.expectPassing("given "+nonsense.Name+" for "+suffix, errorOf(used.Inspect(ctx, 1)))
		}
		r.proxy.Answer(nonsense, endsIn("/pulls"))
		r.expectPassing("given "+nonsense.Name+" for the list", errorOf(used.Propose(ctx, proposal("key", 0))))
		r.proxy.Answer(nonsense, testbed.AnyWrite)
		r.expectPassing("updating, given "+nonsense.Name, errorOf(used.Propose(ctx, proposal("next", 1))))
	}
	r.proxy.Down()
	allFail("down")
	r.proxy.Pass()

	file := r.project().Tracker.TokenFile
	r.bed.Write(file, wrongToken)
	r.expectPassing("with a bad token, Propose", errorOf(used.Propose(ctx, proposal("key", 1))))
	r.expectPassing("with a bad token, Inspect", errorOf(used.Inspect(ctx, 1)))
	expect(r.rig, "with a bad token, Check", subjects(used.Check(ctx), tracker.Failed), []string{"token"})
	r.bed.Write(file, r.forge.Token())
	r.expectPull("afterwards", r.propose(used, proposal("next", 0)), 1, issue.PullOpen)
	expect(r.rig, "change requests afterwards", len(r.inspect(used, 1).Requests), 1)

	r.server.hide()
	allFail("hidden")
	r.expectStates("open")
}
