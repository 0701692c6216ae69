//go:build integration && release

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// hopeless is an agent that does what its issue's title says, every time.
const hopeless = `agents:
  script:
    kind: command
    command: |
      prompt=$(cat); echo "$AGENTS_ISSUE" >> "$BED/starts"
      case $prompt in
      *"# Dawdle"*) git status >&2; echo '[progress] Nearly there.' ;;
      *"# Crash"*) exit 9 ;;
      *"# Flake"*) echo 'connection reset' >&2; exit 1 ;;
      *) echo "$AGENTS_RUN_ID" >> work; echo '[review] Surely now.' ;;
      esac
`

func TestHopelessAgentsAreParkedAndStayParked(t *testing.T) {
	b, c := newCluster(t)
	forge := b.GitHub()
	p := newBoard(b, "GW", forge)
	b.Configure(quick + hopeless + "terminals:\n" + b.SSHD("box").Terminal("box") + "projects:\n" +
		p.project("terminal: box, agent: script", "source: "+forge.Source(), "pull_request: true"))
	b.Must("project", "setup", "GW")
	restart := func() {
		for _, node := range c.Nodes {
			node.Kill()
		}
		c.Start()
	}
	started := func(n int) int {
		return len(slices.DeleteFunc(strings.Fields(starts(b)), func(key string) bool { return key != p.key(n) }))
	}
	cases := []struct {
		item, starts int
		reason       string
	}{
		{p.queue("Dawdle"), 5, "5 rounds in a row have changed no file"},
		{p.queue("Crash"), 1, "class crash"},
		{p.queue("Flake"), 3, "No retry is left"},
		{p.queue("Fail the checks"), 4, "max_fixes"},
	}
	b.Until("the first is under way", func() bool { return started(cases[0].item) >= 2 })
	c.FailOver()
	for round, failed := 0, ""; round < 4; round++ {
		b.Until("there is a new commit to check", func() bool { return len(forge.Pulls()) > 0 && forge.Pulls()[0].Head != failed })
		failed = forge.Pulls()[0].Head
		if round == 2 {
			restart()
		}
		forge.Status(failed, "ci", "failure", "No.")
	}
	for _, tc := range cases {
		p.until(tc.item, "waiting", testbed.Maintainer)
	}

	for _, upset := range []func(){restart, c.FailOver} {
		upset()
		from := len(p.proxy.Requests())
		b.Until("the tracker has been polled 100 times", func() bool {
			return len(slices.DeleteFunc(p.proxy.Requests()[from:], func(r testbed.ProxyRequest) bool { return !strings.HasSuffix(r.Path, "/issues") })) >= 100
		})
	}
	for _, tc := range cases {
		equal(t, tc.reason+": starts, comments that say so, and state", fmt.Sprint(started(tc.item), p.notices(tc.item, tc.reason), p.Item(tc.item).State),
			fmt.Sprint(tc.starts, 1, "waiting"))
		contains(t, p.lastComment(tc.item), tc.reason, "To send it back")
	}
}

func TestAUsageLimitPausesOneAgentOnOneTerminalAcrossAFailover(t *testing.T) {
	t.Parallel()
	for agent, name := range map[string]string{"codex": "gpt-5.5", "claude-code": "sonnet"} {
		t.Run(agent, func(t *testing.T) {
			b, c := newCluster(t)
			p, box, spare := newBoard(b, "GW", b.GitHub()), b.SSHD("box"), b.SSHD("spare")
			reset := time.Now().Add(40 * time.Second).Truncate(time.Second)
			limited := b.Model(testbed.Reply{Run: "echo kept > note"}, testbed.Reply{LimitUntil: reset}, testbed.Reply{Say: "[review] Done."})
			b.Configure(quick + "terminals:\n" + box.Terminal("box") + limited.Env(box) + "      TZ: Asia/Kathmandu\n" +
				spare.Terminal("spare") + b.Model(testbed.Reply{Say: "Done."}).Env(spare) +
				scriptedAgent + "  " + agent + ": {model: " + name + "}\nprojects:\n" + p.project("terminal: box, agent: "+agent))
			b.Must("project", "setup", "GW")
			n := p.queue("Paint the shed")
			p.untilNotices(n, "usage_limit", 1)
			c.FailOver()

			contains(t, p.untilWaitingFor(n, "agent_paused").Detail, pausedUntil(agent, reset))
			b.Must("run", b.Write("here.yaml", "terminal: box\nsteps: [{run: 'true'}]"))
			b.Must("run", b.Write("there.yaml", "terminal: spare\nsteps: [{agent: "+agent+", prompt: Work.}]"))
			b.Until("the limit has lifted", func() bool {
				asked := len(limited.Requests())
				lifted := !time.Now().Before(reset)
				if asked > 2 && !lifted {
					t.Fatal("the agent was started before the reset")
				}
				return lifted
			})
			p.until(n, "review", testbed.Reviewer)
			requests, item := limited.Requests(), b.Issue(p.key(n))
			equal(t, "the thread", requests[2].Thread, requests[0].Thread)
			equal(t, "runs", item.Runs, 2)
			equal(t, "tokens", item.Usage.InputTokens, 2*testbed.ReplyInputTokens)
			equal(t, "the work", b.Read(item.Workspace+"/note"), "kept\n")
		})
	}
}

func TestTokensAndCostAddUpToTheModelsOwn(t *testing.T) {
	const replyCost = (2.0*testbed.ReplyInputTokens + 10*testbed.ReplyOutputTokens) / 1e6
	b := newBed(t)
	p, sshd := newBoard(b, "GW", b.GitHub()), b.SSHD("box")
	look := testbed.Reply{Run: "date +%N > note"}
	twoRounds := []testbed.Reply{look, {Say: "[progress]"}, look, look, {Say: "[review]"}}
	model := b.Model(slices.Concat(twoRounds, twoRounds, twoRounds, twoRounds)...)
	project := strings.Replace(p.project("terminal: box, agent: codex"), "}}", "}, "+testbed.OtherBot+": {terminal: box, agent: claude-code}}", 1)
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + model.Env(sshd) +
		"agents: {codex: {model: gpt-5.5, prices: {gpt-5.5: {input: 2, output: 10}}}, claude-code: {model: sonnet}}\nprojects:\n" + project)
	b.Must("project", "setup", "GW")
	b.Server()
	replies := func(what string, used testbed.Usage, count int) {
		t.Helper()
		equal(t, "the tokens of "+what, fmt.Sprint(used.InputTokens, used.OutputTokens), fmt.Sprint(count*testbed.ReplyInputTokens, count*testbed.ReplyOutputTokens))
	}
	near := func(what string, got *float64, want float64) {
		t.Helper()
		if got == nil || math.Abs(*got-want) > 1e-9 {
			t.Errorf("the cost of %s is %v, not %v", what, got, want)
		}
	}
	work := func(account string, labels ...string) testbed.Issue {
		n := p.Create(testbed.Maintainer, "Work", "")
		p.Label(n, labels...)
		p.Assign(n, account)
		p.Move(n, "todo")
		p.until(n, "review", testbed.Reviewer)
		item := b.Issue(p.key(n))
		replies("a first run", item.History[0].Usage, 2)
		replies("a second run", item.History[1].Usage, 3)
		replies("an issue", item.Usage, 5)
		return item
	}
	priced, unpriced, reported := work(testbed.Bot), work(testbed.Bot, "model:gpt-6.2-sol"), work(testbed.OtherBot)
	near("a run with a price", priced.History[1].Usage.CostUSD, 3*replyCost)
	near("an issue with a price", priced.Usage.CostUSD, 5*replyCost)
	equal(t, "the cost with no price", unpriced.Usage.CostUSD, nil)
	contains(t, b.Must("issue", "show", unpriced.Key).Stdout, "550 tokens, cost unknown")
	contains(t, b.Must("logs", priced.Key).Stdout, "220 tokens, $0.0006", "330 tokens, $0.0009")
	near("a run of Claude Code's", reported.History[1].Usage.CostUSD, *reported.Usage.CostUSD*3/5)
	contains(t, b.Must("logs", reported.History[1].Run, "--raw").Stdout, fmt.Sprintf(`"total_cost_usd":%.4f`, math.Floor(*reported.Usage.CostUSD*1e4)/1e4))

	var days testbed.Usage // There are two, around midnight.
	cost := 0.0
	for _, day := range testbed.Decode[[]testbed.Day](b, b.Must("project", "usage", "GW", "--json")) {
		days.InputTokens, days.OutputTokens = days.InputTokens+day.Usage.InputTokens, days.OutputTokens+day.Usage.OutputTokens
		if day.Usage.CostUSD != nil {
			cost += *day.Usage.CostUSD
		}
	}
	replies("the project", days, len(model.Requests()))
	near("the project", &cost, 5*replyCost+*reported.Usage.CostUSD)
	contains(t, b.Must("project", "usage", "GW").Stdout, "1,650 tokens", "the unknown cost of 550 of them")

	plan := b.Plan("run", b.Write("plan.yaml", "terminal: box\nagent: codex\nsteps: [{prompt: One.}, {prompt: Two.}]"))
	replies("a plan", plan.Usage, 5)
	near("a plan", plan.Usage.CostUSD, 5*replyCost)
	contains(t, b.Must("plan", "show", plan.ID).Stdout, "550 tokens, $0.0015")
}
