package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
)

// Pulls implements tracker.Forge.
type Pulls struct {
	project config.Project
	server  PullServer
	people  *people
}

var _ tracker.Forge = (*Pulls)(nil)

// NewPulls returns the forge of a project, which must come from Project.AtForge. It makes no request.
func NewPulls(project config.Project, server PullServer) *Pulls {
	return &Pulls{project: project, server: server, people: newPeople(project, server, time.Now)}
}

// Changed implements tracker.Forge. It leaves out the pull requests of forks.
func (p *Pulls) Changed(ctx context.Context, since time.Time) (changed []tracker.Changed, next time.Time, err error) {
	ctx, tally := withTally(ctx)
	pulls, err := p.server.RecentPulls(ctx, since)
	if err == nil && tally.began.IsZero() {
		err = errNoClock
	}
	if err != nil {
		return nil, time.Time{}, p.explainListError(ctx, err)
	}
	for _, pull := range pulls {
		entry := tracker.Changed{Number: pull.Number, Branch: pull.Branch, Version: pull.Updated.Unix()}
		if !since.IsZero() && !pull.Updated.Before(since) && pull.Branch != "" && !slices.Contains(changed, entry) {
			changed = append(changed, entry)
		}
	}
	return changed, tally.began.Add(-p.server.Lag()).Truncate(time.Second), nil
}

// ReachesBack reports whether RecentPulls can stop reading at an entry with the given update time.
func ReachesBack(updated, since time.Time) bool { return since.IsZero() || updated.Before(since) }

// explainListError gives a message for the user to an error from listing pull requests.
func (p *Pulls) explainListError(ctx context.Context, err error) error {
	if HasStatus(err, http.StatusNotFound) {
		if _, readErr := p.repository(ctx); readErr != nil {
			return readErr
		}
		err = errNoPulls
	}
	return failed(p.project, "list the pull requests", err)
}

// listable fails unless the token can read pull requests.
func (p *Pulls) listable(ctx context.Context) error {
	_, err := p.server.RecentPulls(ctx, time.Time{})
	return p.explainListError(ctx, err)
}

func (p *Pulls) repository(ctx context.Context) (Repository, error) {
	repository, err := p.server.Code(ctx)
	return repository, failed(p.project, "read the repository", err)
}

func (p *Pulls) base(repository Repository) string {
	return cmp.Or(p.project.PullRequest.Base, repository.DefaultBranch)
}

// Base implements tracker.Forge.
func (p *Pulls) Base(ctx context.Context) (string, error) {
	self, err := p.people.self(ctx)
	if err != nil {
		return "", err
	}
	repository, err := p.repository(ctx)
	if err != nil {
		return "", err
	}
	if err := p.people.checkWritable(ctx, repository, self); err != nil {
		return "", err
	}
	base := p.base(repository)
	if tip, err := p.server.Tip(ctx, base); err != nil {
		return "", failed(p.project, "read the branch "+base, err)
	} else if tip == "" {
		return "", fmt.Errorf("%s has no branch %s for a pull request to go to; push that first", p.project.Tracker, base)
	}
	return base, p.listable(ctx)
}

// Check implements tracker.Forge. It stops at a failure that every later check would only repeat.
func (p *Pulls) Check(ctx context.Context) (findings []tracker.Finding) {
	passes := func(subject, fine string, err error) bool {
		findings = append(findings, finding(subject, fine, err))
		return err == nil
	}
	self, err := p.server.Self(ctx)
	if !passes("token", "belongs to "+self, failed(p.project, "learn whose the token is", err)) {
		return findings
	}
	repository, err := p.repository(ctx)
	if err == nil {
		err = p.people.checkWritable(ctx, repository, self)
	}
	if !passes("repository "+p.project.Tracker.Repo, self+" can write to it", err) {
		return findings
	}
	passes("pull requests", "they can be read", p.listable(ctx))

	base := p.base(repository)
	tip, err := p.server.Tip(ctx, base)
	if err = failed(p.project, "read the branch", err); err == nil && tip == "" {
		err = errors.New("there is no such branch; push it, or give another as the pull request's `base`")
	}
	if passes("branch "+base, "it exists", err) {
		checks, err := p.server.Checks(ctx, tip)
		fine := "they can be read"
		if checks.RunsHidden {
			fine = "only commit statuses can be read; for a failed check run to be noticed, use a token that can read checks"
		}
		passes("checks", fine, failed(p.project, "read the checks", err))
	}
	for _, login := range p.project.Trusted {
		findings = append(findings, p.people.checkTrusted(ctx, login))
	}
	return findings
}
