//go:build integration && release

package main

import (
	"fmt"
	"testing"

	"agentsctl/deploy/testbed"
)

const replyTokens = testbed.ReplyInputTokens + testbed.ReplyOutputTokens

func tokens(u testbed.Usage) int { return u.InputTokens + u.OutputTokens }

// withCLI is withEachCLI for one of them. It returns the top of a plan.
func withCLI(b *testbed.Bed, agent, model string, script ...testbed.Reply) (*testbed.Model, string) {
	sshd, scripted := b.SSHD("box"), b.Model(script...)
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + scripted.Env(sshd) + "agents: {" + agent + ": {model: " + model + "}}")
	return scripted, "terminal: box\nsource: " + b.Mkdir("source") + "\nagent: " + agent + "\n"
}

func TestClaudesRunEndsWithItsAnswerAlthoughACommandGoesOn(t *testing.T) {
	b := newBed(t)
	model, header := withCLI(b, "claude-code", "sonnet",
		testbed.Reply{Tool: "Bash", Input: `{"command":"sleep 4321","run_in_background":true}`}, testbed.Reply{Say: "Which port?"}, testbed.Reply{Say: "Done."})
	p := b.Plan("run", b.Write("plan.yaml", header+"steps: [{prompt: Serve.}, {prompt: Any.}]"))
	equal(t, "the plan", p.State+" "+p.Steps[0].Message+" "+p.Steps[1].Message, "complete Which port? Done.")
	equal(t, "tokens", fmt.Sprint(tokens(p.Steps[0].Usage), tokens(p.Steps[1].Usage)), fmt.Sprint(2*replyTokens, replyTokens))
	equal(t, "commands that are left", len(b.Descendants("4321")), 0)
	contains(t, model.Requests()[2].Body, "Which port?", "any background command is stopped")
}

func TestARealAgentThatIsStoppedHasItsTokensCounted(t *testing.T) {
	script := []testbed.Reply{{Say: "First."}, {Run: "true"}, {Run: "touch started; sleep 4321"}}
	withEachCLI(t, "", script, func(t *testing.T, b *testbed.Bed, _ *testbed.Model, header string) {
		id := b.Plan("run", b.Write("plan.yaml", header+"steps: [{prompt: One.}, {prompt: Two.}]"), "--detach").ID
		b.Until("the command runs", func() bool { return b.Exists(b.Plan("plan", "show", id).Sandbox + "/started") })
		b.Must("plan", "cancel", id)
		b.Until("the run is counted", func() bool { return tokens(b.Plan("plan", "show", id).Steps[1].Usage) > 0 })
		equal(t, "tokens", tokens(b.Plan("plan", "show", id).Usage), 3*replyTokens)
	})
}

func TestATokenBudgetStopsARealAgentInFlight(t *testing.T) {
	script := []testbed.Reply{{Say: "First."}, {Run: "true"}, {Run: "sleep 4321"}}
	withEachCLI(t, "", script, func(t *testing.T, b *testbed.Bed, _ *testbed.Model, header string) {
		p := b.Plan("run", b.Write("plan.yaml", header+"budget: {tokens: 300}\nsteps: [{prompt: One.}, {prompt: Two.}]"))
		equal(t, "the plan", fmt.Sprint(p.State, " ", tokens(p.Usage)), fmt.Sprint("constrained ", 3*replyTokens))
		contains(t, p.Error, "budget.tokens: 300")
	})
}

func TestATokenBudgetStopsCodexInAContainer(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "agents: {codex: {model: gpt-5.5}}\n")
	engine.Devcontainer("api", engine.WithCodex(b.Model(testbed.Reply{Run: "sleep 4321"}, testbed.Reply{Run: "sleep 4321"}, testbed.Reply{Run: "sleep 4321"}))...)
	p := b.Plan("run", inAPI(b, "plan", "  - {agent: codex, prompt: Wait.}\nbudget: {tokens: 100}\n"))
	equal(t, "the plan", p.State, "constrained")
	equal(t, "its tokens are counted", tokens(p.Usage) >= replyTokens, true)
}

func TestCodexFailsWhereItsOwnSandboxCannotStart(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "agents: {codex: {model: gpt-5.5, permissions: read-only}}\n")
	fields := engine.WithCodex(b.Model())
	// Docker's default profile forbids this call too.
	profile := b.Write("seccomp.json", `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["pivot_root"], "action": "SCMP_ACT_ERRNO"}]}`)
	engine.Devcontainer("api", append(fields, `"runArgs": ["--security-opt=seccomp=`+profile+`"]`)...)
	exits(t, b.Run("run", inAPI(b, "plan", "  - {agent: codex, prompt: Look.}\n")), 1, "(env)", "bwrap: ", "`permissions: full`")
}

func TestAnAgentsLastMessageIsShownWhenItFails(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + "agents: {sulky: {kind: command, command: 'echo The licence has run out.; exit 1'}}")
	exits(t, b.Run("run", b.Write("plan.yaml", "steps: [{agent: sulky, prompt: Write.}]")), 1, "(crash)", "Its last message: The licence has run out.")
}

func TestCodexWithoutCreditWaitsForAPerson(t *testing.T) {
	t.Parallel()
	for limit, text := range map[string]string{"workspace_owner_credits_depleted": "out of credits", "workspace_member_usage_limit_reached": "hit your spend cap"} {
		t.Run(limit, func(t *testing.T) {
			b := newBed(t)
			_, header := withCLI(b, "codex", "gpt-5.5", testbed.Reply{Reached: limit})
			exits(t, b.Run("run", b.Write("plan.yaml", header+"steps: [{prompt: Write.}]")), 1, "(auth)", text)
		})
	}
}
