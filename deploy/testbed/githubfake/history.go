package githubfake

import (
	"cmp"
	"slices"
	"time"
)

type eventJSON struct {
	ID       int64       `json:"id"`
	Event    string      `json:"event"`
	Actor    *userJSON   `json:"actor"`
	Created  time.Time   `json:"created_at"`
	Label    *eventLabel `json:"label,omitempty"`
	Assignee *userJSON   `json:"assignee,omitempty"`
	Assigner *userJSON   `json:"assigner,omitempty"`
	Rename   *rename     `json:"rename,omitempty"`
	// The timeline's "commented" has the fields of its comment too.
	*commentJSON
}

type eventLabel struct {
	Name  string `json:"name"`
	Color string `json:"color"`
}

// record notes what the user has just done to the issue.
func (c *call) record(e event) {
	e.id, e.at, e.actor = c.server.newID(), c.server.now(), c.user
	c.issue.events = append(c.issue.events, e)
	c.issue.updated = e.at
}

func showEvent(e event) eventJSON {
	shown := eventJSON{ID: e.id, Event: e.kind, Actor: showUser(e.actor), Created: e.at, Assignee: showUser(e.assignee), Rename: e.rename}
	if e.label != nil {
		shown.Label = &eventLabel{e.label.Name, e.label.Color}
	}
	return shown
}

// listEvents, unlike the timeline, gives the assignee as the actor of an assignment.
func listEvents(c *call) reply {
	events := each(c.issue.events, showEvent)
	for i, e := range events {
		if e.Assignee != nil {
			events[i].Actor, events[i].Assigner = e.Assignee, e.Actor
		}
	}
	return numberedPage(c, events)
}

func listTimeline(c *call) reply {
	events := each(c.issue.events, showEvent)
	for _, m := range c.issue.comments {
		events = append(events, eventJSON{ID: m.id, Event: "commented", Actor: showUser(m.author), Created: m.created, commentJSON: new(c.showComment(m))})
	}
	slices.SortFunc(events, func(a, b eventJSON) int { return cmp.Compare(a.ID, b.ID) })
	return numberedPage(c, events)
}
