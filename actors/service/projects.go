package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentsctl/actors/projects"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/api"
	"agentsctl/transport/tracker"
)

// SetUpProject implements api.Service.
func (s Service) SetUpProject(ctx context.Context, ref api.Ref) ([]tracker.Finding, error) {
	project, err := view(s, func(tx *cluster.Tx) (config.Project, error) { return s.store().Config(tx).Project(ref.ID) })
	if err != nil {
		return nil, err
	}
	findings := projects.Tracker(s.System, ref.ID, project).Setup(tracker.For(ctx, tracker.Writing))
	if forge := projects.Forge(s.System, ref.ID, project); forge != nil {
		for _, finding := range forge.Check(ctx) {
			finding.Subject = "forge: " + finding.Subject // The forge's token and accounts may differ from the tracker's.
			findings = append(findings, finding)
		}
	}
	return findings, ctx.Err()
}

// ListDays implements api.Service.
func (s Service) ListDays(_ context.Context, ref api.Ref) ([]issue.Day, error) {
	return view(s, func(tx *cluster.Tx) (days []issue.Day, err error) {
		days = store.Days.All(tx, store.Under(ref.ID))
		if len(days) == 0 {
			_, err = s.store().Config(tx).Project(ref.ID)
		}
		return listed(days), err
	})
}

// shownErrors is how many of a project's issues the status names.
const shownErrors = 5

func (s Service) addProject(tx *cluster.Tx, status *api.Status, name string, settings config.Project) {
	seen := s.System.Status.Project(name)
	row := api.Project{Name: name, Tracker: settings.Tracker.String(), URL: settings.Tracker.URL, State: "up", PolledAt: seen.PolledAt}
	switch {
	case seen.Failure != "":
		row.State, row.Reason = "down", seen.Failure
		status.Errors = append(status.Errors, fmt.Sprintf("the tracker of %s cannot be polled: %s", name, seen.Failure))
	case s.System.OnDemand:
		row.State, row.Reason = "idle", noServer.Detail
	case seen.PolledAt.IsZero():
		row.State, row.Reason = "idle", seen.Trouble("")
	}
	if seen.ForgeFailure != "" && seen.Failure == "" {
		status.Errors = append(status.Errors, fmt.Sprintf("the pull requests of %s cannot be watched: %s", name, seen.ForgeFailure))
	}
	today, _ := store.Days.Get(tx, store.ID(name, issue.DateOf(time.Now())))
	row.Today = today.Usage
	var problems []string
	for key, digest := range store.LiveIssues.Scan(tx, store.OfProject(name)) {
		if r, _ := store.Runs.Get(tx, store.ID(digest.Terminal, key)); r.HoldsSlot() {
			row.Running++
		} else if len(digest.Terminals) > 0 {
			row.Queued++
		}
		row.Outbox += digest.Outbox
		if problem := cmp.Or(digest.Problem, seen.Issues[key]); problem != "" && (digest.Problem != "" || seen.Failure == "") {
			problems = append(problems, key+": "+problem)
		}
	}
	if more := len(problems) - shownErrors; more > 0 {
		problems = append(problems[:shownErrors], fmt.Sprintf("and %d more of %s; see `agentsctl issue list`", more, name))
	}
	status.Errors = append(status.Errors, problems...)
	status.Projects = append(status.Projects, row)
}

// checkProjects returns why a config would strand issues, or mistake one for another.
func (s Service) checkProjects(tx *cluster.Tx, file string, next config.Config) error {
	for name, p := range next.Projects {
		for account, route := range p.Routes {
			if slices.Contains(route.Terminals, config.Local) && !s.store().Config(tx).HasLocal() {
				return fault.New(fault.Invalid, "%s routes %s of %s to the terminal `local`, which a cluster lacks; the old config stays. Give that route a `terminal`", file, account, name)
			}
		}
		for key, i := range store.Issues.Scan(tx, store.OfProject(name)) {
			if !i.Known() {
				continue
			}
			if !strings.EqualFold(i.Tracker, p.Tracker.String()) {
				return fault.New(fault.Refused, "%s points %s at %s, but its issues, such as %s, are those of %s, so the old config stays; "+
					"give the project another name, or run `agentsctl issue forget KEY` for each that `agentsctl issue list --project %[2]s --all` shows",
					file, name, p.Tracker, key, i.Tracker)
			}
			break
		}
	}
	for key, digest := range store.LiveIssues.Scan(tx, "") {
		if digest.Terminal == "" && digest.Outbox == 0 && !digest.Offering {
			continue
		}
		m := s.store().LoadIssue(tx, key)
		if _, kept := next.Projects[digest.Project]; !kept && (m.Marked() || digest.Outbox > 0 || digest.Offering) {
			return fault.New(fault.Refused, "%s leaves out project %s, whose issue %s is running or has yet to report, so the old config stays; "+
				"keep the project until that is over", file, digest.Project, key)
		}
		if was, now := m.Stored.Config().Projects[digest.Project].States, next.Projects[digest.Project].States; m.Marked() && m.Issue.Item.State == issue.InProgress &&
			!strings.EqualFold(was.InProgress, now.InProgress) {
			return fault.New(fault.Refused, "%s renames the state %s, which would look as if a person had moved the running issue %s, so the old config stays; "+
				"wait until nothing of %s runs", file, was.InProgress, key, digest.Project)
		}
		if _, kept := next.Terminals[digest.Terminal]; !kept && (m.Marked() || m.Issue.HasUnsavedWork()) {
			return errTerminalInUse(file, digest.Terminal, "issue "+key, "move the issue out of "+s.store().Config(tx).Projects[digest.Project].States.InProgress)
		}
	}
	return nil
}
