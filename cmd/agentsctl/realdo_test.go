//go:build integration && release

package main

import (
	"testing"

	"agentsctl/deploy/testbed"
)

func TestDoHasARealAgentFixThreeBugsOnOneThread(t *testing.T) {
	b := inBuggyApp(t, "")
	const fixNext = `echo fixed > "$(sed -n 's/^FAIL //p' "$AGENTS_CHECK_LOGS/stdout.log" | head -1)"`
	model := b.Model(testbed.Reply{Run: "echo fixed > a"}, testbed.Reply{Say: "One."},
		testbed.Reply{Run: fixNext}, testbed.Reply{Say: "Two."}, testbed.Reply{Run: fixNext}, testbed.Reply{Say: "Three."})
	sshd := b.SSHD("box")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + model.Env(sshd))
	exits(t, do(b, "Fix the bugs.", "--verify", threeBugs, "--terminal", "box", "--apply"), 0, "using codex", "codex said:\n    Three.", "3 files changed")
	equal(t, "the source", b.Shell("app", "cat a b c"), "fixed\nfixed\nfixed\n")
	threads := map[string]bool{}
	for _, request := range model.Requests() {
		threads[request.Thread] = true
	}
	equal(t, "threads", len(threads), 1)
}
