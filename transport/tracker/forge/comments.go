package forge

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge/markdown"
)

// maxComment is GitHub's limit, in characters. Gitea takes more than anyone would read.
const maxComment = 65536

// Comments implements tracker.Tracker.
func (t *Tracker) Comments(ctx context.Context, ref issue.Ref) ([]issue.Comment, error) {
	comments, err := t.comments(ctx, ref)
	if err != nil {
		return nil, err
	}
	for i := range comments {
		comments[i].Trusted, err = t.people.trusts(ctx, comments[i].Author)
		if err != nil {
			return nil, err
		}
	}
	return comments, nil
}

// comments reads an issue's comments without looking up which authors are trusted, which Post does not need.
func (t *Tracker) comments(ctx context.Context, ref issue.Ref) ([]issue.Comment, error) {
	ctx, tally := withTally(ctx)
	stored, err := t.server.Comments(ctx, ref.Number)
	if err == nil && tally.redirected {
		// After a redirect, either the repository was renamed or the issue has moved to another repository.
		_, err = t.issue(ctx, ref.Number)
	}
	if err != nil || len(stored) == 0 {
		return nil, t.explain(ctx, "read the comments of", ref, err)
	}
	self, err := t.people.self(ctx)
	if err != nil {
		return nil, err
	}
	comments := make([]issue.Comment, len(stored))
	for i, c := range stored {
		comments[i] = issue.Comment{ID: strconv.FormatInt(c.ID, 10), Author: t.people.spell(c.Author), Body: c.Body}
		if strings.EqualFold(c.Author, self) {
			comments[i].Body, comments[i].Key = markdown.CutKey(c.Body)
		}
	}
	return comments, nil
}

// keyShape matches printable ASCII other than ">", which could end the HTML comment that holds the key.
var keyShape = regexp.MustCompile(`^[!-=?-~]+$`)

// Post implements tracker.Tracker.
func (t *Tracker) Post(ctx context.Context, ref issue.Ref, key string, parts []string) (existed bool, err error) {
	if !keyShape.MatchString(key) {
		return false, fault.New(fault.Refused, "%q cannot be the key of a comment; nothing was posted", key)
	}
	comments, err := t.comments(ctx, ref)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(comments, func(c issue.Comment) bool { return c.Key == key }) {
		return true, nil
	}
	body := markdown.Comment{Parts: parts, Key: key, Limit: maxComment, CutNote: cutNote(t.project.Locale)}.String()
	return false, t.explain(ctx, "comment on", ref, t.server.AddComment(ctx, ref.Number, body))
}

func cutNote(locale config.Locale) string {
	if locale == config.Chinese {
		return "*（评论过长，其余内容已截断。）*"
	}
	return "*(The rest was cut: it is too long for a comment.)*"
}

// DeleteComment implements tracker.Tracker.
func (t *Tracker) DeleteComment(ctx context.Context, ref issue.Ref, id string) error {
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return fault.New(fault.Refused, "%q is not the id of a comment; nothing was deleted", id)
	}
	if err = t.server.DeleteComment(ctx, number); absent(err) {
		// Believe that the comment is gone only if the issue's list of comments agrees.
		left, readErr := t.server.Comments(ctx, ref.Number)
		if !slices.ContainsFunc(left, func(c Comment) bool { return c.ID == number }) {
			err = t.unlessAbsent(ctx, readErr)
		}
	}
	return t.explain(ctx, "delete a comment of", ref, err)
}
