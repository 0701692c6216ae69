package plan_test

import (
	"testing"

	"agentsctl/domain/plan"
)

func TestADeletionGoesOnWhenItsTerminalIsAbandoned(t *testing.T) {
	h := started(t, threeSteps)
	h.play(success, success, success)
	h.must(func(m *plan.Machine) error { return m.Delete("request", false) })
	h.abandon()
	if !h.erased || len(h.leftovers) != 1 || h.leftovers[0].Workspace != "p" || !h.leftovers[0].Logs {
		t.Errorf("erased: %v, with the clean-ups %+v", h.erased, h.leftovers)
	}
	h.expectText(h.plan.Request.Warning, "only if it comes back")
}

func TestAnAppliedPlanDoesNotClaimToApplyWhatItLeftOut(t *testing.T) {
	h := started(t, threeSteps)
	h.play(success, success, success)
	h.must(func(m *plan.Machine) error { return m.Apply("request", plan.ApplyOptions{}) })
	h.settle()
	h.plan.Delivered.Ignored = 1
	h.expectError(h.apply(plan.ApplyOptions{IncludeIgnored: true}), "cannot be applied again", "/sandbox")
}
