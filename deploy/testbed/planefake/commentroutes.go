package planefake

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

const maxExternalLength = 255

type commentJSON struct {
	ID        string   `json:"id"`
	HTML      string   `json:"comment_html"`
	Actor     string   `json:"actor"`
	CreatedBy string   `json:"created_by"`
	Item      string   `json:"issue"`
	Parent    nullable `json:"parent"`
	Access    string   `json:"access"`
	EditedAt  nullable `json:"edited_at"`
	CreatedAt nullable `json:"created_at"`
	UpdatedAt nullable `json:"updated_at"`
	external
}

func (c *call) shapedComment(m *comment) object {
	return c.shape(commentJSON{
		ID: m.id, HTML: m.html, Actor: m.actor.ID, CreatedBy: m.createdBy, Item: c.PathValue("item"), Access: "INTERNAL",
		CreatedAt: c.stamp(m.created), UpdatedAt: c.stamp(m.updated), external: m.external,
	}, func() object { return object{"actor": encode(m.actor.json())} })
}

// listComments is newest first, whatever order is asked for.
func (c *call) listComments(p *Project) {
	var comments []*comment
	if i := c.item(p); i != nil {
		comments = slices.Clone(i.comments)
	}
	slices.SortFunc(comments, func(a, b *comment) int { return b.created.Compare(a.created) })
	sendPage(c, comments, c.shapedComment)
}

type commentRequest struct {
	HTML      string    `json:"comment_html"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	external
}

func (c *call) readComment(asked *commentRequest) bool {
	switch {
	case !c.decode(asked):
	case hasNUL(asked.HTML, string(asked.Source), string(asked.Key)):
		c.reject("comment_html", "Null characters are not allowed.")
	case max(len(asked.Source), len(asked.Key)) > maxExternalLength:
		c.reject("external_id", "Ensure this field has no more than 255 characters.")
	default:
		return true
	}
	return false
}

func (c *call) createComment(p *Project) {
	i, asked := c.item(p), commentRequest{HTML: "<p></p>"}
	if !c.readComment(&asked) {
		return
	}
	if holder := p.commentWith(asked.external); holder != nil {
		c.send(http.StatusConflict, failure{Error: "Work item comment with the same external id and external source already exists", ID: holder.id})
		return
	}
	if i == nil {
		c.send(http.StatusBadRequest, failure{Error: "The payload is not valid"})
		return
	}
	c.meet()
	added := i.comment(c.user, asked.HTML)
	added.external, added.createdBy, added.created = asked.external, cmp.Or(asked.CreatedBy, added.createdBy), cmp.Or(asked.CreatedAt, added.created)
	c.send(http.StatusCreated, c.shapedComment(added))
}

// commentWith looks at every item: a key is the whole project's.
func (p *Project) commentWith(key external) *comment {
	for _, i := range p.items {
		if holder := find(i.comments, func(m *comment) bool { return key.complete() && m.external == key }); holder != nil {
			return holder
		}
	}
	return nil
}

// withComment answers for one that is not there.
func (c *call) withComment(p *Project, serve func(*Item, *comment)) {
	if i := c.item(p); i != nil {
		if m := find(i.comments, func(m *comment) bool { return m.id == c.PathValue("comment") }); m != nil {
			serve(i, m)
			return
		}
	}
	c.notFound()
}

func (c *call) getComment(p *Project) {
	c.withComment(p, func(_ *Item, m *comment) { c.send(http.StatusOK, c.shapedComment(m)) })
}

// patchComment lets any member change anyone's, and leaves edited_at null.
func (c *call) patchComment(p *Project) {
	c.withComment(p, func(i *Item, m *comment) {
		if asked := (commentRequest{HTML: m.html, external: m.external}); c.readComment(&asked) {
			i.touch()
			m.html, m.external, m.updated = asked.HTML, asked.external, i.updated
			c.send(http.StatusOK, c.shapedComment(m))
		}
	})
}

func (c *call) deleteComment(p *Project) {
	c.withComment(p, func(i *Item, m *comment) {
		i.comments = slices.DeleteFunc(i.comments, func(other *comment) bool { return other == m })
		c.status = http.StatusNoContent
	})
}
