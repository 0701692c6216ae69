package githubfake

import (
	"net/http"
	"slices"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"
)

const maxLabelName = 50

func listLabels(c *call) reply { return numberedPage(c, c.repo.labels) }

func getLabel(c *call) reply {
	if l := c.repo.label(c.PathValue("name")); l != nil {
		return answer(http.StatusOK, l)
	}
	return notFound()
}

func createLabel(c *call) reply {
	return withBody(c, func(input label) reply {
		switch {
		case input.Name == "" || utf8.RuneCountInString(input.Name) > maxLabelName:
			return invalid(fieldError{Resource: "Label", Field: "name", Code: "invalid"})
		case input.Color != "" && len(input.Color) != len("rrggbb"):
			return invalid(fieldError{Resource: "Label", Field: "color", Code: "invalid"})
		case c.repo.label(input.Name) != nil:
			return invalid(fieldError{Resource: "Label", Field: "name", Code: "already_exists"})
		}
		l := c.labelNamed(input.Name)
		l.Description = input.Description
		if input.Color != "" {
			l.Color = input.Color
		}
		return answer(http.StatusCreated, l)
	})
}

// labelNamed creates a label that is new, as putting one on an issue does.
func (c *call) labelNamed(name string) *label {
	if c.repo.label(name) == nil {
		c.repo.labels = append(c.repo.labels, &label{ID: c.server.newID(), Name: name, Color: "ededed"})
	}
	return c.repo.label(name)
}

// labelNames comes as an array, or as an object that holds one.
type labelNames []string

func (n *labelNames) UnmarshalJSON(data []byte) error {
	var object struct{ Labels []string }
	err := json.Unmarshal(data, &object)
	if err != nil {
		err = json.Unmarshal(data, &object.Labels)
	}
	*n = object.Labels
	return err
}

func listIssueLabels(c *call) reply { return numberedPage(c, c.issue.labels) }

// addLabels removes none: no label excludes another.
func addLabels(c *call) reply {
	return withBody(c, func(names labelNames) reply {
		return c.relabel(slices.Concat(c.issue.labels, each(names, c.labelNamed)))
	})
}

func replaceLabels(c *call) reply {
	return withBody(c, func(names labelNames) reply { return c.relabel(each(names, c.labelNamed)) })
}

// removeLabel is not reached by a name whose slash is not escaped.
func removeLabel(c *call) reply {
	l := c.repo.label(c.PathValue("name"))
	if !slices.Contains(c.issue.labels, l) {
		return failure(http.StatusNotFound, "Label does not exist")
	}
	return c.relabel(without(c.issue.labels, []*label{l}))
}

func (c *call) relabel(labels []*label) reply {
	c.setLabels(labels)
	return answer(http.StatusOK, append([]*label{}, c.issue.labels...))
}

func (c *call) setLabels(labels []*label) {
	dropped := without(c.issue.labels, labels)
	c.issue.labels = without(c.issue.labels, dropped)
	for _, l := range dropped {
		c.record(event{kind: "unlabeled", label: l})
	}
	for _, l := range labels {
		if !slices.Contains(c.issue.labels, l) {
			c.issue.labels = append(c.issue.labels, l)
			c.record(event{kind: "labeled", label: l})
		}
	}
}
