package issue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/event"
)

// Write is a comment, a move, or a comment and then a move.
type Write struct {
	// Key lets a second try find the comment of the first.
	Key string `json:"key"`
	// Comment holds paragraphs of Markdown.
	Comment     []string    `json:"comment,omitempty"`
	StateChange StateChange `json:"move,omitzero"`
	// NotBefore holds a result back until its checkpoint is taken, or is slow to be.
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

// handOver gives the issue to a person, and says how to send it back.
func (m *Machine) handOver(key string, to State, comment ...string) {
	i, p := &m.Issue, m.project()
	move := StateChange{To: to, Assignee: p.Owner}
	if to == Review {
		move.Assignee = p.Reviewer
	}
	i.Account = cmp.Or(routed(p, i.standing(), i.Account), i.Account)
	i.Again, i.Retries, i.Streak, i.Ready = nil, 0, 0, Ready{}
	m.post(key, move, append(comment, m.say(sendBack, inline(p.States.Todo), inline(i.Account), inline(continueCommand)))...)
	m.Emit(event.IssueHandedOver, "%s", strings.TrimSuffix("to "+Named(p.States, to)+", for "+move.Assignee, ", for "))
}

func (i Issue) nextMove() StateChange {
	if len(i.Outbox) == 0 {
		return StateChange{}
	}
	return i.Outbox[0].StateChange
}

// MayMove reports whether the first write of the outbox is still to change an issue that has just
// been read. echo says that its comment was there before it was first tried, as after a restore.
func (i Issue) MayMove(key string, now Item, echo bool) bool {
	switch move := i.nextMove(); {
	case move.To == "" || i.Outbox[0].Key != key || echo && now.State != InProgress:
		return false
	case now.State == move.To: // An earlier try may have come this far.
		return move.Assignee != "" && slices.Equal(now.Assignees, i.Item.Assignees) && !slices.Equal(now.Assignees, []string{move.Assignee})
	}
	return now.State == i.Item.State && !i.lostAccount(i.Item, now)
}

// Delivery is what became of a Write.
type Delivery struct {
	Key string
	// Doubtful says that an earlier try may yet add its comment.
	Doubtful bool
	// Item is as it stands afterwards; nil if the write had no move. Moved says that this was asked for.
	Item  *Item
	Moved bool
	// Refusals are the tracker's words for the parts that it will never take.
	Refusals []string
}

// tidyAfter is how many polls a request that was given up on is taken to be still under way.
const tidyAfter = 6

// Delivered takes the first write out of the outbox.
func (m *Machine) Delivered(d Delivery) {
	i := &m.Issue
	var move StateChange
	if len(i.Outbox) > 0 && i.Outbox[0].Key == d.Key { // If not, a person's move has dropped it.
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

// moved books our part of what has changed, and returns what the tracker dropped.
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
	i.Unread = i.Item.State.withPerson() && i.Account != "" // An answer can come between our comment and our move.
	return dropped
}
