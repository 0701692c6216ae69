// Package rules says which events people are told of, and in which words. What a person did, such as Ctrl-C or a cancellation,
// gives no notice. A remedy is made from our own words and the owner's id, and never taken from a message.
package rules

import (
	"fmt"
	"strings"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/issue"
	"agentsctl/domain/notice"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
)

// ForOwner returns the notice of an event, if it has one. The owner is as the event's transition left it.
func ForOwner(o work.Owner, e event.Event) (notice.Notice, bool) {
	var n notice.Notice
	switch m := o.(type) {
	case *plan.Machine:
		n = forPlan(m, e)
	case *issue.Machine:
		n = forIssue(m.Issue, m.Changes.HandOver, e)
	}
	if n.Type == "" {
		return notice.Notice{}, false
	}
	return n.For(e), true
}

// forPlan returns a notice with no type for an event that has none.
func forPlan(m *plan.Machine, e event.Event) notice.Notice {
	p := m.Plan
	tell := func(kind notice.Type, remedy string) notice.Notice {
		return notice.Notice{Type: kind, Owner: p.ID, Name: p.Name, Message: strings.TrimSuffix(e.Message, remedy), Remedy: remedy}
	}
	switch {
	case e.Type == event.PlanCompleted:
		n := tell(notice.Complete, "To see the result: agentsctl plan show "+p.ID)
		n.Message = strings.TrimSpace(n.Message + "\n\n" + m.LastMessage())
		return n
	case e.Type == event.PlanWaiting:
		return tell(notice.NeedsYou, p.Needs().Advice(p.ID))
	case e.Type == event.PlanProposed && !p.Approved:
		return tell(notice.NeedsYou, fmt.Sprintf("To read the steps: agentsctl plan show %s\nTo run them: agentsctl plan start %[1]s", p.ID))
	case e.Type == event.PlanOrphaned:
		return tell(notice.NeedsYou, plan.ToGoOn(p.ID))
	case e.Type == event.PlanErrored:
		return tell(notice.Errored, plan.ToGoOn(p.ID))
	case e.Type == event.PlanConstrained, e.Type == event.MoveFailed:
		return tell(notice.Errored, "To see how to go on: agentsctl plan show "+p.ID)
	case e.Type == event.ApplyFailed && p.Request.ID == "" && p.Request.Dir == "": // No client waits for the apply of `run --apply`.
		return tell(notice.Errored, plan.ToApply(p.ID))
	}
	return notice.Notice{}
}

// forIssue is forPlan for an issue. People are told when the issue is handed to one of them.
func forIssue(i issue.Issue, over *issue.HandOver, e event.Event) notice.Notice {
	if e.Type != event.IssueHandedOver || over == nil {
		return notice.Notice{}
	}
	n := notice.Notice{Type: notice.NeedsYou, Owner: i.Key, Name: i.Item.Title, Message: over.Comment, Remedy: over.SendBack, URL: i.Item.URL}
	switch {
	case over.Failed:
		n.Type = notice.Errored
	case over.To == issue.Review:
		n.Type = notice.Complete
		if i.Pull.State == issue.PullOpen {
			n.URL = i.Pull.URL
		}
	}
	return n
}

// ForTerminal returns the notice of an event.TerminalDown.
func ForTerminal(name string, e event.Event) notice.Notice {
	remedy := "Its work goes on when it is back. To see what to fix: agentsctl terminal check " + name
	return notice.Notice{Type: notice.TerminalDown, Owner: name, Name: name, Message: e.Message, Remedy: remedy}.For(e)
}

// ForHold returns the notice of an event.AgentPaused.
func ForHold(hold dispatch.Hold, e event.Event) notice.Notice {
	check := fmt.Sprintf("agentsctl terminal check %s --agent %s", hold.Terminal, hold.Agent)
	remedy := "Its work goes on when the limit resets. If that comes sooner: " + check
	if hold.NeedsPerson() {
		remedy = "Log it in on that terminal, then: " + check
	}
	return notice.Notice{Type: notice.AgentPaused, Owner: hold.Terminal, Name: hold.Agent, Message: e.Message, Remedy: remedy}.For(e)
}
