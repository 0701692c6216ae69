package forge

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"agentsctl/domain/issue"
)

var priorities = map[string]issue.Priority{
	"urgent": issue.Urgent, "critical": issue.Urgent, "high": issue.High, "medium": issue.Medium, "low": issue.Low,
}

// item converts a server's issue to an issue.Item.
func (t *Tracker) item(ctx context.Context, found Issue) (issue.Item, error) {
	trusted, err := t.people.trusts(ctx, found.Author)
	if err != nil {
		return issue.Item{}, err
	}
	item := issue.Item{
		Ref: issue.Ref{Number: found.Number}, Title: found.Title, URL: found.URL, Outsider: !trusted, Version: version(found),
	}
	for _, login := range found.Assignees {
		item.Assignees = append(item.Assignees, t.people.spell(login))
	}
	var states []string
	for _, label := range found.Labels {
		if t.isState(label) {
			states = append(states, label.Name)
		} else {
			item.Labels = append(item.Labels, label.Name)
			item.Priority = max(item.Priority, priorityOf(label.Name))
		}
	}
	slices.Sort(item.Assignees)
	slices.Sort(item.Labels)

	switch {
	case found.Closed:
		item.State, item.StateName = issue.Done, "Closed"
	case len(states) == 0:
		item.State, item.StateName = issue.Backlog, "Backlog"
	default:
		item.StateName, err = t.effectiveLabel(ctx, item, states)
		if err != nil {
			return issue.Item{}, err
		}
		item.State, _ = issue.StateNamed(t.project.States, item.StateName)
	}
	return item, nil
}

func (t *Tracker) isState(label Label) bool {
	_, ok := issue.StateNamed(t.project.States, label.Name)
	return ok
}

func priorityOf(label string) issue.Priority {
	for _, prefix := range []string{"priority/", "priority:"} {
		if level, ok := strings.CutPrefix(strings.ToLower(label), prefix); ok {
			return priorities[strings.TrimSpace(level)]
		}
	}
	return issue.NoPriority
}

// version returns a string that changes whenever the issue does. The update time alone is not enough, because it is in whole
// seconds.
func version(found Issue) string {
	var labels []string
	for _, label := range found.Labels {
		labels = append(labels, label.Name)
	}
	slices.Sort(labels)
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %t %q %q",
		found.Title, found.Body, found.Closed, labels, slices.Sorted(slices.Values(found.Assignees))))
	return fmt.Sprintf("%d-%d-%x", found.Updated.Unix(), found.Comments, digest[:8])
}

// effectiveLabel picks, of an issue's state labels, the one that was added last.
func (t *Tracker) effectiveLabel(ctx context.Context, item issue.Item, states []string) (string, error) {
	if len(states) == 1 {
		t.ties.forget(item)
		return states[0], nil
	}
	if label, ok := t.ties.recall(item); ok {
		return label, nil
	}
	history, err := t.server.History(ctx, item.Number)
	if err != nil {
		return "", err
	}
	label := addedLast(history, states, t.project.States.Todo)
	t.ties.remember(item, label)
	return label, nil
}

// ties caches the effective label of each issue that has several state labels. An entry holds until the issue changes.
type ties struct {
	mu       sync.Mutex
	byNumber map[int]tie
}

type tie struct{ version, label string }

func (t *ties) recall(item issue.Item) (label string, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.byNumber[item.Number]
	return known.label, known.version == item.Version
}

func (t *ties) remember(item issue.Item, label string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byNumber == nil {
		t.byNumber = map[int]tie{}
	}
	t.byNumber[item.Number] = tie{item.Version, label}
}

func (t *ties) forget(item issue.Item) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byNumber, item.Number)
}
