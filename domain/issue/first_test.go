package issue_test

import (
	"testing"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/container"
	"agentsctl/domain/issue"
)

func TestAWorkspaceFromAMirrorIsNotItsOwnFirstCheckpoint(t *testing.T) {
	first := func(workspace string) checkpoint.Record {
		return checkpoint.Record{Kind: checkpoint.PreExecute, Workspace: workspace, Content: checkpoint.Content{Tree: "tree of " + workspace}}
	}
	from := func(lost string) *issue.RestoreSource { return &issue.RestoreSource{Workspace: lost} }
	i := issue.Issue{Workspaces: []issue.Workspace{
		{Name: "a"}, {Name: "b", RestoreSource: from("a")}, {Name: "c", RestoreSource: from("b")}, {Name: "d", RestoreSource: from("gone")}, {Name: "new"},
	}}
	records := []checkpoint.Record{first("a"), first("b"), first("c"), first("d")}
	for _, want := range []container.First{
		{Workspace: "a", Needed: true, Tree: "tree of a", Untouched: true},
		{Workspace: "c", Needed: true, Tree: "tree of a"},
		{Workspace: "d", Needed: true},
		{Workspace: "new"},
	} {
		if got := i.FirstOf(want.Workspace, records); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
