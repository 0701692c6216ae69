package github

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/google/go-github/v93/github"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge"
)

func (s *server) Checks(ctx context.Context, commit string) (forge.Checks, error) {
	statuses, err := s.failedStatuses(ctx, commit)
	if err != nil {
		return forge.Checks{}, err
	}
	runs, err := s.failedRuns(ctx, commit)
	// A rate limit is also a 403, but a temporary one, so check the message too.
	if forge.Says(err, http.StatusForbidden, "not accessible by") {
		return forge.Checks{Failed: statuses, RunsHidden: true}, nil
	}
	return forge.Checks{Failed: append(statuses, runs...)}, err
}

func (s *server) failedStatuses(ctx context.Context, commit string) (failed []issue.Check, err error) {
	statuses, err := wrapped(ctx, s, s.path("commits/"+commit+"/status"), func(reply sdk.CombinedStatus) []*sdk.RepoStatus { return reply.Statuses })
	for _, status := range statuses {
		if state := status.GetState(); state == "failure" || state == "error" {
			failed = append(failed, issue.Check{Name: status.GetContext(), Detail: status.GetDescription(), URL: status.GetTargetURL()})
		}
	}
	return failed, err
}

var failures = []string{"failure", "timed_out", "startup_failure", "action_required"}

// failedRuns looks only at the newest check run for each app and name. GitHub returns the latest run of each check suite. A
// workflow that is triggered again, as by a reopening, gets a new suite and leaves its old failure in the earlier one.
func (s *server) failedRuns(ctx context.Context, commit string) (failed []issue.Check, err error) {
	runs, err := wrapped(ctx, s, s.path("commits/"+commit+"/check-runs"), func(reply sdk.ListCheckRunsResults) []*sdk.CheckRun { return reply.CheckRuns })
	slices.SortFunc(runs, func(a, b *sdk.CheckRun) int { return cmp.Compare(b.GetID(), a.GetID()) })
	type check struct {
		app  int64
		name string
	}
	seen := map[check]bool{}
	for _, run := range runs {
		this := check{run.GetApp().GetID(), run.GetName()}
		if !seen[this] && slices.Contains(failures, run.GetConclusion()) {
			detail := strings.TrimSpace(run.GetOutput().GetTitle() + "\n" + run.GetOutput().GetSummary())
			failed = append(failed, issue.Check{Name: run.GetName(), Detail: detail, URL: cmp.Or(run.GetHTMLURL(), run.GetDetailsURL())})
		}
		seen[this] = true
	}
	return failed, err
}

// wrapped is like list, for an endpoint that wraps each page's entries in an object.
func wrapped[Reply, Entry any](ctx context.Context, s *server, path string, entries func(Reply) []*Entry) ([]*Entry, error) {
	return forge.Pages(path, func(address string) ([]*Entry, string, error) {
		reply, at, err := get[Reply](ctx, s, address, "")
		return entries(reply), at.next, err
	})
}
