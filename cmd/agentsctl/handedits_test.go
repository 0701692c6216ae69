package main

import "testing"

func TestAFailedStepDoesNotUndoWhatAPersonDidBeforeIt(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", "echo > made"), logged("b", "echo > half; false")))
	equal(t, "state", p.State, "errored")
	b.Write(p.Sandbox+"/mine", "by hand")

	for range 2 {
		equal(t, "state after a resume", b.Plan("plan", "resume", p.ID).State, "errored")
		equal(t, "the person's file", b.Read(p.Sandbox+"/mine"), "by hand")
		equal(t, "the step's file exists", b.Exists(p.Sandbox+"/half"), false)
	}
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 step:0 failure:1 manual:0 failure:1 failure:1")
}
