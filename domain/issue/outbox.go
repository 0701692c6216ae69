package issue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/event"
)

// Write is one entry of the outbox: a comment, a state change, or a comment and then a state change.
type Write struct {
	// Key lets a retry find the comment that an earlier try posted.
	Key string `json:"key"`
	// Comment holds paragraphs of Markdown.
	Comment     []string    `json:"comment,omitempty"`
	StateChange StateChange `json:"move,omitzero"`
	// NotBefore holds a result back until its checkpoint is taken, or until checkpointWait has passed.
	NotBefore time.Time `json:"not_before,omitzero"`
}

func (m *Machine) post(key string, move StateChange, comment ...string) {
	if m.Issue.Item.State != Gone {
		comment = slices.DeleteFunc(comment, func(part string) bool { return part == "" })
		m.Issue.Outbox = append(m.Issue.Outbox, Write{Key: key, Comment: comment, StateChange: move})
	}
}

// noticeKey makes the key of a write that belongs to no run.
func (m *Machine) noticeKey() string {
	m.Issue.Notice = m.NextIntent(m.Issue.Notice)
	return fmt.Sprintf("%s:%d", m.Issue.Key, m.Issue.Notice)
}

// HandOver is what a person is told when an issue is given to them.
type HandOver struct {
	To State
	// Failed says that the cause is a failure, and not a question, a limit or finished work.
	Failed bool
	// Comment is the comment's Markdown, up to SendBack, which is our own advice.
	Comment, SendBack string
}

// handOverFailure is handOver for work that could not be done.
func (m *Machine) handOverFailure(key string, comment ...string) {
	m.handOver(key, Waiting, comment...)
	m.Changes.HandOver.Failed = true
}

// handOver gives the issue to a person, and says how to send it back.
func (m *Machine) handOver(key string, to State, comment ...string) {
	i, p := &m.Issue, m.project()
	move := StateChange{To: to, Assignee: p.Owner}
	if to == Review {
		move.Assignee = p.Reviewer
	}
	i.Account = cmp.Or(routed(p, i.expectedItem(), i.Account), i.Account)
	i.Again = nil
	i.Retries = 0
	i.Streak = 0
	i.Ready = Ready{}
	advice := m.say(sendBack, inline(p.States.Todo), inline(i.Account), inline(continueCommand))
	comment = slices.DeleteFunc(comment, func(part string) bool { return part == "" })
	m.Changes.HandOver = &HandOver{To: to, Comment: strings.Join(comment, "\n\n"), SendBack: advice}
	m.post(key, move, append(comment, advice)...)
	m.Emit(event.IssueHandedOver, "%s", strings.TrimSuffix("to "+Named(p.States, to)+", for "+move.Assignee, ", for "))
}

func (i Issue) nextMove() StateChange {
	if len(i.Outbox) == 0 {
		return StateChange{}
	}
	return i.Outbox[0].StateChange
}

// MayMove reports whether the state change of the outbox's first write should still be made, given the issue as it has just been
// read. echo says that the write's comment existed before the first try, as happens after a restore.
func (i Issue) MayMove(key string, now Item, echo bool) bool {
	switch move := i.nextMove(); {
	case move.To == "" || i.Outbox[0].Key != key || echo && now.State != InProgress:
		return false
	case now.State == move.To: // An earlier try may have changed the state, but not the assignee.
		return move.Assignee != "" && slices.Equal(now.Assignees, i.Item.Assignees) && !slices.Equal(now.Assignees, []string{move.Assignee})
	}
	return now.State == i.Item.State && !i.lostAccount(i.Item, now)
}

// Delivery is what became of a Write.
type Delivery struct {
	Key string
	// Doubtful says that an earlier try may still be in flight, and so may post the comment a second time.
	Doubtful bool
	// Item is the issue after the write; nil if the write had no state change. Moved says that the tracker was asked to make the
	// change.
	Item  *Item
	Moved bool
	// Refusals are the tracker's messages for the parts of the write that it will never accept.
	Refusals []string
}

// tidyAfter is for how many polls a request that we gave up on is assumed to be still in flight. After that, we look for a
// duplicate comment.
const tidyAfter = 6

// Delivered takes the first write out of the outbox.
func (m *Machine) Delivered(d Delivery) {
	i := &m.Issue
	var move StateChange
	if len(i.Outbox) > 0 && i.Outbox[0].Key == d.Key { // If not, the write was dropped when a person moved the issue.
		move, i.Outbox = i.Outbox[0].StateChange, i.Outbox[1:]
	}
	if !i.Known() {
		return
	}
	if d.Doubtful {
		i.TidyAt = m.Now.Add(tidyAfter * m.project().Poll.Duration)
	}
	if d.Item != nil {
		d.Refusals = append(d.Refusals, m.moved(move, *d.Item, d.Moved)...)
	}
	if len(d.Refusals) > 0 {
		i.Problem = "the tracker refused a write, which was skipped: " + strings.Join(d.Refusals, "; ")
		m.Emit(event.Warning, "%s", i.Problem)
	}
	m.Settle()
}

// moved records which of the issue's changes were our own. It returns a message for each part that the tracker did not apply.
func (m *Machine) moved(move StateChange, item Item, asked bool) (dropped []string) {
	i := &m.Issue
	switch {
	case item.State == move.To:
		i.Item.State, i.Stuck = move.To, false
		if move.Assignee != "" {
			i.Item.Assignees = item.orAsLastSeen(i.Item).Assignees
		}
		if asked && move.Assignee != "" && !slices.Contains(item.Assignees, move.Assignee) {
			dropped = append(dropped, fmt.Sprintf("%s could not be assigned (`agentsctl project setup %s` checks the accounts)", move.Assignee, i.Project))
		}
	case asked && move.To != "" && item.State == i.Item.State:
		i.Stuck = true
		dropped = append(dropped, "it could not be moved to "+cmp.Or(Named(m.project().States, move.To), "Done"))
	}
	m.see(item)
	i.Unread = i.Item.State.withPerson() && i.Account != "" // A person may have answered between our comment and our state change.
	return dropped
}
