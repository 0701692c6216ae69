package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// These tests use the built binary, and so rely only on what a user or a script can see.
func TestMain(m *testing.M) { testbed.Main(m, testbed.WithFailpoints) }

// quick makes the controller notice things soon, so that tests need not wait.
const quick = "tick: 50ms\nruns: {grace: 200ms, retry_after: [10ms, 10ms]}\n"

func newBed(t *testing.T) *testbed.Bed {
	t.Helper()
	t.Parallel()
	return testbed.New(t)
}

// logged is a step that notes its start outside the sandbox, then runs script.
func logged(name, script string) string {
	return fmt.Sprintf("  - name: %s\n    run: %q\n", name, `echo `+name+` >> "$BED/starts"; `+script)
}

// gate is a script that waits until the test creates the file of that name.
func gate(name string) string {
	return `echo $$ > "$BED/` + name + `.pid"; until [ -e "$BED/` + name + `" ]; do sleep 0.05; done`
}

func planFile(b *testbed.Bed, steps ...string) string {
	return b.Write("plan.yaml", "steps:\n"+strings.Join(steps, ""))
}

func starts(b *testbed.Bed) string { return strings.Join(strings.Fields(b.Read("starts")), " ") }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func exits(t *testing.T, result testbed.Result, code int, parts ...string) {
	t.Helper()
	if result.Code != code {
		t.Errorf("want exit %d: %v", code, result)
	}
	contains(t, result.Output(), parts...)
}

// finishes waits for a plan, which must complete.
func finishes(t *testing.T, b *testbed.Bed, id string) testbed.Plan {
	t.Helper()
	return testbed.Decode[testbed.Plan](b, b.Must("plan", "wait", id, "--json"))
}

func untilWaiting(b *testbed.Bed, id, reason string) {
	b.Until("the plan waits for "+reason, func() bool { return strings.Contains(b.Show(id).Waiting, reason) })
}

func kinds(checkpoints []testbed.Checkpoint) string {
	var list []string
	for _, c := range checkpoints {
		list = append(list, fmt.Sprintf("%s:%d", c.Kind, c.Step))
	}
	return strings.Join(list, " ")
}

func needsProc(t *testing.T) {
	t.Helper()
	if _, err := os.Stat("/proc/self/environ"); err != nil {
		t.Skip("this test finds processes through /proc")
	}
}
