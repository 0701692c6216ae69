package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/deploy/testbed/acpfake"
)

func init() { acpfake.Play() }

// fakeACP returns the settings of an agent that this binary plays.
func fakeACP(t *testing.T, args ...string) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("kind: acp, command: [%q, %s], args: [%s], %s", self, acpfake.Arg, strings.Join(args, ", "), confinedIfPossible())
}

func ordering(orders ...string) string {
	return fmt.Sprintf("  - {agent: other, prompt: %q}\n", strings.Join(orders, "\n"))
}

func spending(tokens int, cost float64) string {
	return fmt.Sprintf(`@update {"sessionUpdate":"usage_update","cost":{"amount":%v,"currency":"USD"}}`+"\n"+
		`@reply {"stopReason":"end_turn","usage":{"inputTokens":%d}}`, cost, tokens)
}

func TestAnACPAgentContinuesItsThreadAndEachRunHasItsOwnUsage(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + "agents: {other: {" + fakeACP(t) + ", model: large, mcp: {docs: {command: [serve, ~/docs]}, line: {command: ~/serve a//b}}, env: {WORD: walrus}}}")
	p := b.Plan("run", planFile(b, ordering("@run echo made > file", "@tell", spending(100, 0.5)), ordering("@tell", spending(300, 0.75))))
	equal(t, "the plan", p.State+p.Error+" "+b.Read(p.Sandbox+"/file"), "complete made\n")
	_, id, _ := strings.Cut(p.Steps[0].Message, " id=")
	contains(t, p.Steps[1].Message, "[loaded dir="+p.Sandbox, "server=docs:serve["+b.Path("home/docs"), "server=line:/bin/sh[-c ~/serve a//b]", "WORD=walrus", "m=large", " id="+id)
	equal(t, "the second step's usage", fmt.Sprint(p.Steps[1].Usage.InputTokens, *p.Steps[1].Usage.CostUSD), "300 0.25")
	contains(t, b.Must("logs", p.ID).Stdout, "$ echo made > file\n")
}

func TestAnACPAgentWithoutItsThreadIsToldWhatCameBefore(t *testing.T) {
	for _, lack := range []string{acpfake.Forgets, acpfake.NoThreads} {
		t.Run(lack, func(t *testing.T) {
			b := newBed(t)
			b.Configure(quick + "agents: {other: {" + fakeACP(t, lack) + "}}")
			result := b.Must("run", planFile(b, ordering("@say Found a walrus."), ordering("@tell")), "--json")
			p := testbed.Decode[testbed.Plan](b, result)
			contains(t, p.Steps[1].Message, "[new ")
			equal(t, "a thread was lost", strings.Contains(result.Stderr, "lost its thread"), lack == acpfake.Forgets)
			last := map[string]string{acpfake.Forgets: "-3", acpfake.NoThreads: "-2"}[lack]
			contains(t, b.Read(b.Home+"/local/runs/"+p.ID+last+"/prompt.txt"), "Found a walrus.")
		})
	}
}

func TestASecretThatAnACPAgentSaysInPiecesIsMasked(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + "secrets: {DOCS_KEY: {file: " + b.Write("key", `walrus<&"tusk`) + "}}\n" +
		"agents: {other: {" + fakeACP(t) + ", secrets: [DOCS_KEY], mcp: {docs: {command: [serve]}}}}")
	p := b.Plan("run", planFile(b, ordering("@say It is walr", `@say us<&"tusk.`, "@tell")))
	contains(t, p.Steps[0].Message, "It is ***.", "DOCS_KEY=***")
	equal(t, "the log has it", strings.Contains(b.Read(b.Home+"/local/runs/"+p.ID+"-1/stdout.log"), "tusk"), false)
}

func TestAShortSecretChangesNeitherAnACPAgentsThreadNorItsVerdict(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + "secrets: {ID: {file: " + b.Write("id", "-") + "}, WORD: {file: " + b.Write("word", "end") + "}}\n" +
		"agents: {other: {" + fakeACP(t) + ", secrets: [ID, WORD]}}")
	p := b.Plan("run", planFile(b, ordering("@say The end."), ordering("@tell")))
	equal(t, "the plan", p.State+p.Error+" "+p.Steps[0].Message, "complete The ***.")
	contains(t, p.Steps[1].Message, "[loaded ")
}

func TestABudgetStopsAnACPAgentWithNoControllerAndHalfAMessageIsNoAnswer(t *testing.T) {
	b := newBed(t)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	b.Configure(fmt.Sprintf("tick: 50ms\nagents: {other: {kind: qwen, binary: %q, args: [%s], %s}}", self, acpfake.Arg, confinedIfPossible()))
	// The agent answers the cancel with end_turn.
	step := ordering("@run touch began; until test -e go; do sleep 0.05; done", "@say I will begin by",
		`@update {"sessionUpdate":"agent_message_chunk","_meta":{"usage":{"inputTokens":500}}}`, "@wait")
	id := b.Plan("run", b.Write("plan.yaml", "budget: {tokens: 100}\nsteps:\n"+step), "--detach").ID
	b.Until("the agent works", func() bool { return b.Exists(b.Show(id).Sandbox + "/began") })
	sandbox := b.Show(id).Sandbox
	b.Kill(b.Status().Controller.PID)
	b.Write(sandbox+"/go", "")
	b.UntilExists(b.Home + "/local/runs/" + id + "-1/exit.txt")
	exits(t, b.Run("plan", "resume", id), 1, "budget.tokens: 100")
	p := b.Show(id)
	equal(t, "the step", fmt.Sprint(p.Steps[0].Failure, " ", p.Usage.InputTokens), "capped 500")
}

// cancelsItsTurn shows that the agent gets the cancel before any signal, which would end it with no reply.
func cancelsItsTurn(t *testing.T, b *testbed.Bed, header string) {
	step := ordering("@run sleep 4321 >/dev/null 2>&1 &", "@wait", `@reply {"stopReason":"cancelled","usage":{"inputTokens":70}}`)
	id := b.Plan("run", b.Write("waits.yaml", header+"steps:\n"+step), "--detach").ID
	b.Until("the agent waits", func() bool { return b.Exists(b.Show(id).Sandbox + "/waiting") })
	b.Must("plan", "cancel", id)
	equal(t, "tokens", b.Show(id).Usage.InputTokens, 70)
	equal(t, "processes", len(b.Descendants("sleep 4321"))+len(b.Descendants(acpfake.Arg)), 0)
}

func TestACancelEndsAnACPAgentsTurnAndCountsIt(t *testing.T) {
	needsProc(t)
	b := newBed(t)
	b.Configure("tick: 50ms\nagents: {other: {" + fakeACP(t) + "}}")
	cancelsItsTurn(t, b, "")
}

func TestAnACPAgentWorksInAContainer(t *testing.T) {
	needsProc(t)
	b := newBed(t)
	engine := b.FakeEngine()
	b.Configure("tick: 50ms\nterminals:\n  local:\n" + engine.Settings() +
		"agents: {other: {" + fakeACP(t) + ", mcp: {docs: {command: [serve]}}, env: {WORD: walrus}}}")
	engine.Devcontainer("source", `"remoteEnv": {"PLACE": "inside"}`)
	const header = "source: source\ncontainer: true\n"
	p := b.Plan("run", b.Write("plan.yaml", header+"steps:\n"+ordering("@run echo $PLACE > file", "@tell")))
	equal(t, "the plan", p.State+p.Error+" "+b.Read(p.Sandbox+"/file"), "complete inside\n")
	contains(t, p.Steps[0].Message, "WORD=walrus")
	cancelsItsTurn(t, b, header)
}

func TestATerminalIsCheckedForTheACPAgentsThatTheConfigNames(t *testing.T) {
	b := newBed(t)
	file := planFile(b, "  - {agent: gemini, prompt: Write.}\n")
	unknown := b.Run("plan", "create", file)
	exits(t, unknown, 2, "put `gemini: {}` under `agents:`")
	obey(t, b, unknown.Stderr, "config apply", "FILE", b.Write("preset.yaml", "agents: {gemini: {}}"))
	b.Must("plan", "create", file)
	b.Configure("agents: {gemini: {binary: no-such-cli, permissions: full}, other: {" + fakeACP(t, acpfake.LoggedOut) + "}}\nterminals:\n  local:\n" + noRealEngine)
	exits(t, b.Run("terminal", "check", "local", "--agent", "gemini", "--agent", "other"), 1,
		"cannot run no-such-cli", "Install no-such-cli there", "Authentication required", "Log in there, as this user")
}
