package plan_test

import (
	"strings"
	"testing"

	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// committed returns the message of the commit that a plan would push, after its steps have each said something.
func committed(t *testing.T, steps string, options plan.ApplyOptions, said ...string) string {
	t.Helper()
	h := started(t, "name: Tidy up\nsource: https://example.com/app.git\nsteps: "+steps)
	for _, message := range said {
		h.play(run.Result{Message: message})
	}
	h.must(func(m *plan.Machine) error { return m.Apply("request", options) })
	push, _ := h.machine().Due().(work.Push)
	return push.Message
}

const oneAgent = "[{name: a, agent: codex, prompt: Go.}]"

func TestOurCommitSaysWhatTheAgentsSaid(t *testing.T) {
	const steps = "[{name: a, agent: codex, prompt: Go.}, {name: b, run: make}, {name: c, agent: codex, prompt: Go.}]"
	got := committed(t, steps, plan.ApplyOptions{}, "Did one.\n", "make's output", "Did two.")
	if want := "Tidy up\n\na:\nDid one.\n\nc:\nDid two.\n\nMade by agentsctl plan p.\nSteps: a, b, c\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := committed(t, oneAgent, plan.ApplyOptions{Message: "Fixes #7"}, "Done."); got != "Fixes #7\n" {
		t.Errorf("a person's message became %q", got)
	}
	if got := committed(t, oneAgent, plan.ApplyOptions{}, strings.Repeat("é", 1<<15)); len(got) > 5<<10 || !strings.Contains(got, "é [...]\n") {
		t.Errorf("a long message became %d bytes", len(got))
	}
}

func TestAnAgentClosesNoIssueThroughOurCommit(t *testing.T) {
	for said, want := range map[string]string{
		"Fixes #7, closes: team/app#8":         "Fixes, see #7, closes, see: team/app#8",
		"RESOLVED\n\nGH-7":                     "RESOLVED, see\n\nGH-7",
		"reopens https://x.test/a/b/issues/7":  "reopens, see https://x.test/a/b/issues/7",
		"Implements issue #7":                  "Implements, see issue #7",
		"fix fix#1":                            "fix, see fix, see#1",
		"fi\x00xes \x1b#7":                     "fixes, see #7",
		"Ask @ann, at ann@example.com":         "Ask @\u200bann, at ann@example.com",
		"Fixed the test that #7 is about, too": "Fixed the test that #7 is about, too",
	} {
		if got := committed(t, oneAgent, plan.ApplyOptions{}, said); !strings.HasPrefix(got, "Tidy up\n\n"+want+"\n\nMade by") {
			t.Errorf("%q gives %q", said, got)
		}
	}
}

func TestAMessageIsRefusedIfNoCommitCanHaveIt(t *testing.T) {
	h := started(t, withSource)
	h.play(success, success)
	h.expectError(h.apply(plan.ApplyOptions{Message: "Mine"}), "makes no commit")
	h = started(t, "source: https://example.com/app.git\n"+twoSteps)
	h.play(success, success)
	h.expectError(h.apply(plan.ApplyOptions{Message: " \n"}), "must be text")
}
