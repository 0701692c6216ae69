package tracker_test

import (
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/issue"
)

func keys(comments []issue.Comment) []string {
	return pluck(comments, func(c issue.Comment) string { return c.Key })
}

// expectAt checks what Move returned, and what people see.
func (r *rig) expectAt(moved issue.Item, state issue.State, assignees ...string) {
	r.Helper()
	seen := r.server.Item(moved.Number)
	expect(r, "state, as returned and as seen", []issue.State{moved.State, issue.State(seen.State)}, []issue.State{state, state})
	expect(r, "assignees, as returned and as seen", [][]string{moved.Assignees, seen.Assignees}, [][]string{assignees, assignees})
}

func moveSetsStateAndAssignee(r *rig) {
	adapter, number := r.ready("owner: "+testbed.Reviewer), r.queue(testbed.Maintainer)
	r.server.Assign(number, testbed.Bot, testbed.OtherBot)
	r.server.Label(number, "bug", "model:x")
	r.server.Prioritize(number, "high")
	before := r.item(adapter, number)

	r.expectAt(r.move(adapter, number, issue.StateChange{To: issue.InProgress}), issue.InProgress, testbed.Bot, testbed.OtherBot)
	for _, state := range []issue.State{issue.Review, issue.Review, issue.Waiting, issue.Todo} {
		moved := r.move(adapter, number, issue.StateChange{To: state, Assignee: testbed.Reviewer})
		r.expectAt(moved, state, testbed.Reviewer)
		expect(r, "labels", moved.Labels, before.Labels)
		expect(r, "priority", moved.Priority, issue.High)
		expect(r, "the issue as read again", r.item(adapter, number), moved)
	}
}

func moveSurvivesLostReply(r *rig) {
	adapter, number := r.ready("owner: "+testbed.Reviewer), r.queue(testbed.Maintainer)
	item, move := r.item(adapter, number), issue.StateChange{To: issue.Review, Assignee: testbed.Reviewer}
	r.proxy.LoseReply(testbed.AnyWrite)
	_, err := adapter.Move(r.Context(), item, move)
	r.expectPassing("Move", err)
	// Cut off anywhere, it must not leave the issue in Todo under another account.
	if seen := r.server.Item(number); seen.State == "todo" && !slices.Equal(seen.Assignees, []string{testbed.Bot}) {
		r.Errorf("the assignee changed before the state: %+v", seen)
	}
	r.expectAt(r.move(adapter, number, move), issue.Review, testbed.Reviewer)
}

func moveToStrangerKeepsAssignees(r *rig) {
	r.ready()
	for _, account := range []string{testbed.Stranger, "no-such-account"} {
		adapter, number := r.connect("owner: "+account), r.queue(testbed.Maintainer)
		r.server.Assign(number, testbed.Bot, testbed.OtherBot)
		r.expectAt(r.move(adapter, number, issue.StateChange{To: issue.Waiting, Assignee: account}), issue.Waiting, testbed.Bot, testbed.OtherBot)
	}
}

func keyIsPostedOnce(r *rig) {
	adapter := r.ready()
	ref := r.item(adapter, r.queue(testbed.Maintainer)).Ref
	expect(r, "existed at first", r.post(adapter, ref, "GW-1-1:result", "Done."), false)
	expect(r, "existed the second time", r.post(adapter, ref, "GW-1-1:result", "Done, in other words."), true)
	expect(r, "existed after a restart", r.post(r.connect(), issue.Ref{Number: ref.Number}, "GW-1-1:result", "Done."), true)
	expect(r, "a key that begins another existed", r.post(adapter, ref, "GW-1-1", "Started."), false)

	comments := r.comments(adapter, ref)
	expect(r, "keys", keys(comments), []string{"GW-1-1:result", "GW-1-1"})
	expect(r, "bodies", pluck(comments, func(c issue.Comment) string { return c.Body }), []string{"Done.", "Started."})
	seen := pluck(r.server.Item(ref.Number).Comments, func(c testbed.Comment) string { return c.Author + ": " + c.Text })
	expect(r, "what people read", seen, []string{"controller: Done.", "controller: Started."})

	other := r.item(adapter, r.queue(testbed.Maintainer)).Ref
	expect(r, "existed on another issue", r.post(adapter, other, "GW-1-1", "Started."), false)
}

func postSurvivesLostReply(r *rig) {
	adapter := r.ready()
	ref := r.item(adapter, r.queue(testbed.Maintainer)).Ref
	r.proxy.LoseReply(testbed.PostsComment)
	_, err := adapter.Post(r.Context(), ref, "result", []string{"Done."})
	r.expectPassing("Post", err)
	expect(r, "existed", r.post(adapter, ref, "result", "Done."), true)
	expect(r, "comments", len(r.server.Item(ref.Number).Comments), 1)
}

// racingPostsCanBeTidied has an old leader's post arrive after the new leader's.
func racingPostsCanBeTidied(r *rig) {
	old, current := r.ready(), r.connect()
	ref := r.item(old, r.queue(testbed.Maintainer)).Ref
	held := r.proxy.HoldRequest(testbed.PostsComment)
	var late errgroup.Group
	var lateExisted bool
	late.Go(func() (err error) {
		lateExisted, err = old.Post(r.Context(), ref, "result", []string{"Late."})
		return err
	})
	held.Reached()
	expect(r, "existed", r.post(current, ref, "result", "Prompt."), false)
	held.Release()
	r.must(late.Wait())

	comments, want := r.comments(current, ref), []string{"result", "result"}
	if lateExisted { // The server itself turned it away.
		want = want[:1]
	}
	expect(r, "keys", keys(comments), want)
	for _, duplicate := range comments[1:] {
		r.must(current.DeleteComment(r.Context(), ref, duplicate.ID))
	}
	expect(r, "what is left", pluck(r.server.Item(ref.Number).Comments, func(c testbed.Comment) string { return c.Text }), []string{"Prompt."})

	for range 2 {
		r.must(current.DeleteComment(r.Context(), ref, comments[0].ID))
	}
	expect(r, "existed once deleted", r.post(current, ref, "result", "Again."), false)
}

// sourceOf returns what the tracker would store for a comment of ours on an issue, and leaves none there.
func (r *rig) sourceOf(ref issue.Ref, key string) string {
	r.Helper()
	adapter := r.connect()
	r.post(adapter, ref, key, "[worker] Done.")
	source := r.server.Item(ref.Number).Comments[0].Source
	r.must(adapter.DeleteComment(r.Context(), ref, r.comments(adapter, ref)[0].ID))
	return source
}

func lookAlikeHasNoKey(r *rig) {
	adapter := r.ready()
	ref := r.item(adapter, r.queue(testbed.Maintainer)).Ref
	source := r.sourceOf(ref, "result")
	r.server.Comment(testbed.Outsider, ref.Number, source)
	r.server.Comment(testbed.Maintainer, ref.Number, source)
	expect(r, "existed", r.post(adapter, ref, "result", "[worker] Done."), false)
	expect(r, "keys", keys(r.comments(adapter, ref)), []string{"", "", "result"})
}

func manyCommentsAreWhole(r *rig) {
	adapter := r.ready()
	ref := r.item(adapter, r.queue(testbed.Maintainer)).Ref
	r.post(adapter, ref, "first", "First")
	want := []string{"First"}
	for i := range r.server.pageSize {
		want = append(want, fmt.Sprint("Comment ", i))
		r.server.Comment(testbed.Maintainer, ref.Number, want[i+1])
	}
	r.post(adapter, ref, "last", "Last")
	expect(r, "bodies", pluck(r.comments(adapter, ref), func(c issue.Comment) string { return c.Body }), append(want, "Last"))
	for _, key := range []string{"first", "last"} {
		expect(r, key+" existed", r.post(adapter, ref, key, "Again"), true)
	}
}

func callsCanOverlap(r *rig) {
	r.ready()
	adapter := r.connect()
	var numbers []int
	var workers errgroup.Group
	for range 4 {
		numbers = append(numbers, r.queue(testbed.Outsider))
	}
	for _, number := range numbers {
		workers.Go(func() error {
			item, _, err := adapter.Item(r.Context(), issue.Ref{Number: number})
			for _, call := range calls(adapter, item, "") {
				if err == nil && call.name != "DeleteComment" {
					err = call.make(r.Context())
				}
			}
			return err
		})
	}
	r.must(workers.Wait())
	for _, number := range numbers {
		if seen := r.server.Item(number); seen.State != "review" || len(seen.Comments) != 1 {
			r.Errorf("issue %d is %+v", number, seen)
		}
	}
}
