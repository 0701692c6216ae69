package plane

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"agentsctl/domain/issue"
)

const (
	// ourSource is the external_source of our comments. It gets a suffix if someone else's comment already has the key.
	ourSource   = "agentsctl"
	keyFields   = "id,actor,external_source,external_id"
	commentPage = 250
)

type comment struct {
	ID   string `json:"id,omitempty"`
	HTML string `json:"comment_html"`
	// Actor is the author. The field created_by is not used, because whoever posts can set it.
	Actor  string `json:"actor,omitempty"`
	Source string `json:"external_source,omitempty"`
	Key    string `json:"external_id,omitempty"`
}

func (c comment) valid() bool { return c.ID != "" }

// ourKey returns a comment's key only if we wrote the comment. Anyone can put our source and a key on their own comment.
func (c comment) ourKey(me user) string {
	if source, _, _ := strings.Cut(c.Source, "/"); source == ourSource && c.Actor == me.ID {
		return c.Key
	}
	return ""
}

// Comments implements tracker.Tracker.
func (t *Tracker) Comments(ctx context.Context, ref issue.Ref) ([]issue.Comment, error) {
	p, err := t.inItem(ctx, ref, "comments")
	if err != nil {
		return nil, err
	}
	all, err := readAll[comment](ctx, t.api, p, commentPage, keyFields+",comment_html")
	if err != nil || len(all) == 0 {
		return nil, err
	}
	slices.Reverse(all)
	var userIDs []string
	bodies := make([]richText, len(all))
	for i, c := range all {
		bodies[i] = parse(c.HTML)
		userIDs = append(append(userIDs, c.Actor), bodies[i].mentioned()...)
	}
	who, err := t.people.covering(ctx, userIDs, people.has)
	if err != nil {
		return nil, err
	}
	comments := make([]issue.Comment, len(all))
	for i, c := range all {
		comments[i] = issue.Comment{ID: c.ID, Author: who.name(c.Actor), Trusted: who.trusted[c.Actor], Key: c.ourKey(who.me), Body: bodies[i].markdown(who)}
	}
	return comments, nil
}

// Post implements tracker.Tracker.
func (t *Tracker) Post(ctx context.Context, ref issue.Ref, key string, parts []string) (existed bool, err error) {
	p, err := t.inItem(ctx, ref, "comments")
	if err != nil {
		return false, err
	}
	posted := comment{HTML: render(parts, t.config.Locale), Source: ourSource, Key: key}
	if _, err = call[comment](ctx, t.api, write(http.MethodPost, p, posted)); !answeredWith(err, http.StatusConflict) {
		return false, refusal(err)
	}
	if existed, err = t.hasPosted(ctx, p, key); existed || err != nil {
		return existed, err
	}
	// Someone else's comment holds the key, somewhere in the project. Nobody can have guessed this source.
	posted.Source += "/" + rand.Text()
	_, err = call[comment](ctx, t.api, write(http.MethodPost, p, posted))
	return false, refusal(err)
}

func (t *Tracker) hasPosted(ctx context.Context, comments path, key string) (bool, error) {
	who, err := t.people.get(ctx)
	if err != nil {
		return false, err
	}
	all, err := readAll[comment](ctx, t.api, comments, maxPage, keyFields)
	return slices.ContainsFunc(all, func(c comment) bool { return c.ourKey(who.me) == key }), err
}

// DeleteComment implements tracker.Tracker.
func (t *Tracker) DeleteComment(ctx context.Context, ref issue.Ref, id string) error {
	p, err := t.inItem(ctx, ref, "comments", id)
	if err != nil {
		return err
	}
	r := request{method: http.MethodDelete, path: p}
	switch got, err := t.api.send(ctx, r); {
	case answeredWith(err, http.StatusNotFound):
		return nil
	case err == nil && got.status != http.StatusNoContent:
		return t.api.nonsense(r)
	default:
		return refusal(err)
	}
}
