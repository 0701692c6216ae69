package forge

import (
	"context"
	"errors"
	"slices"
	"time"

	"agentsctl/domain/config"
)

var (
	noon       = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	errCutOff  = errors.New("cut off")
	testStates = config.States{Todo: "todo", InProgress: "doing", Review: "review", Waiting: "waiting"}
)

// memoryServer has one issue, and labels that exclude nothing. What it lacks, no test should reach.
type memoryServer struct {
	Server
	writers     []string
	writerReads int
	issue       Issue
	history     []Event
	// afterWrite can fail a write that has been made.
	afterWrite  func() error
	dropsLabels bool
}

func newMemoryServer(labels ...string) (*memoryServer, *Tracker) {
	s := &memoryServer{writers: []string{"Maintainer", "reviewer"}, issue: Issue{Number: 1, Author: "outsider", Updated: noon}}
	s.afterWrite = func() error { return nil }
	for _, name := range labels {
		_, _ = s.AddLabel(context.Background(), 1, Label{Name: name})
	}
	return s, New(config.Project{States: testStates}, s)
}

func (s *memoryServer) Self(context.Context) (string, error)          { return "controller", nil }
func (s *memoryServer) Issue(context.Context, int) (Issue, error)     { return s.issue, nil }
func (s *memoryServer) History(context.Context, int) ([]Event, error) { return s.history, nil }

func (s *memoryServer) Writers(context.Context) ([]string, error) {
	s.writerReads++
	return s.writers, nil
}

func (s *memoryServer) Assignable(_ context.Context, login string) (bool, error) {
	return slices.Contains(s.writers, login), nil
}

func (s *memoryServer) Labels(context.Context) ([]Label, error) {
	return []Label{{Name: "todo"}, {Name: "doing"}, {Name: "review"}, {Name: "waiting"}}, nil
}

func (s *memoryServer) AddLabel(_ context.Context, _ int, label Label) ([]Label, error) {
	if !s.dropsLabels && !slices.Contains(s.issue.Labels, label) {
		// In an order of its own, as a server's is.
		s.issue.Labels = slices.Insert(s.issue.Labels, 0, label)
		s.history = append(s.history, Event{Kind: Labeled, Label: label.Name})
	}
	return slices.Clone(s.issue.Labels), s.afterWrite()
}

func (s *memoryServer) RemoveLabel(_ context.Context, _ int, label Label) error {
	s.issue.Labels = slices.DeleteFunc(s.issue.Labels, func(other Label) bool { return other == label })
	return s.afterWrite()
}

func (s *memoryServer) Assign(_ context.Context, _ int, login string) error {
	s.issue.Assignees = []string{login}
	return s.afterWrite()
}

func (s *memoryServer) SetClosed(_ context.Context, _ int, closed bool) error {
	s.issue.Closed = closed
	return s.afterWrite()
}
