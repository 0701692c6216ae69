// Package forge implements tracker.Tracker on a repository's issues, with labels for states, and tracker.Forge on its pull
// requests. It holds all that Gitea and GitHub have in common. The API calls of each product are behind the interfaces Server
// and PullServer.
package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

// Tracker implements tracker.Tracker.
type Tracker struct {
	project config.Project
	server  Server
	people  *people
	ties    ties
}

var _ tracker.Tracker = (*Tracker)(nil)

// New returns the project's tracker, and makes no request.
func New(project config.Project, server Server) *Tracker {
	return &Tracker{project: project, server: server, people: newPeople(project, server, time.Now)}
}

// Item implements tracker.Tracker.
func (t *Tracker) Item(ctx context.Context, ref issue.Ref) (issue.Item, string, error) {
	found, err := t.issue(ctx, ref.Number)
	if err == nil {
		var item issue.Item
		if item, err = t.item(ctx, found); err == nil {
			return item, found.Body, nil
		}
	}
	if err = t.unlessAbsent(ctx, err); err != nil {
		return issue.Item{}, "", t.explain(ctx, "read", ref, err)
	}
	return issue.Item{Ref: ref, State: issue.Gone, StateName: "Gone"}, "", nil
}

// issue reads an issue. It returns errNoIssue for a pull request, and for an issue that has moved to another repository.
func (t *Tracker) issue(ctx context.Context, number int) (Issue, error) {
	found, err := t.server.Issue(ctx, number)
	if err != nil {
		return Issue{}, err
	}
	here, err := t.holds(ctx, found)
	switch {
	case err != nil:
		return Issue{}, err
	case !here || found.PullRequest:
		return Issue{}, errNoIssue
	case found.Number != number:
		return Issue{}, ErrNonsense
	}
	return found, nil
}

// holds reports whether an issue is of this repository, which may have been renamed.
func (t *Tracker) holds(ctx context.Context, found Issue) (bool, error) {
	if found.Repository == "" || strings.EqualFold(found.Repository, t.project.Tracker.Repo) {
		return true, nil
	}
	repository, err := t.repository(ctx)
	return strings.EqualFold(found.Repository, repository.Name), err
}

// repository reads the repository, and fails unless its issues can be read too.
func (t *Tracker) repository(ctx context.Context) (Repository, error) {
	repository, err := t.server.Repository(ctx)
	if err == nil && !repository.HasIssues {
		err = errNoIssues
	}
	return repository, failed(t.project, "read the repository", err)
}

// Blockers implements tracker.Tracker.
func (t *Tracker) Blockers(ctx context.Context, ref issue.Ref) ([]issue.Blocker, error) {
	dependencies, err := t.server.Dependencies(ctx, ref.Number)
	// A server that has no dependencies, or has them switched off, answers 404.
	if err = t.unlessAbsent(ctx, err); err != nil {
		return nil, t.explain(ctx, "read the blockers of", ref, err)
	}
	var blockers []issue.Blocker
	for _, other := range slices.DeleteFunc(dependencies, func(other Issue) bool { return other.Closed }) {
		here, err := t.holds(ctx, other)
		if err != nil {
			return nil, err
		}
		blocker := issue.Blocker{Name: fmt.Sprintf("%s#%d", other.Repository, other.Number)}
		switch {
		case other.Number == 0:
			blocker.Name = "a hidden issue"
		case here:
			blocker = issue.Blocker{Number: other.Number, Name: fmt.Sprintf("#%d", other.Number)}
		}
		blockers = append(blockers, blocker)
	}
	return blockers, nil
}
