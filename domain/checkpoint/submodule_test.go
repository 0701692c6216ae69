package checkpoint_test

import (
	"testing"

	"agentsctl/domain/checkpoint"
)

func TestWithNoRecordOfItsBeginningOnlyASubmoduleWithChangedFilesIsBumped(t *testing.T) {
	now := []checkpoint.Submodule{{Path: "sub", Staged: "1", Head: "1"}, {Path: "subway", Staged: "2", Head: "2"}}
	bumps := checkpoint.WithChanges(checkpoint.Bumps(nil, now), []checkpoint.Change{{Path: "x"}, {Path: "subway/file"}})
	if len(bumps) != 1 || bumps[0].Path != "subway" {
		t.Errorf("got %v", bumps)
	}
}
