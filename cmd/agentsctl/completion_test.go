package main

import (
	"strings"
	"syscall"
	"testing"

	"agentsctl/deploy/testbed"
)

// offered returns the words that Tab offers at the end of a line.
func offered(b *testbed.Bed, line string) string {
	output := b.Must(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...).Stdout
	return strings.Join(strings.Fields(output[:strings.LastIndex(output, ":")]), " ")
}

// offers asks until the answer is right, since completion gives up on a controller that is slow.
func offers(t *testing.T, b *testbed.Bed, want map[string]string) {
	t.Helper()
	for line, words := range want {
		b.Until("`"+line+"` offers `"+words+"`", func() bool {
			got := offered(b, line)
			if got != words {
				t.Logf("`%s` offers `%s`", line, got)
			}
			return got == words
		})
	}
}

func TestCompletionKnowsPlansAndWhatTheyUse(t *testing.T) {
	b, _ := withFakeEngine(t, "")
	old := b.Plan("run", planFile(b, logged("first", "true"), "  - {name: 'two $(words)', run: 'true'}\n")).ID
	young := b.Plan("run", planFile(b, logged("a", gate("never"))), "--session", "nightly", "--detach").ID
	offers(t, b, map[string]string{
		"plan resume ":                        young + " " + old,
		"logs -f " + old[:8]:                  old,
		"plan rollback " + old + " ":          "c3 c2 c1",
		"checkpoint diff " + old + " c1 c2":   "c2",
		"plan rollback " + old + " --before ": "first 2",
		"plan rollback --before ":             "",
		"plan show " + old + " ":              "",
		"plan move " + old + " --to ":         "local",
		"run plan.yaml --terminal ":           "local",
		"terminal drain ":                     "local",
		"terminal check local --agent c":      "claude-code codex",
		"resource exec ":                      "local/api",
		"resource add git-checkout ":          "",
		"session close ":                      "nightly",
	})
}

func TestCompletionKnowsProjectsAndIssues(t *testing.T) {
	b, p := onPlane(t)
	p.serve()
	n := p.queue("Paint the shed")
	p.started(n, 1)
	offers(t, b, map[string]string{
		"issue why ": p.key(n), "events ": p.key(n), "plan show ": "", "issue rollback " + p.key(n) + " ": "c1",
		"project setup ": "GW", "issue list --project ": "GW",
	})
}

func TestCompletionKnowsNodesEvenWhenNoneAnswers(t *testing.T) {
	b, c := newCluster(t)
	b.Must("cluster", "credential", "ci", "--role", "viewer", "--out", "ci.yaml")
	b.UseContext("")
	offers(t, b, map[string]string{"--context ci.yaml cluster transfer ": "a b c", "--context ci.yaml cluster credential ": "ci"})
	for _, n := range c.Nodes {
		n.Signal(syscall.SIGSTOP)
	}
	equal(t, "nodes", offered(b, "--context ci.yaml cluster remove "), "a b c")
	equal(t, "plans", offered(b, "--context ci.yaml plan show "), "")
}

func TestCompletionStartsNoControllerAndGivesUpOnOneThatHangs(t *testing.T) {
	b := newBed(t)
	equal(t, "before the first use", offered(b, "terminal check "), "")
	equal(t, "the home was made", b.Exists(b.Home), false)

	server := b.Server()
	offers(t, b, map[string]string{"terminal check ": "local"})
	server.Signal(syscall.SIGSTOP)
	b.Until("a frozen controller is given up on", func() bool { return offered(b, "terminal check ") == "" })
	server.Kill()
	equal(t, "after a crash", offered(b, "terminal check "), "")
	contains(t, b.Must("server", "stop").Stdout, "no controller is running")
}
