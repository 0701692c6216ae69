package issue

import (
	"reflect"
	"slices"
	"time"

	"agentsctl/domain/event"
	"agentsctl/domain/run"
)

// See handles an issue as a tracker read showed it. began is when the read began. A read that began before our copy of the issue
// last changed may be stale. See then reports false, and the caller must read again.
func (m *Machine) See(project string, item Item, began time.Time) bool {
	i := &m.Issue
	switch {
	case !i.Known():
		if p := m.Stored.Config().Projects[project]; Takes(p, item) {
			*i = Issue{Key: Key(project, item.Number), Project: project, Tracker: p.Tracker.String(), Base: i.Base, Counters: i.Counters, Remote: i.Remote, Item: item, SeenAt: m.Now}
			m.queued("queued")
			i.Unvetted = true
			m.Settle()
		}
	case reflect.DeepEqual(item.orAsLastSeen(i.Item), i.Item):
	case !began.After(i.SeenAt):
		return false
	case item.State != i.Item.State && item.State == i.nextMove().To:
		// This may be our own write, whose response has yet to come. Delivering the write reads the issue again.
	case item.State == InProgress && i.Item.State == Todo && m.Marked() && !i.Turn.Announced:
		// This may be our own write too, from before a restore. The run's start will write the same state.
	default:
		m.see(item)
		m.Settle()
	}
	return true
}

// orAsLastSeen normalises an item for comparison. An issue that is gone keeps its last known fields, and an empty list becomes
// nil, as it is when stored.
func (item Item) orAsLastSeen(last Item) Item {
	if item.State == Gone {
		last.State, last.StateName = Gone, string(Gone)
		return last
	}
	item.Assignees = append([]string(nil), item.Assignees...)
	item.Labels = append([]string(nil), item.Labels...)
	return item
}

// see treats every difference from the known issue as a change that a person made.
func (m *Machine) see(item Item) {
	i := &m.Issue
	was := i.Item
	item = item.orAsLastSeen(was)
	i.Item = item
	i.SeenAt = m.Now
	i.UpdatedAt = m.Now
	if reflect.DeepEqual(item, was) {
		return
	}
	moved := item.State != was.State
	switch {
	case moved:
		m.Emit(event.IssueMoved, "a person moved it to %s", item.StateName)
		m.overrule(Overruled{MovedTo: item.StateName})
		i.Shelved = item.State.withPerson()
	case i.lostAccount(was, item):
		m.Emit(event.IssueMoved, "a person took it from %s", i.Account)
		m.overrule(Overruled{Unassigned: true})
	}
	if p := m.project(); Takes(p, item) && (moved || routed(p, item, i.Account) != routed(p, was, i.Account)) {
		m.sentBack("queued again")
		i.Unvetted = true
	}
	m.dropTurn() // Its prompt may be out of date.
	i.Unread = item.State.withPerson() && i.Account != ""
	if i.Blocked != nil {
		i.Blocked.LookAt = m.Now
	}
}

func (i Issue) lostAccount(was, now Item) bool {
	return slices.Contains(was.Assignees, i.Account) && !slices.Contains(now.Assignees, i.Account)
}

// overrule makes a person's change override everything that was under way.
func (m *Machine) overrule(how Overruled) {
	i := &m.Issue
	for n := range i.Outbox {
		i.Outbox[n].StateChange = StateChange{}
	}
	i.Outbox = slices.DeleteFunc(i.Outbox, func(w Write) bool { return len(w.Comment) == 0 || i.Item.State == Gone })
	i.Again = nil
	i.Retries = 0
	i.Blocked = nil
	i.Ready = Ready{}
	if i.Offer != nil {
		i.Offer.Overruled = true
	}
	i.Problem = ""
	i.Stuck = false
	i.Halted = false
	m.stopRun(how)
}

// stopRun ends the current turn. A run that has ended by itself still has its result posted.
func (m *Machine) stopRun(why Overruled) {
	m.dropTurn()
	if !m.working() {
		return
	}
	if m.Issue.Turn.Overruled == nil {
		m.Issue.Turn.Overruled = &why
	}
	if m.Run.Phase != run.Ended {
		*m.Run = m.Run.Withdraw(m.Now)
	}
}

func (m *Machine) queued(how string) (account string) {
	account = routed(m.project(), m.Issue.expectedItem(), m.Issue.Account)
	m.Emit(event.IssueQueued, "%s for %s", how, account)
	return account
}

// sentBack handles a person sending the issue back. Only a person can renew its caps, and lift the holds on its agent.
func (m *Machine) sentBack(how string) {
	m.renewCaps()
	m.Changes.Vouched = m.project().Routes[m.queued(how)]
	if history := m.Issue.History; len(history) > 0 && history[len(history)-1].Failure == run.UsageLimit {
		m.Changes.Unlimited = &history[len(history)-1]
	}
}

// Unblock notes that other issues of the project are done. The tracker is asked again before a start.
func (m *Machine) Unblock(done func(number int) bool) {
	i := &m.Issue
	if i.Blocked == nil {
		return
	}
	i.Blocked.By = slices.DeleteFunc(i.Blocked.By, func(b Blocker) bool { return done(b.Number) })
	if len(i.Blocked.By) == 0 {
		i.Blocked = nil
	}
}
