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

// proposeCall holds the state of one call of Propose.
type proposeCall struct {
	*Pulls
	proposal issue.Proposal
	search   Search
	body     string
	// numbered is the pull request with the proposal's number, provided that it belongs to the proposal's branch.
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
	o := &proposeCall{Pulls: p, proposal: proposal, search: Search{Branch: proposal.Branch, Author: self}}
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

func (o *proposeCall) findOrOpen(ctx context.Context) (Pull, error) {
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

// find looks for the branch's pull request. It lists the open ones before the ended ones, so that it cannot miss a pull request
// that ends between the two requests.
func (o *proposeCall) find(ctx context.Context) (pull Pull, found bool, err error) {
	if pull, found, err = o.findOpen(ctx); found || err != nil {
		return pull, found, err
	}
	if o.numbered.Number != 0 {
		return o.numbered, true, nil
	}
	ended, err := o.server.EndedPulls(ctx, o.search)
	ended = o.ofBranch(ended, func(pull Pull) bool { return pull.Number == o.proposal.Number || o.keyOf(pull) == o.proposal.Key })
	if err != nil || len(ended) == 0 {
		return Pull{}, false, o.explainListError(ctx, err)
	}
	return ended[0], true, nil
}

// findOpen finds the branch's open pull request, and closes any duplicates of it. Gitea takes no lock between checking for a
// pull request and creating one, so overlapping calls may each create one.
func (o *proposeCall) findOpen(ctx context.Context) (pull Pull, found bool, err error) {
	open, err := o.server.OpenPulls(ctx, o.search)
	// Anyone who can read the branch can open a pull request from it to another base. Such a pull request does not count as
	// ours.
	open = o.ofBranch(open, func(pull Pull) bool { return o.wrote(pull) || pull.Base == o.search.Base })
	if err != nil || len(open) == 0 {
		return Pull{}, false, o.explainListError(ctx, err)
	}
	pull = open[max(0, slices.IndexFunc(open, o.wrote))]
	for _, duplicate := range open {
		if duplicate.Number > pull.Number && duplicate.Base == pull.Base && o.keyOf(duplicate) != "" {
			if err := o.server.ClosePull(ctx, duplicate.Number); err != nil {
				return Pull{}, false, failed(o.project, fmt.Sprintf("close pull request #%d, which repeats #%d", duplicate.Number, pull.Number), err)
			}
		}
	}
	return pull, true, nil
}

// ofBranch returns the branch's pull requests for which fits is true, oldest first.
func (o *proposeCall) ofBranch(pulls []Pull, fits func(Pull) bool) []Pull {
	pulls = slices.DeleteFunc(pulls, func(pull Pull) bool { return pull.Branch != o.proposal.Branch || !fits(pull) })
	slices.SortFunc(pulls, func(a, b Pull) int { return a.Number - b.Number })
	return pulls
}

func (o *proposeCall) wrote(pull Pull) bool { return strings.EqualFold(pull.Author, o.search.Author) }

// keyOf returns the key in a pull request's body. It returns "" if another account opened the pull request, whatever the body
// says.
func (o *proposeCall) keyOf(pull Pull) (key string) {
	if o.wrote(pull) {
		key, _ = markdown.ReadDescription(pull.Body)
	}
	return key
}

func (o *proposeCall) open(ctx context.Context) (Pull, error) {
	title := func(text string) string { return markdown.Title(text, o.body, maxTitle) }
	opened, err := o.server.OpenPull(ctx, NewPull{
		Branch: o.proposal.Branch, Base: o.search.Base, Draft: o.project.PullRequest.Draft,
		Title: cmp.Or(title(o.proposal.Title), title(o.proposal.Branch)), Body: o.body,
	})
	if err != nil {
		return o.handleOpenError(ctx, err)
	}
	if first, found, err := o.findOpen(ctx); found || err != nil {
		return first, err
	}
	return opened, nil // The list is behind, or the pull request has already ended.
}

// handleOpenError handles a failure to open a pull request. It first searches again, since another call may have opened one
// meanwhile. Only then does it work out what was wrong.
func (o *proposeCall) handleOpenError(ctx context.Context, cause error) (Pull, error) {
	branch, base := o.proposal.Branch, o.search.Base
	doing := fmt.Sprintf("open a pull request from %s to %s", branch, base)
	if !errors.Is(cause, ErrPullExists) && !errors.Is(cause, ErrNoCommits) && !HasStatus(cause, http.StatusNotFound) && !permanent(cause) {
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
	case permanent(cause):
		return refuse(answer.Error(), "a person has to see to it in the repository, or in the project's `pull_request`")
	}
	return Pull{}, failed(o.project, doing, cause)
}

// update rewrites a pull request's body, unless a person wrote or edited it. An edit that is made between our read and our
// write is still lost, since neither product has a conditional write.
func (o *proposeCall) update(ctx context.Context, pull Pull) (issue.PullRequest, error) {
	if _, edited := markdown.ReadDescription(pull.Body); edited || !o.wrote(pull) || pull.State != issue.PullOpen || pull.Body == o.body {
		return pull.PullRequest, nil
	}
	updated, err := o.server.SetPullBody(ctx, pull.Number, o.body)
	if permanent(err) {
		return pull.PullRequest, nil // It may be locked, for example. It still offers the work, with its old body.
	}
	if err = Validated(err, updated.Number == pull.Number); err != nil {
		return issue.PullRequest{}, failed(o.project, fmt.Sprintf("update pull request #%d", pull.Number), err)
	}
	return updated.PullRequest, nil
}
