package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge/markdown"
)

// maxTitle, in characters, leaves room within Gitea's 255 for the prefix of a draft.
const maxTitle = 250

// offer is one call of Propose.
type offer struct {
	*Pulls
	proposal issue.Proposal
	search   Search
	body     string
	// numbered is the pull request that has the proposal's number, if that is the branch's.
	numbered Pull
}

// Propose implements tracker.Forge. A title is written once, and never changed.
func (p *Pulls) Propose(ctx context.Context, proposal issue.Proposal) (issue.PullRequest, error) {
	if !keyShape.MatchString(proposal.Key) || proposal.Branch == "" {
		return issue.PullRequest{}, fault.New(fault.Refused, "a pull request cannot have the branch %q and the key %q; none was opened", proposal.Branch, proposal.Key)
	}
	self, err := p.people.self(ctx)
	if err != nil {
		return issue.PullRequest{}, err
	}
	o := &offer{Pulls: p, proposal: proposal, search: Search{Branch: proposal.Branch, Author: self}}
	o.body = markdown.Description{Parts: proposal.Body, Key: proposal.Key, Limit: maxComment, CutNote: descriptionCutNote(p.project.Locale)}.String()
	pull, err := o.findOrOpen(ctx)
	if err != nil {
		return issue.PullRequest{}, err
	}
	return o.update(ctx, pull)
}

func descriptionCutNote(locale config.Locale) string {
	if locale == config.Chinese {
		return "*（描述过长，其余内容已截断。）*"
	}
	return "*(The rest was cut: it is too long for a pull request.)*"
}

func (o *offer) findOrOpen(ctx context.Context) (Pull, error) {
	if number := o.proposal.Number; number != 0 {
		pull, err := o.pull(ctx, number)
		if err != nil && !absent(err) {
			return Pull{}, failed(o.project, fmt.Sprintf("read pull request #%d", number), err)
		}
		if err == nil && pull.Branch == o.proposal.Branch {
			o.numbered = pull
		}
	}
	if o.numbered.State == issue.PullOpen {
		return o.numbered, nil
	}
	repository, err := o.repository(ctx)
	if err != nil {
		return Pull{}, err
	}
	o.search.Repository, o.search.Base = repository.Name, o.base(repository)
	if pull, found, err := o.find(ctx); found || err != nil {
		return pull, err
	}
	return o.open(ctx)
}

// find reads the open ones first, so that one which ends meanwhile is in the second list.
func (o *offer) find(ctx context.Context) (pull Pull, found bool, err error) {
	if pull, found, err = o.findOpen(ctx); found || err != nil {
		return pull, found, err
	}
	if o.numbered.Number != 0 {
		return o.numbered, true, nil
	}
	ended, err := o.server.EndedPulls(ctx, o.search)
	ended = o.ofBranch(ended, func(pull Pull) bool { return pull.Number == o.proposal.Number || o.keyOf(pull) == o.proposal.Key })
	if err != nil || len(ended) == 0 {
		return Pull{}, false, o.unlisted(ctx, err)
	}
	return ended[0], true, nil
}

// findOpen also closes the twins of the one that it finds: Gitea takes no lock
// between looking for a pull request and making one, so calls that overlap may each make one.
func (o *offer) findOpen(ctx context.Context) (pull Pull, found bool, err error) {
	open, err := o.server.OpenPulls(ctx, o.search)
	// Anyone who can read the branch can offer it to some other base, and that does not stand for ours.
	open = o.ofBranch(open, func(pull Pull) bool { return o.wrote(pull) || pull.Base == o.search.Base })
	if err != nil || len(open) == 0 {
		return Pull{}, false, o.unlisted(ctx, err)
	}
	pull = open[max(0, slices.IndexFunc(open, o.wrote))]
	for _, twin := range open {
		if twin.Number > pull.Number && twin.Base == pull.Base && o.keyOf(twin) != "" {
			if err := o.server.ClosePull(ctx, twin.Number); err != nil {
				return Pull{}, false, failed(o.project, fmt.Sprintf("close pull request #%d, which repeats #%d", twin.Number, pull.Number), err)
			}
		}
	}
	return pull, true, nil
}

// ofBranch keeps those of the branch that fit, oldest first.
func (o *offer) ofBranch(pulls []Pull, fits func(Pull) bool) []Pull {
	pulls = slices.DeleteFunc(pulls, func(pull Pull) bool { return pull.Branch != o.proposal.Branch || !fits(pull) })
	slices.SortFunc(pulls, func(a, b Pull) int { return a.Number - b.Number })
	return pulls
}

func (o *offer) wrote(pull Pull) bool { return strings.EqualFold(pull.Author, o.search.Author) }

// keyOf is empty for a pull request of anyone else's, whatever its body says.
func (o *offer) keyOf(pull Pull) (key string) {
	if o.wrote(pull) {
		key, _ = markdown.ReadDescription(pull.Body)
	}
	return key
}

func (o *offer) open(ctx context.Context) (Pull, error) {
	title := func(text string) string { return markdown.Title(text, o.body, maxTitle) }
	opened, err := o.server.OpenPull(ctx, NewPull{
		Branch: o.proposal.Branch, Base: o.search.Base, Draft: o.project.PullRequest.Draft,
		Title: cmp.Or(title(o.proposal.Title), title(o.proposal.Branch)), Body: o.body,
	})
	if err != nil {
		return o.turnedAway(ctx, err)
	}
	if first, found, err := o.findOpen(ctx); found || err != nil {
		return first, err
	}
	return opened, nil // The list lags, or it has ended already.
}

// turnedAway looks again, since another call may have opened one meanwhile, and only then asks what was wrong.
func (o *offer) turnedAway(ctx context.Context, cause error) (Pull, error) {
	branch, base := o.proposal.Branch, o.search.Base
	doing := fmt.Sprintf("open a pull request from %s to %s", branch, base)
	if !errors.Is(cause, ErrPullExists) && !errors.Is(cause, ErrNoCommits) && !HasStatus(cause, http.StatusNotFound) && !lasting(cause) {
		return Pull{}, failed(o.project, doing, cause)
	}
	if pull, found, err := o.find(ctx); found || err != nil {
		return pull, err
	}
	refuse := func(reason, advice string) (Pull, error) {
		return Pull{}, fault.New(fault.Refused, "%s: cannot %s: %s; %s", o.project.Tracker, doing, reason, advice)
	}
	for _, needed := range []struct{ branch, advice string }{
		{base, "push it, or give another as the pull request's `base`"},
		{branch, "check that the work is pushed to this repository, and that nothing deletes the branch"},
	} {
		if tip, err := o.server.Tip(ctx, needed.branch); err != nil {
			return Pull{}, failed(o.project, "read the branch "+needed.branch, err)
		} else if tip == "" {
			return refuse("there is no branch "+needed.branch, needed.advice)
		}
	}
	switch answer, _ := errors.AsType[*statusError](cause); {
	case errors.Is(cause, ErrNoCommits):
		return refuse(cause.Error(), "commit something to it, or close the issue if its work is merged already")
	case lasting(cause):
		return refuse(answer.Error(), "a person has to see to it in the repository, or in the project's `pull_request`")
	}
	return Pull{}, failed(o.project, doing, cause)
}

// update writes the body, unless it is a person's. An edit that is made between our read
// and our write is lost all the same, since neither product has a conditional write.
func (o *offer) update(ctx context.Context, pull Pull) (issue.PullRequest, error) {
	if _, edited := markdown.ReadDescription(pull.Body); edited || !o.wrote(pull) || pull.State != issue.PullOpen || pull.Body == o.body {
		return pull.PullRequest, nil
	}
	updated, err := o.server.SetPullBody(ctx, pull.Number, o.body)
	if lasting(err) {
		return pull.PullRequest, nil // It is locked, say, and offers the work no less for that.
	}
	if err = Sound(err, updated.Number == pull.Number); err != nil {
		return issue.PullRequest{}, failed(o.project, fmt.Sprintf("update pull request #%d", pull.Number), err)
	}
	return updated.PullRequest, nil
}
