package gitea

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge"
)

// Reviews corrects for a quirk: Gitea marks a review as dismissed when its author submits another verdict. If both reviews ask
// for changes, then both still stand. Only the timeline shows whether a person really dismissed the first.
func (s *server) Reviews(ctx context.Context, number int) ([]forge.Review, error) {
	stored, err := counted(func(paging string) ([]*sdk.PullReview, http.Header, error) {
		return get[[]*sdk.PullReview](ctx, s, fmt.Sprintf("pulls/%d/reviews", number), paging)
	})
	if err != nil {
		return nil, err
	}
	reviews, err := forge.Translate(stored, reviewOf)
	if err != nil {
		return nil, err
	}
	var doubtful []int
	for i, review := range reviews {
		objectsAgain := func(later forge.Review) bool { return later.Author == review.Author && later.Verdict == forge.Objects }
		if stored[i].Dismissed && stored[i].State == sdk.ReviewStateRequestChanges && slices.ContainsFunc(reviews[i+1:], objectsAgain) {
			doubtful = append(doubtful, i)
		}
	}
	if len(doubtful) == 0 {
		return reviews, nil
	}
	dismissed, err := s.dismissals(ctx, number)
	for _, i := range doubtful {
		if !dismissed[reviews[i].ID] {
			reviews[i].Verdict = forge.Objects
		}
	}
	return reviews, err
}

func reviewOf(found *sdk.PullReview) (forge.Review, bool) {
	ours := forge.Review{ID: found.ID, Author: authorOf(found.Reviewer, ""), Body: found.Body, Bare: found.CodeCommentsCount == 0}
	switch asks := found.State == sdk.ReviewStateRequestChanges; {
	case asks && !found.Dismissed:
		ours.Verdict = forge.Objects
	case asks || found.State == sdk.ReviewStateApproved:
		ours.Verdict = forge.Clears
	}
	return ours, ours.ID != 0
}

// dismissals has the ids of the reviews that a person has dismissed.
func (s *server) dismissals(ctx context.Context, number int) (map[int64]bool, error) {
	events, err := s.events(ctx, number)
	dismissed := map[int64]bool{}
	for _, e := range events {
		if e.Type == "dismiss_review" {
			dismissed[e.Review] = true
		}
	}
	return dismissed, err
}

func (s *server) Remarks(ctx context.Context, number int, reviews []forge.Review) (all []forge.Remark, err error) {
	for _, review := range reviews {
		if review.Bare {
			continue
		}
		stored, _, err := get[[]*sdk.PullReviewComment](ctx, s, fmt.Sprintf("pulls/%d/reviews/%d/comments", number, review.ID))
		if err = forge.Validated(err, stored != nil && !slices.Contains(stored, nil)); err != nil {
			return nil, err
		}
		// They come in no fixed order.
		slices.SortFunc(stored, func(a, b *sdk.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
		for _, found := range stored {
			remark := issue.Remark{Path: found.Path, Line: int(cmp.Or(found.LineNum, found.OldLineNum)), Body: found.Body}
			all = append(all, forge.Remark{Remark: remark, Review: review.ID, Author: authorOf(found.Reviewer, "")})
		}
	}
	return all, nil
}
