package tracker_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/issue"
)

// everything asks List for a full listing.
var everything time.Time

func statesReadBack(r *rig) {
	adapter, names := r.ready(), r.project().States
	number := r.server.Create(testbed.Maintainer, "Fix the build", "It is red.")
	for _, state := range []issue.State{issue.Backlog, issue.Todo, issue.InProgress, issue.Waiting, issue.Review, issue.Done, issue.Todo} {
		r.server.Move(number, string(state))
		item, description, err := adapter.Item(r.Context(), issue.Ref{Number: number})
		r.must(err)
		expect(r, "state", item.State, state)
		expect(r, "text", []string{item.Title, description}, []string{"Fix the build", "It is red."})
		if item.Number != number || item.StateName == "" || item.Version == "" || !strings.HasPrefix(item.URL, "http") {
			r.Errorf("something is missing from %+v", item)
		}
		if slices.Contains(issue.Workflow[:], state) {
			expect(r, "its name", item.StateName, issue.Named(names, state))
			_, listed := r.list(adapter, everything)
			expect(r, "as listed", listed[number], item)
		}
	}
}

func prioritiesReadBack(r *rig) {
	adapter, number := r.ready(), r.queue(testbed.Maintainer)
	expect(r, "at first", r.item(adapter, number).Priority, issue.NoPriority)
	for name, priority := range map[string]issue.Priority{"low": issue.Low, "medium": issue.Medium, "high": issue.High, "urgent": issue.Urgent} {
		r.server.Prioritize(number, name)
		expect(r, name, r.item(adapter, number).Priority, priority)
	}
}

func labelsAndAssigneesReadBack(r *rig) {
	adapter, number := r.ready(), r.queue(testbed.Maintainer)
	r.list(adapter, everything) // The labels below are newer than anything that it remembers.
	r.server.Label(number, "model:gpt-5", "数据库", "area/api, v2", "budget:30m")
	r.server.Assign(number, testbed.OtherBot, testbed.Reviewer, testbed.Bot)
	_, listed := r.list(adapter, everything)
	for _, item := range []issue.Item{listed[number], r.item(adapter, number)} {
		expect(r, "labels", item.Labels, []string{"area/api, v2", "budget:30m", "model:gpt-5", "数据库"})
		expect(r, "assignees", item.Assignees, []string{testbed.Bot, testbed.Reviewer, testbed.OtherBot})
	}

	r.server.Label(number)
	r.server.Assign(number)
	if item := r.item(adapter, number); len(item.Labels)+len(item.Assignees) > 0 {
		r.Errorf("with both cleared: %+v", item)
	}
}

func accountsAreSpelledAsConfigured(r *rig) {
	adapter, number := r.ready("owner: REVIEWER"), r.queue(testbed.Maintainer)
	moved := r.move(adapter, number, issue.StateChange{To: issue.Review, Assignee: "REVIEWER"})
	expect(r, "assignees", moved.Assignees, []string{"REVIEWER"})
	expect(r, "the tracker's assignees", r.server.Item(number).Assignees, []string{testbed.Reviewer})
}

// fillPages opens more issues than one request can list.
func (r *rig) fillPages() (numbers []int) {
	for i := range r.server.pageSize + 3 {
		number := r.server.Create(testbed.Maintainer, fmt.Sprint("Item ", i), "")
		r.server.Move(number, string(issue.Workflow[i%len(issue.Workflow)]))
		numbers = append(numbers, number)
	}
	return numbers
}

func longListingIsWhole(r *rig) {
	adapter := r.ready()
	empty, _ := r.list(adapter, everything)
	expect(r, "issues of a new project", len(empty.Items), 0)
	numbers := r.fillPages()
	for _, since := range []time.Time{everything, empty.Next} {
		before := len(r.proxy.Requests())
		listing, listed := r.list(adapter, since)
		if requests := len(r.proxy.Requests()) - before; listing.Pages < 2 || listing.Pages > requests {
			r.Errorf("it counted %d pages in %d requests", listing.Pages, requests)
		}
		for i, number := range numbers {
			if got, want := listed[number].State, issue.Workflow[i%len(issue.Workflow)]; got != want {
				r.Fatalf("since %v, issue %d is listed in %q, not %q", since, number, got, want)
			}
		}
	}
}

func listingShowsChanges(r *rig) {
	adapter, number := r.ready(), r.queue(testbed.Maintainer)
	last, items := r.list(adapter, everything)
	for _, change := range []struct {
		name string
		make func()
		want issue.State
	}{
		{"a move", func() { r.server.Move(number, "waiting") }, issue.Waiting},
		{"a comment", func() { r.server.Comment(testbed.Maintainer, number, "Go on.") }, issue.Waiting},
		{"an edit", func() { r.server.Edit(testbed.Maintainer, number, "Fix the build", "It is still red.") }, issue.Waiting},
		{"a move out of the workflow", func() { r.server.Move(number, "backlog") }, issue.Backlog},
		{"a close", func() { r.server.Move(number, "done") }, issue.Done},
	} {
		before := items[number].Version
		expect(r, "the version before "+change.name, r.item(adapter, number).Version, before)
		if r.server.advance != nil {
			r.server.advance(time.Hour) // Out of the overlap, and far from our own clock.
			last, _ = r.list(adapter, last.Next)
		}
		change.make()
		last, items = r.list(adapter, last.Next)
		if item := items[number]; item.State != change.want || item.Version == before {
			r.Fatalf("after %s to version %s, it is listed as %+v", change.name, before, item)
		}
	}
}

func idleListingIsCheap(r *rig) {
	adapter := r.ready()
	r.queue(testbed.Outsider)
	if r.server.advance != nil { // On a real server, they would be within the overlap.
		r.fillPages()
		r.server.advance(time.Hour)
	}
	listing, _ := r.list(adapter, everything)
	const polls = 5
	before := len(r.proxy.Requests())
	for range polls {
		listing, _ = r.list(adapter, listing.Next)
		expect(r, "pages", listing.Pages, 1)
	}
	if requests := r.proxy.Requests()[before:]; len(requests) > polls+1 {
		r.Errorf("%d idle polls took %v", polls, requests)
	}
}

func deletedItemIsGone(r *rig) {
	adapter, number := r.ready(), r.queue(testbed.Maintainer)
	seen := r.item(adapter, number).Ref
	r.server.Delete(number)
	for _, ref := range []issue.Ref{seen, {Number: number}, {Number: number + 100}} {
		item, _, err := adapter.Item(r.Context(), ref)
		r.must(err)
		expect(r, fmt.Sprint("the state of ", ref), item.State, issue.Gone)
		expect(r, "its number", item.Number, ref.Number)
	}
	listing, _ := r.list(adapter, everything)
	expect(r, "issues listed", len(listing.Items), 0)
}

func blockersLeaveOutDone(r *rig) {
	adapter := r.ready()
	ref := r.item(adapter, r.queue(testbed.Maintainer)).Ref
	blockers := func() []int {
		found, err := adapter.Blockers(r.Context(), ref)
		r.must(err)
		if slices.ContainsFunc(found, func(b issue.Blocker) bool { return b.Name == "" }) {
			r.Errorf("a blocker has no name: %+v", found)
		}
		return slices.Sorted(slices.Values(pluck(found, func(b issue.Blocker) int { return b.Number })))
	}
	expect(r, "at first", blockers(), nil)

	first, second, later := r.server.Create(testbed.Maintainer, "First", ""), r.queue(testbed.Maintainer), r.queue(testbed.Maintainer)
	r.server.Block(ref.Number, first)
	r.server.Block(ref.Number, second)
	r.server.Block(later, ref.Number)
	r.server.Move(second, "review")
	expect(r, "blocked by two", blockers(), []int{first, second})
	r.server.Move(second, "done")
	expect(r, "with one done", blockers(), []int{first})
	r.server.Delete(first)
	expect(r, "with the other deleted", blockers(), nil)
}
