package github

import (
	"cmp"
	"context"
	"fmt"

	sdk "github.com/google/go-github/v93/github"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge"
)

var verdicts = map[string]forge.Verdict{"CHANGES_REQUESTED": forge.Objects, "APPROVED": forge.Clears, "DISMISSED": forge.Clears}

func (s *server) Reviews(ctx context.Context, number int) ([]forge.Review, error) {
	reviews, err := list[sdk.PullRequestReview](ctx, s, s.path(fmt.Sprintf("pulls/%d/reviews", number)))
	if err != nil {
		return nil, err
	}
	return forge.Translate(reviews, func(found *sdk.PullRequestReview) (forge.Review, bool) {
		ours := forge.Review{ID: found.GetID(), Author: found.GetUser().GetLogin(), Body: found.GetBody(), Verdict: verdicts[found.GetState()]}
		return ours, ours.ID != 0 && found.GetState() != ""
	})
}

// Remarks reads the remarks of the whole pull request. The endpoint for a single review gives positions in the diff, but no
// line numbers.
func (s *server) Remarks(ctx context.Context, number int, _ []forge.Review) ([]forge.Remark, error) {
	remarks, err := list[sdk.PullRequestComment](ctx, s, s.path(fmt.Sprintf("pulls/%d/comments", number)))
	if err != nil {
		return nil, err
	}
	return forge.Translate(remarks, func(found *sdk.PullRequestComment) (forge.Remark, bool) {
		remark := issue.Remark{Path: found.GetPath(), Body: found.GetBody()}
		if found.GetSubjectType() != "file" {
			// If the line has changed since the remark, only its original number is given.
			remark.Line = cmp.Or(found.GetLine(), found.GetOriginalLine())
		}
		return forge.Remark{Remark: remark, Review: found.GetPullRequestReviewID(), Author: found.GetUser().GetLogin()}, found.GetID() != 0
	})
}
