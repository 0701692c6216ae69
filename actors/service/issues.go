package service

import (
	"cmp"
	"context"
	"slices"

	"agentsctl/actors/projects"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/transport/api"
)

// ListIssues implements api.Service.
func (s Service) ListIssues(_ context.Context, request api.ListIssues) ([]api.Issue, error) {
	return view(s, func(tx *cluster.Tx) ([]api.Issue, error) {
		items, describe := []api.Issue{}, s.describe(tx)
		for key, i := range store.Issues.Scan(tx, store.OfProject(request.Project)) {
			if i.Known() && (request.All || !i.Item.State.Closed()) {
				items = append(items, describe.issue(s.store().LoadIssue(tx, key)))
			}
		}
		slices.SortFunc(items, func(a, b api.Issue) int {
			return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Number, b.Number))
		})
		if request.Project == "" || len(items) > 0 {
			return items, nil
		}
		_, err := s.store().Config(tx).Project(request.Project)
		return items, err
	})
}

// ShowIssue implements api.Service.
func (s Service) ShowIssue(_ context.Context, ref api.Ref) (api.Issue, error) {
	return view(s, with(s, ref.ID, func(tx *cluster.Tx, m *issue.Machine) (api.Issue, error) {
		describe := s.describe(tx)
		shown := describe.issue(m)
		shown.History = listed(m.Issue.History)
		shown.Mirror = describe.mirror(m.Issue.Key, m.Workspace().Terminal, m.MirrorStatus())
		return shown, nil
	}))
}

// ExplainIssue implements api.Service.
func (s Service) ExplainIssue(ctx context.Context, ref api.Ref) (api.Why, error) {
	var project config.Project
	why, err := view(s, func(tx *cluster.Tx) (why api.Why, err error) {
		d := s.describe(tx)
		why.Key, err = s.canonicalKey(tx, ref.ID)
		if err != nil {
			return why, err
		}
		if m := s.store().LoadIssue(tx, why.Key); m.Issue.Known() {
			why.Wait = d.why(m)
			return why, nil
		}
		name, _, _ := issue.SplitKey(why.Key)
		project, err = s.store().Config(tx).Project(name)
		return why, err
	})
	if err != nil || why.Reason != "" {
		return why, err
	}
	// Nothing is stored about an issue that the project does not work on, so ask the tracker.
	name, number, _ := issue.SplitKey(why.Key)
	switch item, _, err := projects.Tracker(s.System, name, project).Item(ctx, issue.Ref{Number: number}); {
	case err != nil:
		why.Wait = dispatch.TrackerTrouble(name, err.Error())
	case !issue.Takes(project, item):
		why.Wait = issue.Unwanted(project, item, "")
	default:
		why.Wait = cmp.Or(s.trackerWait(name, why.Key), dispatch.Waits(dispatch.Nothing, dispatch.ByItself, "the next poll takes it up"))
	}
	return why, nil
}
