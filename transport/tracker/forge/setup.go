package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

// labelStyles has the colour and the description of each label that Setup creates.
var labelStyles = map[issue.State]struct{ color, description string }{
	issue.Todo:       {"1d76db", "Ready for its assignee to start"},
	issue.InProgress: {"fbca04", "An agent is working on it"},
	issue.Waiting:    {"d93f0b", "Needs an answer or a decision"},
	issue.Review:     {"0e8a16", "Finished, and ready for review"},
}

// Setup implements tracker.Tracker. It stops at a failure that every later check would only repeat.
func (t *Tracker) Setup(ctx context.Context) []tracker.Finding {
	self, err := t.server.Self(ctx)
	findings := []tracker.Finding{finding("token", "belongs to "+self, failed(t.project, "learn whose the token is", err))}
	if err != nil {
		return findings
	}
	repository, err := t.repository(ctx)
	if err == nil {
		err = t.people.checkWritable(ctx, repository, self)
	}
	findings = append(findings, finding("repository "+t.project.Tracker.Repo, self+" can write to it", err))
	if err != nil {
		return findings
	}
	return slices.Concat(findings, t.setUpLabels(ctx), t.checkAccounts(ctx))
}

func (p *people) checkWritable(ctx context.Context, repository Repository, self string) (err error) {
	switch {
	case repository.Archived:
		return errors.New("it is archived; unarchive it in its settings")
	case !repository.Writable:
		return fmt.Errorf("%s cannot write to it; give that account write access", self)
	case len(p.project.Trusted) == 0:
		// Listing the writers needs a separate permission, without which every poll would fail.
		_, err = p.server.Writers(ctx)
	}
	return failed(p.project, "learn who can write to the repository", err)
}

func (t *Tracker) setUpLabels(ctx context.Context) (findings []tracker.Finding) {
	labels, err := t.server.Labels(ctx)
	if err != nil {
		return []tracker.Finding{finding("labels", "", failed(t.project, "list the labels", err))}
	}
	for _, state := range issue.Workflow {
		name := issue.Named(t.project.States, state)
		result := finding("state "+name, "the label exists", nil)
		if _, exists := LabelNamed(labels, name); !exists {
			err := t.server.CreateLabel(ctx, name, labelStyles[state].color, labelStyles[state].description)
			result = finding(result.Subject, "the label is new", failed(t.project, "create the label", err))
			if err == nil {
				result.Outcome = tracker.Created
			}
		}
		findings = append(findings, result)
	}
	return findings
}

func (t *Tracker) checkAccounts(ctx context.Context) (findings []tracker.Finding) {
	assignees := t.project.Assignees()
	for _, login := range assignees {
		assignable, err := t.server.Assignable(ctx, login)
		if err = failed(t.project, "learn who can be assigned", err); err == nil && !assignable {
			err = errors.New("it cannot be assigned; check its spelling, and give it write access to the repository")
		}
		findings = append(findings, finding("account "+login, "it can be assigned", err))
	}
	for _, login := range t.project.Trusted {
		if !slices.ContainsFunc(assignees, sameAs(login)) {
			findings = append(findings, t.people.checkTrusted(ctx, login))
		}
	}
	return findings
}

func (p *people) checkTrusted(ctx context.Context, login string) tracker.Finding {
	err := p.server.FindAccount(ctx, login)
	if HasStatus(err, http.StatusNotFound) {
		err = errors.New("there is no such account; correct it in `trusted`, or whoever takes the name will be trusted")
	} else {
		err = failed(p.project, "look up the account", err)
	}
	return finding("account "+login, "it exists", err)
}

func finding(subject, fine string, err error) tracker.Finding {
	if err != nil {
		return tracker.Finding{Subject: subject, Outcome: tracker.Failed, Detail: err.Error()}
	}
	return tracker.Finding{Subject: subject, Outcome: tracker.OK, Detail: fine}
}
