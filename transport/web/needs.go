package web

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// need is something that is stuck until a person acts.
type need struct {
	Tone        tone
	Kind, Title string
	// Link points to a page of the dashboard, and URL to a page of the tracker.
	Link, URL string
	// Detail is in the controller's words, and Said in an agent's or a step's.
	Detail, Said, Remedy string
	Buttons              []button

	item api.Issue
}

// needs lists what needs a person, with what blocks the most first: machines, then work that has stopped, then work that is
// done.
func needs(m machines) []need {
	var stopped, finished []need
	for _, item := range m.items {
		m.Status.Errors = slices.DeleteFunc(m.Status.Errors, func(told string) bool { return told == item.Key+": "+item.Problem })
		if n, has := issueNeed(item); has && n.Tone == good {
			finished = append(finished, n)
		} else if has {
			stopped = append(stopped, n)
		}
	}
	for _, p := range m.plans {
		if n, has := planNeed(p); has {
			stopped = append(stopped, n)
		}
	}
	return slices.Concat(machineNeeds(m), stopped, finished)
}

func machineNeeds(m machines) (all []need) {
	for _, node := range m.Cluster.Nodes {
		if !node.Reachable {
			all = append(all, need{Tone: bad, Kind: "Node down", Title: node.Name, Link: "fleet", Detail: node.Error,
				Remedy: "Start it again. If it is gone for good: agentsctl cluster remove " + node.Name})
		}
	}
	for _, t := range m.Status.Terminals {
		if slices.Contains(m.Status.Down, t.Name) {
			all = append(all, need{Tone: bad, Kind: "Terminal down", Title: t.Name, Link: "fleet?terminal=" + t.Name, Detail: t.Reason,
				Remedy: fmt.Sprintf("Its work goes on when it is back. To see what to fix: agentsctl terminal check %s\n"+
					"If it is gone for good: agentsctl terminal abandon %[1]s", t.Name)})
		}
	}
	for _, p := range m.Status.Projects {
		if m.Status.Controller.OnDemand {
			all = append(all, need{Tone: warn, Kind: "Not polled", Title: p.Name, Remedy: "Only a server polls trackers. Start one: agentsctl server"})
		}
	}
	// These messages already end with their remedies. A node's warning is in both lists, so duplicates are dropped.
	for _, problem := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.Status.Errors, m.Cluster.Warnings)))) {
		all = append(all, need{Tone: bad, Kind: "Error", Remedy: problem})
	}
	if kept := m.Status.Kept; kept > 0 {
		all = append(all, need{Tone: quiet, Kind: "Kept", Title: plan.Count(kept, "workspace") + " past the retention period", Remedy: "To see why: agentsctl terminal kept"})
	}
	return all
}

func planNeed(p api.Plan) (need, bool) {
	state := readable.State(p)
	n := need{Tone: toneOf(state), Kind: "Plan " + state, Title: p.Name, Link: ownerLink(p.ID), Said: p.Error}
	switch {
	case p.State == plan.Errored:
		n.Said = strings.TrimSuffix(strings.TrimSpace(p.Error), plan.ToGoOn(p.ID))
		n.Remedy, n.Buttons = "Fix the cause, and resume it. For other steps: agentsctl plan resume "+p.ID+" --file FILE", []button{{Verb: Resume, ID: p.ID}}
	case p.Needs != "":
		n.Said, n.Remedy, n.Buttons = p.Question, p.Needs.Advice(p.ID), replyButtons(p)
	case p.Interrupted:
		n.Remedy, n.Buttons = "Its controller stopped. Completed steps stand, and one that is running is adopted.", []button{{Verb: Resume, ID: p.ID}}
	case p.State == plan.Constrained:
		n.Remedy = "Roll it back to go on, or be rid of it: agentsctl plan delete " + p.ID
	case p.Phase == plan.Strategize && p.State == plan.Complete:
		n.Remedy = "Read the steps that its agent proposes, and start it."
	default:
		return need{}, false
	}
	return n, true
}

func issueNeed(i api.Issue) (need, bool) {
	n := need{Tone: warn, Title: i.Key + " " + i.Title, Link: ownerLink(i.Key), URL: i.URL, Detail: i.Waiting.Detail, Remedy: i.Waiting.Remedy, item: i}
	var last issue.Entry
	if len(i.History) > 0 {
		last = i.History[len(i.History)-1]
	}
	switch fixable := []dispatch.Reason{dispatch.Person, dispatch.BadLabel, dispatch.NoRoute, dispatch.Capability}; {
	case i.Problem != "":
		n.Tone = bad
		n.Kind = "Error"
		n.Detail = i.Problem
	case i.State == issue.Waiting && last.Tag == issue.TagQuestion:
		n.Kind, n.Detail, n.Said, n.Remedy = "Question", "", entryMessage(last), "Answer in a comment, and send it back. "+n.Remedy
	case i.State == issue.Waiting && last.Tag == issue.TagBlocked:
		n.Kind, n.Detail, n.Said = "Blocked", "", entryMessage(last)
	case i.State == issue.Waiting && last.Failure != "":
		n.Tone, n.Kind, n.Detail, n.Said = bad, "Parked", "run "+last.Run+" ended: "+string(last.Failure)+"; "+n.Detail, last.Message
	case i.State == issue.Waiting:
		n.Kind, n.Remedy = "Parked", "The last comment says why. "+n.Remedy
	case i.State == issue.Review:
		n.Tone = good
		n.Kind = "To review"
		n.Detail = ""
		if i.PullRequest != nil && i.PullRequest.State == issue.PullOpen {
			n.URL = i.PullRequest.URL
		} else {
			n.Remedy = "If it is done, close it. For another round: " + n.Remedy
		}
	case i.State == issue.Todo && slices.Contains(fixable, i.Waiting.Reason):
		n.Kind = "Cannot start"
	default:
		return need{}, false
	}
	return n, true
}

// entryMessage returns an entry's message without its tag, which the page shows separately.
func entryMessage(e issue.Entry) string { return strings.TrimPrefix(e.Message, e.Tag.String()) }
