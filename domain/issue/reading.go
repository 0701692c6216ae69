package issue

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/work"
)

// continueCommand begins a comment that sends an issue back.
const continueCommand = "/continue"

var continuePattern = regexp.MustCompile(`(?i)^\s*` + continueCommand + `([^\w/-]|$)`)

// Task is what an issue needs of its tracker next.
type Task struct {
	// At is when the task is due; zero if there is no task.
	At time.Time
	// A task with neither a Write nor a Proposal is a read, which a Reading answers. It fetches the issue and its comments, and
	// also its blockers and its Queueing if those fields ask for them.
	Write              *Write
	Proposal           *Proposal
	Blockers, Queueing bool
	// reserved and rank decide which task goes first.
	reserved bool
	rank     dispatch.Ticket
}

// Before orders tasks, so that the tasks of a backlog do not hold up an issue that can start.
func (c Task) Before(other Task) int {
	if c.reserved != other.reserved {
		return map[bool]int{true: -1, false: 1}[c.reserved]
	}
	return c.rank.Before(other.rank)
}

// Reading is the answer to a Task that reads. The issue is read first, so the other fields are at least as new as Item.
type Reading struct {
	Task
	Began       time.Time
	Item        Item
	Description string
	Comments    []Comment
	BlockedBy   []Blocker
	Queued      Queueing
}

// Task returns the issue's next task.
func (m *Machine) Task() Task {
	c := m.task()
	c.reserved, c.rank = m.Issue.Reservation != "", m.Issue.Item.Rank()
	return c
}

func (m *Machine) task() Task {
	i := m.Issue
	switch {
	case len(i.Outbox) > 0:
		return Task{At: cmp.Or(i.Outbox[0].NotBefore, m.Now), Write: &i.Outbox[0]}
	case !i.Known():
		return Task{}
	case m.proposal() != nil:
		return Task{At: m.Now, Proposal: m.proposal()}
	case m.needsVetting():
		return Task{At: m.Now, Queueing: true}
	case m.needsPrompt():
		return Task{At: m.Now, Blockers: i.Again == nil}
	case i.Unread:
		return Task{At: m.Now}
	case i.Blocked != nil:
		return Task{At: dispatch.Sooner(i.Blocked.LookAt, i.TidyAt), Blockers: true}
	}
	return Task{At: i.TidyAt}
}

func (m *Machine) needsVetting() bool {
	_, wait := m.wanted()
	return m.Issue.Item.Outsider && m.Issue.Unvetted && m.Issue.Turn == nil && wait == nil
}

func (m *Machine) needsPrompt() bool {
	i := m.Issue
	return i.Reservation != "" && i.Activity == work.Idle && len(i.Outbox) == 0
}

// Duplicates returns the comments of ours that repeat an earlier one.
func Duplicates(comments []Comment) (later []Comment) {
	seen := map[string]bool{}
	for _, c := range comments {
		if c.Key != "" && seen[c.Key] {
			later = append(later, c)
		}
		seen[c.Key] = true
	}
	return later
}

// Read handles a Reading, after the caller has deleted its Duplicates from the tracker. Whatever the reading does not resolve
// stays due. Like See, Read reports false if the reading may be stale.
func (m *Machine) Read(r Reading) bool {
	i := &m.Issue
	if current := !i.Known() || m.See(i.Project, r.Item, r.Began); !current || !i.Known() || len(i.Outbox) > 0 {
		return current
	}
	if !i.TidyAt.After(r.Began) {
		i.TidyAt = time.Time{}
	}
	text := Text{r.Item.Title, r.Description}.fitted()
	if i.Unread {
		m.handleContinue(text, r.Comments)
		i.Unread, i.Shelved = false, false
	}
	if r.Queueing && m.needsVetting() {
		m.vet(text, r.Queued)
	}
	if r.Blockers && (i.Blocked != nil || m.needsPrompt()) {
		m.block(r.BlockedBy)
	}
	m.Settle()
	if m.needsPrompt() && (r.Blockers || i.Again != nil) {
		m.beginTurn(text, r.Comments)
		m.Settle()
	}
	return true
}

// handleContinue sends the issue back if a trusted person has asked for that since it was handed over.
func (m *Machine) handleContinue(text Text, comments []Comment) {
	i := &m.Issue
	if _, has := m.project().Routes[i.Account]; !has || !i.Item.State.withPerson() {
		return
	}
	for _, c := range slices.Backward(comments) {
		if c.Key != "" && !strings.HasSuffix(c.Key, asideSuffix) || c.ID == i.Continued {
			return
		}
		if c.Key == "" && c.Trusted && continuePattern.MatchString(c.Body) {
			m.continued(text, c)
			return
		}
	}
}

func (m *Machine) continued(text Text, by Comment) {
	i := &m.Issue
	i.Continued = by.ID
	if i.Shelved {
		return
	}
	// The tracker's history would show only our own move, which proves nothing about the text.
	if i.Item.Outsider && i.Unvetted && !m.vet(text, Queueing{Trusted: true, Altered: i.Offered != text.digest()}) {
		return
	}
	i.Problem, i.Halted = "", false
	m.post(m.noticeKey(), StateChange{To: Todo, Assignee: i.Account})
	m.sentBack("sent back by " + by.Author)
}

// asideSuffix ends the key of a comment of ours that does not hand the issue over. A `/continue` that comes before such a comment
// still counts.
const asideSuffix = ":aside"

// vet pins an outsider's text, and reports true, if the text is certain to be what a trusted person queued. Otherwise it hands
// the issue to a person.
func (m *Machine) vet(text Text, queued Queueing) bool {
	i, doubt := &m.Issue, queuedByOutsider
	switch {
	case i.Vetted == text.digest(), queued.Trusted && !queued.Altered:
		i.Unvetted, i.Vetted, i.Offered, m.Changes.Pinned = false, text.digest(), "", &text
		return true
	case queued.Trusted:
		doubt = alteredSinceQueued
	}
	i.Offered = text.digest()
	m.handOver(m.noticeKey(), Waiting, m.notice(doubt))
	return false
}

// These bound the number of polls between two reads of an issue's blockers. The longer the issue has been blocked, the more
// polls.
const soonestLook, latestLook = 30, 360

func (m *Machine) block(by []Blocker) {
	i, poll := &m.Issue, m.project().Poll.Duration
	if len(by) == 0 {
		i.Blocked = nil
		return
	}
	if i.Blocked == nil {
		i.Blocked = &Blocked{Since: m.Now}
	}
	if !slices.Equal(i.Blocked.By, by) {
		i.Blocked.By = by
		m.Emit(event.IssueBlocked, "blocked by %s", i.Blocked)
	}
	i.Blocked.LookAt = m.Now.Add(min(max(m.Now.Sub(i.Blocked.Since), soonestLook*poll), latestLook*poll))
}
