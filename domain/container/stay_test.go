package container_test

import (
	"testing"
	"time"

	"agentsctl/domain/container"
)

func TestAShellHoldsASandboxsContainerUntilItsClientFallsSilent(t *testing.T) {
	t.Parallel()
	m := &container.Machine{Resource: container.OfSandbox("sandbox/p", "box", "/work"), Now: time.Unix(1e9, 0)}
	if err := m.Ask("shell", container.Request{Verb: container.Exec, Timeout: time.Minute}, ""); err != nil {
		t.Fatal(err)
	}
	m.Finish(container.Outcome{Intent: m.Resource.Intent, Started: container.Started{ID: "c1"}})
	for range 10 {
		m.Stay("shell")
		m.Now = m.Now.Add(time.Minute)
		m.Settle()
		if m.Resource.State != container.Running {
			t.Fatalf("under a shell it is %s", m.Resource.State)
		}
	}
	m.Now = m.Now.Add(2 * time.Minute)
	m.Settle()
	if m.Resource.State != container.Stopping {
		t.Errorf("after the silence it is %s", m.Resource.State)
	}
}
