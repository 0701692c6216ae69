package plane

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

var newStates = map[issue.State]state{
	issue.Todo:       {Group: "unstarted", Color: "#60646C"},
	issue.InProgress: {Group: "started", Color: "#F59E0B"},
	issue.Waiting:    {Group: "started", Color: "#E5484D"},
	issue.Review:     {Group: "started", Color: "#8E4EC6"},
}

// Setup implements tracker.Tracker. It stops at a failure that everything after it would repeat.
func (t *Tracker) Setup(ctx context.Context) []tracker.Finding {
	me, err := t.fetchMe(ctx)
	findings := []tracker.Finding{finding("token", "acts as "+me.shownAs(), err)}
	if err != nil {
		return findings
	}
	known, err := t.checkProject(ctx)
	findings = append(findings, finding("project "+t.config.Tracker.Project, "the token can write to it", err))
	if err != nil {
		return findings
	}
	for _, wanted := range issue.Workflow {
		findings = append(findings, t.ensureState(ctx, known, wanted))
	}
	who, err := t.people.fresh(ctx)
	if err != nil {
		return append(findings, finding("members", "", err))
	}
	for _, account := range accounts(t.config) {
		u, err := t.checkAccount(who, account)
		findings = append(findings, finding("account "+account, oneLine(u.Name+" <"+u.Email+">", 200), err))
	}
	return findings
}

func finding(subject, detail string, err error) tracker.Finding {
	if err != nil {
		return tracker.Finding{Subject: subject, Outcome: tracker.Failed, Detail: err.Error()}
	}
	return tracker.Finding{Subject: subject, Outcome: tracker.OK, Detail: detail}
}

func (t *Tracker) checkProject(ctx context.Context) (states, error) {
	w, err := t.workspace.fresh(ctx)
	if err != nil {
		return nil, err
	}
	if w.ours.Role != 0 && w.ours.Role < memberRole {
		return nil, fmt.Errorf("the token's user is a guest of %s, and cannot move issues; make that user a member", w.ours.Identifier)
	}
	return t.states.fresh(ctx)
}

func (t *Tracker) ensureState(ctx context.Context, known states, wanted issue.State) tracker.Finding {
	s := newStates[wanted]
	s.Name = issue.Named(t.config.States, wanted)
	subject := "state " + s.Name
	if _, exists := known.standingFor(wanted, t.config.States); exists {
		return finding(subject, "", nil)
	}
	p, err := t.inProject(ctx, "states")
	if err == nil {
		_, err = call[state](ctx, t.api, write(http.MethodPost, p, s))
	}
	switch {
	case err == nil:
		return tracker.Finding{Subject: subject, Outcome: tracker.Created}
	case answeredWith(err, http.StatusConflict): // Someone else has just created the state, or the name is that of Plane's hidden Triage state.
		if _, err := t.stateFor(ctx, wanted); err == nil {
			return finding(subject, "", nil)
		}
		return finding(subject, "", fmt.Errorf("the name %q is kept by Plane for itself; choose another under `states` in the config", s.Name))
	}
	return finding(subject, "", err)
}

func (t *Tracker) checkAccount(who people, account string) (user, error) {
	if !slices.Contains(t.config.Assignees(), account) {
		return who.resolve(account)
	}
	u, err := who.assignable(account)
	if other := who.name(u.ID); err == nil && other != account {
		return u, fmt.Errorf("it is the same user as %s; spell both the same way in the config", other)
	}
	return u, err
}
