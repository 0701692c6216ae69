package forge

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"agentsctl/domain/issue"
)

// Inspect implements tracker.Forge.
func (p *Pulls) Inspect(ctx context.Context, number int) (issue.Inspection, error) {
	pull, err := p.pull(ctx, number)
	if absent(err) {
		// A proxy can answer 404 too, and so does a repository that is hidden or has no pull requests.
		if err := p.listable(ctx); err != nil {
			return issue.Inspection{}, err
		}
		if pull, err = p.pull(ctx, number); absent(err) {
			return issue.Inspection{PullRequest: issue.PullRequest{Number: number, State: issue.PullClosed}}, nil
		}
	}
	if err != nil {
		return issue.Inspection{}, failed(p.project, fmt.Sprintf("read pull request #%d", number), err)
	}
	inspection := issue.Inspection{PullRequest: pull.PullRequest, Head: pull.Head}
	if pull.State != issue.PullOpen {
		return inspection, nil
	}
	// Ask by commit, because the branch may have moved since the pull request was read.
	checks, err := p.server.Checks(ctx, pull.Head)
	if err != nil {
		return issue.Inspection{}, failed(p.project, fmt.Sprintf("read the checks of pull request #%d", number), err)
	}
	inspection.Failed = slices.SortedStableFunc(slices.Values(checks.Failed), func(a, b issue.Check) int { return strings.Compare(a.Name, b.Name) })
	inspection.Requests, err = p.requests(ctx, number)
	if err != nil {
		return issue.Inspection{}, failed(p.project, fmt.Sprintf("read the reviews of pull request #%d", number), err)
	}
	return inspection, nil
}

func (p *Pulls) pull(ctx context.Context, number int) (Pull, error) {
	pull, err := p.server.Pull(ctx, number)
	return pull, Validated(err, pull.Number == number && (pull.Head != "" || pull.State != issue.PullOpen))
}

func (p *Pulls) requests(ctx context.Context, number int) (requests []issue.ChangeRequest, err error) {
	reviews, err := p.server.Reviews(ctx, number)
	reviews = openChangeRequests(reviews)
	if err != nil || len(reviews) == 0 {
		return nil, err
	}
	remarks, err := p.server.Remarks(ctx, number, reviews)
	if err != nil {
		return nil, err
	}
	for _, review := range reviews {
		request := issue.ChangeRequest{ID: strconv.FormatInt(review.ID, 10), Author: p.people.spell(review.Author), Body: review.Body}
		request.Trusted, err = p.people.trusts(ctx, review.Author)
		if err != nil {
			return nil, err
		}
		for _, remark := range remarks {
			// Gitea files anyone's reply under the review that it answers.
			if remark.Review == review.ID && strings.EqualFold(remark.Author, review.Author) {
				request.Remarks = append(request.Remarks, remark.Remark)
			}
		}
		requests = append(requests, request)
	}
	return requests, nil
}

// openChangeRequests returns the reviews that request changes and have not been cleared. A dismissal also clears the same
// author's earlier requests: both products go by each author's latest verdict, and GitHub does not say what a dismissed
// review's verdict was.
func openChangeRequests(reviews []Review) (kept []Review) {
	for _, review := range reviews {
		switch review.Verdict {
		case Objects:
			kept = append(kept, review)
		case Clears:
			kept = slices.DeleteFunc(kept, func(earlier Review) bool { return strings.EqualFold(earlier.Author, review.Author) })
		case Neutral:
		}
	}
	return kept
}
