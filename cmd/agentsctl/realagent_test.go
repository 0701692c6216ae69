//go:build integration

package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// withEachCLI runs a test for the real Codex and the real Claude Code, each on a
// terminal behind sshd, whose environment has only a fresh home and a dummy key.
func withEachCLI(t *testing.T, settings string, script []testbed.Reply, test func(*testing.T, *testbed.Bed, *testbed.Model, string)) {
	t.Helper()
	t.Parallel()
	for agent, model := range map[string]string{"codex": "gpt-5.5", "claude-code": "sonnet"} {
		t.Run(agent, func(t *testing.T) {
			b := newBed(t)
			sshd, scripted := b.SSHD("box"), b.Model(script...)
			b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + scripted.Env(sshd) +
				"agents: {" + agent + ": {model: " + model + ", effort: high, " + settings + "}}")
			test(t, b, scripted, "terminal: box\nsource: "+b.Mkdir("source")+"\nagent: "+agent+"\n")
		})
	}
}

func TestARealAgentEditsAFileAndContinuesItsThread(t *testing.T) {
	script := []testbed.Reply{
		{Run: "echo first > note.txt && git add note.txt && git -c user.name=agent -c user.email=agent@example.com commit -qm note"},
		{Say: "Wrote the note."},
		{Run: "echo second >> note.txt"},
		{Say: "Extended it."},
	}
	withEachCLI(t, "", script, func(t *testing.T, b *testbed.Bed, model *testbed.Model, header string) {
		b.Spawn("git", "init", "-q", "source").Succeed()
		steps := "steps: [{prompt: /usage Write a note about walruses., verify: git log --oneline | grep note}, {prompt: Extend it.}]"
		result := b.Must("run", b.Write("plan.yaml", header+steps), "--json")
		p := testbed.Decode[testbed.Plan](b, result)
		equal(t, "the file", b.Read(p.Sandbox+"/note.txt"), "first\nsecond\n")
		equal(t, "messages", p.Steps[0].Message+" "+p.Steps[1].Message, "Wrote the note. Extended it.")
		contains(t, result.Stderr, "    $ echo second >> note.txt\n")

		requests := model.Requests()
		equal(t, "requests", len(requests), 4)
		equal(t, "one thread", requests[0].Thread != "" && requests[0].Thread == requests[3].Thread, true)
		contains(t, requests[3].Body, "walruses", "Wrote the note.", `"effort":"high"`)
		for _, step := range p.Steps {
			equal(t, "a step's input tokens", step.Usage.InputTokens, 2*testbed.ReplyInputTokens)
			equal(t, "a step's output tokens", step.Usage.OutputTokens, 2*testbed.ReplyOutputTokens)
		}
	})
}

func TestARealAgentGoesOnAfterAnOutage(t *testing.T) {
	script := []testbed.Reply{{Run: "echo kept > note.txt"}, {Status: http.StatusServiceUnavailable}, {Say: "Done."}}
	withEachCLI(t, "", script, func(t *testing.T, b *testbed.Bed, model *testbed.Model, header string) {
		exits(t, b.Run("run", b.Write("plan.yaml", header+"steps: [{prompt: Write., verify: 'test $(ls -A) = note.txt'}]")), 0, "cut off (transient)")
		requests := model.Requests()
		equal(t, "thread", requests[len(requests)-1].Thread, requests[0].Thread)
	})
}

// pausedUntil allows for Codex, which names only the minute.
func pausedUntil(agent string, reset time.Time) string {
	if strings.Contains(agent, "codex") {
		reset = reset.Truncate(time.Minute).Add(time.Minute)
	}
	return "(usage_limit) until " + reset.UTC().Format(time.RFC3339)
}

func TestARealAgentsUsageLimitIsWaitedOut(t *testing.T) {
	reset := time.Now().UTC().Add(50 * time.Hour).Truncate(time.Minute)
	withEachCLI(t, "", []testbed.Reply{{LimitUntil: reset}}, func(_ *testing.T, b *testbed.Bed, _ *testbed.Model, header string) {
		p := b.Plan("run", b.Write("plan.yaml", header+"steps: [{prompt: Write.}]"), "--detach")
		untilWaiting(b, p.ID, pausedUntil(header[strings.Index(header, "\nagent:"):], reset))
	})
}

func TestARealAgentThatIsReadOnlyWritesNothing(t *testing.T) {
	script := []testbed.Reply{{Run: "echo x > note.txt"}, {Say: "Wrote it."}}
	withEachCLI(t, "permissions: read-only", script, func(t *testing.T, b *testbed.Bed, _ *testbed.Model, header string) {
		p := b.Plan("run", b.Write("plan.yaml", header+"steps: [{prompt: Write.}]"))
		equal(t, "the file exists", b.Exists(p.Sandbox+"/note.txt"), false)
		contains(t, p.Steps[0].Message, "Wrote it.", "was denied: ", "note.txt: ")
	})
}

func TestARealAgentProposesStepsWithoutChangingTheSandbox(t *testing.T) {
	script := []testbed.Reply{
		{Run: "echo x > stray.txt"},
		{Say: "The plan:\n\n```yaml\nsteps:\n  - name: note\n    prompt: Write the note.\n    verify: test -s note.txt\n```"},
		{Run: "echo walrus > note.txt"},
		{Say: "Done."},
	}
	withEachCLI(t, "", script, func(t *testing.T, b *testbed.Bed, model *testbed.Model, header string) {
		p := b.Plan("run", b.Write("plan.yaml", header+"goal: A note about walruses."))
		equal(t, "the plan", p.Phase+" "+p.State+" "+p.Steps[0].Name, "strategize complete note")
		equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1")
		b.Must("plan", "start", p.ID)
		finishes(t, b, p.ID)
		b.Must("plan", "apply", p.ID, "--yes")
		equal(t, "the source", b.Shell("source", "ls -A; cat note.txt"), "note.txt\nwalrus\n")
		contains(t, model.Requests()[2].Body, "A note about walruses.", "Write the note.")
	})
}
