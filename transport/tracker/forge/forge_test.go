package forge

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/issue"
)

func read(t *testing.T, tracker *Tracker) issue.Item {
	t.Helper()
	item, _, err := tracker.Item(t.Context(), issue.Ref{Number: 1})
	if err != nil {
		t.Fatal(err)
	}
	return item
}

func TestLabelsGiveTheStateAndThePriority(t *testing.T) {
	for want, labels := range map[string][]string{
		"backlog 0 []":                             nil,
		"todo 0 [bug]":                             {"TODO", "bug"},
		"review 0 []":                              {"todo", "waiting", "review"},
		"backlog 4 [Priority/Critical]":            {"Priority/Critical"},
		"backlog 3 [priority/low priority: high]":  {"priority: high", "priority/low"},
		"backlog 0 [high priority/x priority_low]": {"high", "priority_low", "priority/x"},
	} {
		_, tracker := newMemoryServer(labels...)
		if item := read(t, tracker); fmt.Sprint(item.State, " ", item.Priority, item.Labels) != want {
			t.Errorf("%q give %+v, want %s", labels, item, want)
		}
	}
}

func TestLabelsThatTheHistoryLacksStartNoWork(t *testing.T) {
	s, tracker := newMemoryServer("review", "todo")
	s.history = nil
	if item := read(t, tracker); item.State != issue.Review {
		t.Errorf("it is in %s", item.State)
	}
}

func TestTheVersionShowsChangesWithinOneSecond(t *testing.T) {
	s, tracker := newMemoryServer()
	seen := []string{read(t, tracker).Version}
	for i, change := range []func(){
		func() { s.issue.Comments++ },
		func() { s.issue.Body = "new" },
		func() { s.issue.Labels = []Label{{Name: "todo"}} },
		func() { s.issue.Assignees = []string{"reviewer"} },
	} {
		change()
		if version := read(t, tracker).Version; slices.Contains(seen, version) {
			t.Errorf("change %d left it at %s", i, version)
		} else {
			seen = append(seen, version)
		}
	}
}

func TestAMoveThatIsCutShortShowsNoThirdStateAndCanBeRepeated(t *testing.T) {
	move := issue.StateChange{To: issue.Review, Assignee: "reviewer"}
	for _, labels := range [][]string{{"bug", "doing"}, {"bug", "todo", "doing"}, {"bug", "review", "todo", "doing"}} {
		for cutAt := 1; cutAt <= 4; cutAt++ {
			s, tracker := newMemoryServer(labels...)
			writes := 0
			s.afterWrite = func() error {
				if now := read(t, tracker); now.State != move.To && (now.State != issue.InProgress || now.Assignees != nil) {
					t.Errorf("from %q, it passed through %+v", labels, now)
				}
				writes++
				if writes == cutAt {
					return errCutOff
				}
				return nil
			}
			moved, err := tracker.Move(t.Context(), read(t, tracker), move)
			if err != nil {
				moved, err = tracker.Move(t.Context(), read(t, tracker), move)
			}
			if got := fmt.Sprint(s.issue.Labels, moved.Assignees, err); got != "[{0 review} {0 bug}] [reviewer] <nil>" {
				t.Errorf("from %q, cut at write %d: %s", labels, cutAt, got)
			}
		}
	}
}

func TestADroppedLabelLeavesTheIssueAsItWas(t *testing.T) {
	s, tracker := newMemoryServer("todo")
	s.dropsLabels = true
	moved, err := tracker.Move(t.Context(), read(t, tracker), issue.StateChange{To: issue.Review, Assignee: "reviewer"})
	if err != nil || moved.State != issue.Todo || moved.Assignees != nil {
		t.Errorf("got %+v: %v", moved, err)
	}
}

func TestAnIssueCanBeMovedToAnyStateFromAny(t *testing.T) {
	_, tracker := newMemoryServer()
	for _, to := range []issue.State{issue.Todo, issue.Done, issue.Waiting, issue.Backlog, issue.Review, issue.Done, issue.Backlog} {
		if moved, err := tracker.Move(t.Context(), read(t, tracker), issue.StateChange{To: to}); err != nil || moved.State != to {
			t.Fatalf("moving to %s gave %+v: %v", to, moved, err)
		}
	}
}

func TestQueueing(t *testing.T) {
	by := func(actor string, kind EventKind, second int) Event {
		return Event{Kind: kind, Actor: actor, Label: "Todo", At: noon.Add(time.Duration(second) * time.Second)}
	}
	queued := by("maintainer", Labeled, 0)
	sound, altered := issue.Queueing{Trusted: true}, issue.Queueing{Trusted: true, Altered: true}
	for name, tc := range map[string]struct {
		history []Event
		updated int
		want    issue.Queueing
	}{
		"never queued":                      {nil, 0, issue.Queueing{}},
		"labelled, assigned, commented":     {[]Event{queued, by("maintainer", Assigned, 5), by("maintainer", OtherEvent, 9)}, 9, sound},
		"stamped in the next second":        {[]Event{queued}, 1, sound},
		"changed with no event":             {[]Event{queued}, 2, altered},
		"retitled":                          {[]Event{queued, by("maintainer", Retitled, 0)}, 0, altered},
		"masked by its author":              {[]Event{queued, by("outsider", OtherEvent, 9)}, 9, altered},
		"masked by anyone else":             {[]Event{queued, by("reviewer", OtherEvent, 9)}, 9, altered},
		"queued again after an edit":        {[]Event{queued, by("outsider", Retitled, 5), by("controller", Assigned, 9)}, 9, sound},
		"assigned by an outsider":           {[]Event{queued, by("outsider", Assigned, 5)}, 5, issue.Queueing{}},
		"another label vouches for nothing": {[]Event{by("outsider", Labeled, 0), {Kind: Labeled, Actor: "maintainer", Label: "bug"}}, 0, issue.Queueing{Altered: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s, tracker := newMemoryServer()
			s.history, s.issue.Updated = tc.history, noon.Add(time.Duration(tc.updated)*time.Second)
			if got, err := tracker.Queueing(t.Context(), issue.Ref{Number: 1}); err != nil || got != tc.want {
				t.Errorf("got %+v, %v; want %+v", got, err, tc.want)
			}
		})
	}
}

func TestWritersAreRememberedButANewOneIsSoonKnown(t *testing.T) {
	s, _ := newMemoryServer()
	now := noon
	p := newPeople(config.Project{}, s, func() time.Time { return now })
	expect := func(login string, want bool, reads int) {
		t.Helper()
		if got, err := p.trusts(t.Context(), login); err != nil || got != want || s.writerReads != reads {
			t.Fatalf("%s: got %t after %d reads, %v; want %t after %d", login, got, s.writerReads, err, want, reads)
		}
	}
	expect("MAINTAINER", true, 1)
	expect("reviewer", true, 1)
	s.writers = []string{"newcomer"}
	expect("newcomer", true, 2)
	expect("outsider", false, 3)
	expect("outsider", false, 3)
	for i := range 50 {
		expect(fmt.Sprint("crowd", i), false, min(4+i, 2+maxWriterRereads))
	}
	s.writers, now = nil, now.Add(peopleTTL)
	expect("newcomer", false, 3+maxWriterRereads)
}

func TestAListReplacesTheWritersButNotTheTokensUser(t *testing.T) {
	s, _ := newMemoryServer()
	p := newPeople(config.Project{Trusted: []string{"Friend"}}, s, time.Now)
	for login, want := range map[string]bool{"friend": true, "Controller": true, "maintainer": false, "": false} {
		if got, err := p.trusts(t.Context(), login); err != nil || got != want || s.writerReads != 0 {
			t.Errorf("%q: got %t after %d reads, %v", login, got, s.writerReads, err)
		}
	}
	if got := p.spell("FRIEND"); got != "Friend" {
		t.Errorf("it is spelled %s", got)
	}
}
