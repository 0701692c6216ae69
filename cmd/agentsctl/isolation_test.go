package main

import (
	"os"
	"strings"
	"testing"
)

func TestAPanicOfTheRootSupervisorEndsTheTerm(t *testing.T) {
	b := newBed(t)
	b.Configure("tick: 50ms")
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--detach")
	b.PID("go.pid")

	b.Write("failpoints/supervisor.panic-once", "")
	b.Until("the status says why the term ended", func() bool {
		return strings.Contains(b.Run("status").Stdout, "the last term was ended")
	})
	b.Write("go", "")
	finishes(t, b, p.ID)
	equal(t, "starts", starts(b), "a b")
}

func TestAnOperationThatCrashesItsRunnerFailsOnlyItsOwner(t *testing.T) {
	for mode, says := range map[string]string{"panic": "internal error", "kill": "SIGKILL"} {
		t.Run(mode, func(t *testing.T) {
			b := newBed(t)
			b.Configure(quick + "terminals: {local: {concurrency: 2}}")
			victim := b.Plan("run", planFile(b, logged("a", "echo > work; "+gate("go")), logged("b", "test -e work")), "--detach")
			b.PID("go.pid")
			other := b.Plan("run", planFile(b, logged("x", gate("other")), logged("y", "true")), "--detach")
			b.PID("other.pid")

			injected := b.Write("failpoints/runner-Save-"+victim.ID+"."+mode, "")
			b.Write("go", "")
			contains(t, b.Plan("plan", "wait", victim.ID).Error, says)
			b.Write("other", "")
			finishes(t, b, other.ID)

			if err := os.Remove(injected); err != nil {
				t.Fatal(err)
			}
			b.Must("plan", "resume", victim.ID, "--detach")
			finishes(t, b, victim.ID)
			equal(t, "starts", starts(b), "a x y b")
		})
	}
}
