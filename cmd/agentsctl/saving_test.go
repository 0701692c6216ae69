package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestACheckpointUnderWayDoesNotOverruleAPerson(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		act  func(b *testbed.Bed, id string)
		want string
	}{
		"who cancels": {
			func(b *testbed.Bed, id string) { b.Must("plan", "cancel", id) },
			"cancelled paused=false last=-1; pre_execute:-1; a",
		},
		"who rolls back": {
			func(b *testbed.Bed, id string) { b.RollBack(id, "c1") },
			"queued paused=true last=-1; pre_execute:-1 pre_rollback:-1; ",
		},
		"who replaces the step": {
			func(b *testbed.Bed, id string) {
				b.Must("plan", "resume", id, "--file", planFile(b, logged("b", "touch b")))
			},
			"complete paused=false last=0; pre_execute:-1 failure:0 step:0; b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			saved := b.PauseAt("after-Save")
			id := b.Plan("run", planFile(b, logged("a", "touch a")), "--detach").ID
			saved.Reached()
			tc.act(b, id)
			saved.Release()
			b.Run("plan", "wait", id)
			p := b.Show(id)
			equal(t, "the plan, its checkpoints and files", fmt.Sprint(position(p), "; ", kinds(b.Checkpoints(id)), "; ", strings.TrimSpace(b.Shell(p.Sandbox, "ls"))), tc.want)
		})
	}
}

func TestAPanicOverACheckpointParksItsPlanAndNotItsTerminal(t *testing.T) {
	b := newBed(t)
	b.Write("failpoints/before-Save.panic", "")
	id := b.Plan("run", planFile(b, logged("a", "true")), "--detach").ID
	b.Until("the plan is parked", func() bool { return strings.Contains(b.Show(id).Error, "parked") })
	b.Shell("failpoints", "rm before-Save.panic")
	b.Must("plan", "resume", id)
	equal(t, "starts", starts(b), "a")
}
