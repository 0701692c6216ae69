package issue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/work"
)

// Takes reports whether a project works on an issue: the issue is in Todo, and one of its assignees has a route.
func Takes(p config.Project, item Item) bool { return item.State == Todo && routed(p, item, "") != "" }

// routed returns an assignee that has a route: the preferred one if possible, or else the first. It is empty if no assignee has a
// route.
func routed(p config.Project, item Item, preferred string) (account string) {
	for _, assignee := range item.Assignees {
		if _, has := p.Routes[assignee]; has && (account == "" || assignee == preferred) {
			account = assignee
		}
	}
	return account
}

// Unwanted returns why a project does not work on an issue. account is the assignee that the issue was last worked for, if any.
func Unwanted(p config.Project, item Item, account string) dispatch.Wait {
	agents := strings.Join(slices.Sorted(maps.Keys(p.Routes)), " or ")
	sendBack := fmt.Sprintf("Move it to %s, and assign it to %s.", p.States.Todo, cmp.Or(account, agents))
	switch {
	case item.State == Gone:
		return dispatch.Waits(dispatch.Person, "Check its number, or bring it back there.", "the tracker has no such issue: it was deleted, archived or moved, or never was")
	case item.State != Todo && item.State.withPerson() && account != "":
		sendBack += " Or comment, beginning with " + continueCommand + "."
		fallthrough
	case item.State != Todo:
		return dispatch.Waits(dispatch.Person, sendBack, "it is in %s, not %s", cmp.Or(Named(p.States, item.State), item.StateName), p.States.Todo)
	case len(item.Assignees) == 0:
		return dispatch.Waits(dispatch.NoRoute, "Assign it to "+agents+".", "it has no assignee, and so no route")
	}
	return dispatch.Waits(dispatch.NoRoute, "Assign it to "+agents+", or add to the project's `routes`.", "there is no route for %s", strings.Join(item.Assignees, ", "))
}

// wanted returns the account that people want the issue worked for. If they do not want it worked, it returns what the issue
// waits for.
func (m *Machine) wanted() (string, *dispatch.Wait) {
	i := m.Issue
	p, configured := m.Stored.Config().Projects[i.Project]
	item := i.expectedItem()
	if i.Again != nil && item.State == InProgress {
		item.State = Todo
	}
	switch {
	case !configured:
		return "", new(dispatch.Waits(dispatch.NoRoute, "Put it back with `agentsctl config apply -f FILE`.", "project %s is not in the config", i.Project))
	case !Takes(p, item):
		return "", new(m.explain(Unwanted(p, item, i.Account), item.State))
	case i.Halted || i.Stuck && i.Again == nil:
		return "", new(dispatch.Waits(dispatch.Person, "Fix that, then move it out of "+p.States.Todo+" and back.", "%s", i.Problem))
	}
	return routed(p, item, i.Account), nil
}

// explain adds to a wait what only the controller knows about why the issue was handed to a person.
func (m *Machine) explain(wait dispatch.Wait, state State) dispatch.Wait {
	switch i := m.Issue; {
	case state == Waiting && len(i.Spent.Reached) > 0:
		wait.Detail += ": it has reached " + inline(string(i.Spent.Reached[0]))
	case state == Review && m.watches():
		wait.Remedy = "Merge " + i.Pull.URL + ", or request changes there. For another round without that: " + wait.Remedy
	}
	return wait
}

// nextChoice returns how the issue would run next. If the issue cannot ask for a reservation yet, it also returns what it waits
// for.
func (m *Machine) nextChoice() (Choice, *dispatch.Wait) {
	i := m.Issue
	if i.Request.Activity != work.Idle {
		return Choice{}, new(m.requestWait())
	}
	if i.Offer != nil {
		return Choice{}, new(dispatch.Waits(dispatch.PullRequest, dispatch.ByItself, "the work of run %s is on its way to a pull request", i.Offer.Run))
	}
	account, wait := m.wanted()
	if wait != nil {
		return Choice{}, wait
	}
	choice, bad := choose(m.Stored.Config(), m.project(), account, i.Item.Labels)
	choice = m.withContainer(choice)
	pool := m.project().Routes[account].Terminals
	choice.Terminals = m.terminalsAfterLoss(choice, pool)
	switch {
	case bad != nil:
		wait = new(dispatch.Waits(dispatch.BadLabel, "Correct the label.", "%s", bad.in(config.English)))
	case i.Item.Outsider && i.Unvetted:
		wait = new(dispatch.Waits(dispatch.Tracker, dispatch.ByItself, "an outsider wrote it, so its history is being read"))
	case m.Stored.Upgrading() && m.notesHookFiles():
		wait = new(dispatch.Waits(dispatch.Person, "Upgrade the cluster's other nodes.", "a node of the previous release could push what its hooks make"))
	case i.Blocked != nil:
		wait = new(dispatch.Waits(dispatch.Blocker, "Finish that, or remove the relation.", "it is blocked by %s", i.Blocked))
	case len(choice.Terminals) == 0 && len(choice.Needs) > 0:
		wait = new(dispatch.Waits(dispatch.Capability, "Remove the `cap:` label, or give the route a terminal with those `capabilities`.",
			"it needs the capability %s, which none of its route's terminals has (%s)", strings.Join(choice.Needs, " and "), strings.Join(pool, ", ")))
	case len(choice.Terminals) == 0:
		wait = new(dispatch.Waits(dispatch.NoRoute, "Give the route another `terminal`.", "its route leads to %s, which is not there", strings.Join(pool, ", ")))
	}
	switch home := i.Workspace(); {
	case home.Dir != "" && home.usable() && slices.Contains(choice.Terminals, home.Terminal):
		choice.Terminals = []string{home.Terminal}
	case wait == nil && i.Activity == work.Saving: // A reservation elsewhere would go unused for as long as that terminal is down.
		wait = new(dispatch.Unreachable(home.Terminal, "its last run is yet to be checkpointed on "+home.Terminal))
	case wait == nil && i.Activity == Noting && i.Turn == nil:
		wait = new(dispatch.Unreachable(home.Terminal, "what its hook made is yet to be noted on "+home.Terminal))
	case wait == nil && i.Activity == Searching:
		wait = new(dispatch.Unreachable(i.merged().Terminal, "its last workspace is yet to be searched for work on "+i.merged().Terminal))
	case wait == nil && i.Activity == Freeing:
		wait = new(dispatch.Unreachable(i.vacated().Terminal, "its last workspace is yet to be removed from "+i.vacated().Terminal))
	}
	return choice, wait
}

func (b *Blocked) String() string {
	var names []string
	for _, blocker := range b.By {
		names = append(names, blocker.Name)
	}
	return strings.Join(names, ", ")
}

// Obstacle returns what the issue waits for, if that is not a reservation, a terminal or its tracker.
func (m *Machine) Obstacle() *dispatch.Wait {
	if m.Marked() {
		return nil
	}
	_, wait := m.nextChoice()
	return wait
}

// Digest is a small summary of a live issue, for the code that has to read every live issue at once.
type Digest struct {
	dispatch.Ticket
	// Terminal is where the issue has a run, or has work to save or push.
	Terminal string `json:"terminal,omitempty"`
	// BlockedBy lists the issue's blockers in its own project.
	BlockedBy []int  `json:"blocked_by,omitempty"`
	Outbox    int    `json:"outbox,omitempty"`
	Problem   string `json:"problem,omitempty"`
	// Offering says that work is on its way to a pull request.
	Offering bool  `json:"offering,omitempty"`
	Watch    Watch `json:"watch,omitzero"`
}

// Park returns the digest of an issue that was parked with MarkParked. The rules of such an issue may panic, so Machine.Digest
// cannot be used.
func (d Digest) Park(i Issue) Digest {
	d.Key = i.Key
	d.Project = i.Project
	d.Parked = true
	d.Problem = i.Problem
	d.Terminals, d.Watch = nil, Watch{}
	return d
}

// Digest returns the issue's digest, and whether the issue is live. An issue is live if something may happen to it even though no
// poll shows a change.
func (m *Machine) Digest() (d Digest, live bool) {
	i := m.Issue
	d = Digest{Ticket: i.Item.Rank(), Outbox: len(i.Outbox), Problem: i.Problem, Offering: i.Offer != nil}
	d.Key = i.Key
	d.Project = i.Project
	d.Reservation = i.Reservation
	d.Shut = i.Shut
	d.Parked = i.Halted
	if m.Marked() {
		if i.Turn.Hook != config.BeforeRemove { // before_remove is no part of a round, and was given no turn in any group.
			d.Groups = slices.Concat(i.Turn.Groups, groupsOf(m.project(), i.Item.Labels)) // A label can be added during a run.
		}
	} else if choice, wait := m.nextChoice(); wait == nil {
		d.Agent = choice.Agent
		d.Terminals = choice.Terminals
		d.Groups = choice.Groups
	}
	if i.Activity == work.Working || i.HasUnsavedWork() {
		d.Terminal = i.Terminal
	}
	if m.watches() {
		d.Watch = Watch{Number: i.Pull.Number, Since: i.Pull.At}
	}
	if i.Again != nil {
		d.NotBefore = i.Again.NotBefore
	}
	if i.Blocked != nil {
		for _, blocker := range i.Blocked.By {
			d.BlockedBy = append(d.BlockedBy, blocker.Number)
		}
	}
	busy := i.Activity != work.Idle || i.Request.Activity != work.Idle || i.Again != nil || len(i.Outbox) > 0 || i.Unread || !i.TidyAt.IsZero()
	busy = busy || i.Offer != nil || i.Pull.State == PullOpen
	return d, i.Known() && (busy || i.Item.State == Todo || len(i.Shut) > 0 || i.Problem != "")
}
