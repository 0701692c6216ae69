package service

import (
	"cmp"
	"fmt"

	"agentsctl/actors/system"
	"agentsctl/domain/container"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

func (d describer) issue(m *issue.Machine) api.Issue {
	i, w := m.Issue, m.Issue.Workspace()
	shown := api.Issue{
		Key: i.Key, Project: i.Project, Number: i.Item.Number, Title: i.Item.Title, URL: i.Item.URL,
		State: i.Item.State, StateName: i.Item.StateName, Assignees: listed(i.Item.Assignees), Labels: listed(i.Item.Labels),
		Agent: i.Thread.Agent, Terminal: cmp.Or(i.Reservation, w.Terminal), Workspace: w.Dir, Thread: i.Thread.ID, Round: i.Thread.Rounds,
		Runs: i.Runs, Retries: i.Retries, Outbox: len(i.Outbox), Problem: i.Problem, Usage: i.Usage,
	}
	if w.Stage == issue.Freed {
		shown.Workspace = ""
	}
	if i.Pull.Number != 0 {
		shown.PullRequest = &i.Pull.PullRequest
	}
	if i.Turn != nil && i.Turn.Hook == "" {
		shown.Agent, shown.Round = i.Turn.Agent, i.Turn.Round
	}
	if m.Run != nil && m.Run.HoldsSlot() {
		shown.Run = m.Run.ID()
	}
	if !d.Stale {
		shown.Waiting = d.why(m)
	}
	return shown
}

// why says what holds an issue up. It asks the same rules that make the issue wait.
func (d describer) why(m *issue.Machine) (wait dispatch.Wait) {
	if m.Issue.Halted {
		return parked(m.Issue.Problem)
	}
	if err := d.store().Guard(d.tx, m.Issue.Key, func() { wait = d.askWhy(m) }); err != nil {
		return parked(err.Error())
	}
	return wait
}

func parked(problem string) dispatch.Wait {
	return dispatch.Waits(dispatch.Person, "Report that, and move the issue to have it tried again.", "%s", problem)
}

func (d describer) askWhy(m *issue.Machine) dispatch.Wait {
	i, due := m.Issue, m.CurrentActivity()
	var w work.Workspace
	if m.Marked() {
		w.Terminal = m.Run.Terminal
	} else if operation := m.Due(); operation != nil {
		w = operation.Target()
	}
	working := func(format string, args ...any) dispatch.Wait {
		return dispatch.Waits(dispatch.Nothing, dispatch.ByItself, format, args...)
	}
	switch status, obstacle := d.System.Status.Terminal(w.Terminal), m.Obstacle(); {
	case d.System.Superseded() != nil:
		return dispatch.Waits(dispatch.Person, "See `agentsctl status`.", "%v", d.System.Superseded())
	case status.Link == system.Down:
		return dispatch.Unreachable(w.Terminal, status.Closed(w.Terminal))
	case m.Run != nil && m.Run.Phase == run.Queued && !m.Run.Suspended:
		reason := dispatch.Slot
		if r, found := m.Stored.Resource(m.Run.Container.Resource); found && r.State != container.Running {
			reason = dispatch.Container
		}
		return dispatch.Waits(reason, dispatch.ByItself, "%s", cmp.Or(d.queue(m.Run.Terminal).Waiting[i.Key], "its run is next"))
	case m.Run != nil && m.Run.Unwanted:
		return working("run %s is being stopped on %s", m.Run.ID(), w.Terminal)
	case m.Run != nil && m.Run.HoldsSlot() && i.Turn.Hook != "":
		return working("%s", cmp.Or(status.Errors[m.Run.Dir()], fmt.Sprintf("its hook %s is %s on %s, as run %s", i.Turn.Hook, m.Run.Phase, w.Terminal, m.Run.ID())))
	case m.Run != nil && m.Run.HoldsSlot():
		return working("%s", cmp.Or(status.Errors[m.Run.Dir()], fmt.Sprintf("run %s is %s on %s", m.Run.ID(), m.Run.Phase, w.Terminal)))
	case due == issue.Fetching || due == work.Pushing:
		return working("%s its branch on %s", due, w.Terminal)
	case due == issue.Noting:
		return working("noting which files of its workspace on %s are its hooks'", w.Terminal)
	case due == work.Saving || due == work.Preparing || due == issue.Searching || due == issue.Freeing:
		return working("%s its workspace on %s", due, w.Terminal)
	case len(i.Outbox) > 0:
		wait := cmp.Or(d.trackerWait(i.Project, i.Key), working("they are on their way"))
		wait.Detail = fmt.Sprintf("its outbox holds %s for the tracker: %s", plan.Count(len(i.Outbox), "write"), wait.Detail)
		return wait
	case i.Offer != nil && d.trackerWait(i.Project, i.Key).Reason != "":
		wait := d.trackerWait(i.Project, i.Key)
		wait.Detail = "its pull request is yet to be opened or updated: " + wait.Detail
		return wait
	case obstacle != nil:
		return *obstacle
	case d.System.OnDemand:
		return noServer
	}
	return cmp.Or(d.admission().Waiting[i.Key], working("it is being read from the tracker, and then starts"))
}

var noServer = dispatch.Waits(dispatch.Tracker, "Start one: agentsctl server", "only a server polls trackers, and none is running")

// trackerWait returns why an issue's tracker cannot be used, or a zero Wait if it can.
func (s Service) trackerWait(project, key string) dispatch.Wait {
	if s.System.OnDemand {
		return noServer
	}
	if trouble := s.System.Status.Project(project).Trouble(key); trouble != "" {
		return dispatch.TrackerTrouble(project, trouble)
	}
	return dispatch.Wait{}
}
