package forge

import (
	"context"
	"slices"
	"testing"

	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge/markdown"
)

// openPulls has only open pull requests. What it lacks, no test should reach.
type openPulls struct {
	PullServer
	pulls []Pull
}

func (s *openPulls) Self(context.Context) (string, error) { return "controller", nil }
func (s *openPulls) Code(context.Context) (Repository, error) {
	return Repository{DefaultBranch: "main"}, nil
}
func (s *openPulls) OpenPulls(context.Context, Search) ([]Pull, error) {
	return slices.Clone(s.pulls), nil
}

func (s *openPulls) ClosePull(_ context.Context, number int) error {
	s.pulls = slices.DeleteFunc(s.pulls, func(pull Pull) bool { return pull.Number == number })
	return nil
}

func TestOfSeveralOpenPullRequestsOnlyOurTwinsAreClosed(t *testing.T) {
	body := markdown.Description{Key: "key", Limit: maxComment}.String()
	pull := func(number int, author, base string) Pull {
		return Pull{PullRequest: issue.PullRequest{Number: number, State: issue.PullOpen}, Author: author, Branch: "work", Base: base, Body: body}
	}
	for name, tc := range map[string]struct {
		open []Pull
		want int
		left []int
	}{
		"a twin left by a killed call":   {[]Pull{pull(2, "controller", "main"), pull(1, "controller", "main")}, 1, []int{1}},
		"a person's, to the same base":   {[]Pull{pull(1, "controller", "main"), pull(2, "person", "main")}, 1, []int{1, 2}},
		"ours, to another base":          {[]Pull{pull(1, "controller", "main"), pull(2, "controller", "release")}, 1, []int{1, 2}},
		"a person's, to some other base": {[]Pull{pull(1, "person", "release"), pull(2, "person", "main")}, 2, []int{1, 2}},
	} {
		s := &openPulls{pulls: tc.open}
		got, err := NewPulls(config.Project{PullRequest: &config.PullRequest{}}, s).Propose(t.Context(), issue.Proposal{Branch: "work", Key: "key"})
		var left []int
		for _, pull := range s.pulls {
			left = append(left, pull.Number)
		}
		if err != nil || got.Number != tc.want || !slices.Equal(left, tc.left) {
			t.Errorf("%s: got #%d and left %v: %v", name, got.Number, left, err)
		}
	}
}
