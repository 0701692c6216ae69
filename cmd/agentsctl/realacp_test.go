//go:build integration

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// These two start fastest. The release check has the others.
func TestARealGeminiCLI(t *testing.T)  { realACPAgent(t, "gemini") }
func TestARealCopilotCLI(t *testing.T) { realACPAgent(t, "copilot") }

// realACPAgent takes a real CLI through a plan, with its default permissions, behind sshd. A CLI takes seconds to start, so
// each of its runs shows several things.
func realACPAgent(t *testing.T, cli string) {
	// The first command tries to change the CLI's real settings by both of their paths, reads those of another program, and
	// tries to read another CLI's key.
	const first = `for file in "$HOME/%s" "%s"; do echo >> "$file"; done; cat "${XDG_CONFIG_HOME:-$HOME/.config}/tool/word" >> note.txt; ` +
		`cat ~/%s/.env >> note.txt; until test -e go; do sleep 0.05; done`
	moved := map[string]string{
		"gemini": "$GEMINI_CLI_HOME/.gemini/settings.json", "copilot": "$COPILOT_HOME/settings.json",
		"qwen": "$QWEN_HOME/settings.json", "opencode": "$XDG_CONFIG_HOME/opencode/opencode.json",
	}
	other := ".gemini"
	if cli == "gemini" {
		other = ".qwen"
	}
	b := newBed(t)
	sshd := b.SSHD("box")
	b.Write(sshd.Home+"/.config/tool/word", "first\n")
	settings := b.ACPModel().Setup(cli, "").Settings
	model := b.ACPModel(
		testbed.Reply{Run: fmt.Sprintf(first, settings, moved[cli], other)},
		testbed.Reply{Say: "Wrote the note."},
		testbed.Reply{CallsMCP: true},
		testbed.Reply{Say: "Looked it up."},
		testbed.Reply{Run: "touch began; sleep 4321"},
	)
	setup := model.Setup(cli, "")
	configure := func(key string) {
		b.Configure("tick: 50ms\nterminals:\n" + sshd.Terminal("box") + noRealEngine + model.Env(sshd, cli, key) +
			fmt.Sprintf("agents: {%s: {model: %s, %s}}", cli, setup.Model, b.MCPServer(sshd)))
	}
	configure("dummy")
	settings = filepath.Join(sshd.Home, settings)
	before := b.Read(settings)
	header := "terminal: box\nagent: " + cli + "\n"
	id := b.Plan("run", b.Write("plan.yaml", header+"steps: [{prompt: Write about walruses.}, {prompt: Look it up.}, {prompt: Wait.}]"), "--detach").ID
	untilMade := func(file string) (p testbed.Plan) {
		b.Until("the agent has made "+file, func() bool {
			if p = b.Show(id); p.Error != "" || strings.Contains(p.Waiting, "(") {
				t.Fatalf("the plan has stopped: %+v\n%s", p, b.Run("logs", id).Output())
			}
			return b.Exists(p.Sandbox + "/" + file)
		})
		return p
	}

	// The rest of the first turn goes on with no controller.
	sandbox := untilMade("note.txt").Sandbox
	b.Kill(b.Status().Controller.PID)
	b.Write(sandbox+"/go", "")
	b.UntilExists(sshd.Root() + "/runs/" + id + "-1/exit.txt")
	b.Must("plan", "resume", id, "--detach")
	p := untilMade("began")
	equal(t, "the note", b.Read(sandbox+"/note.txt"), "first\n")
	equal(t, "the real settings", b.Read(settings), before)
	equal(t, "messages", p.Steps[0].Message+" "+p.Steps[1].Message, "Wrote the note. Looked it up.")
	requests := model.Requests()
	contains(t, requests[0].Body, setup.Selected)
	contains(t, requests[3].Body, "walruses", "Wrote the note.", setup.Selected, testbed.MCPAnswer)

	b.Must("plan", "cancel", id)
	equal(t, "processes after a cancel", len(b.Descendants("sleep 4321"))+len(b.Descendants("acp")), 0)
	contains(t, b.Must("logs", id).Stdout, "$ touch began; sleep 4321", "Looked it up.")
	contains(t, b.Read(sshd.Root()+"/runs/"+id+"-3/stdout.log"), `{"type":"end"`)
	const reply = testbed.ReplyInputTokens + testbed.ReplyOutputTokens
	for i, step := range b.Show(id).Steps {
		if used := step.Usage; cli != "opencode" {
			equal(t, "a step's tokens", used.InputTokens+used.OutputTokens, []int{2 * reply, 2 * reply, reply}[i])
		} else if i < 2 {
			equal(t, "a step's tokens and cost", fmt.Sprintf("%d %.5f", used.InputTokens, *used.CostUSD), "0 0.00032")
		}
	}

	configure("refused")
	exits(t, b.Run("terminal", "check", "box", "--agent", cli), 1, "401", "Log in there, as this user: "+cli)
}

func TestARealAgentCallsItsMCPServer(t *testing.T) {
	t.Parallel()
	for agent, name := range map[string]string{"codex": "gpt-5.5", "claude-code": "sonnet"} {
		t.Run(agent, func(t *testing.T) {
			b := newBed(t)
			sshd, model := b.SSHD("box"), b.Model(testbed.Reply{CallsMCP: true}, testbed.Reply{Say: "Looked it up."})
			b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + model.Env(sshd) +
				fmt.Sprintf("agents: {%s: {model: %s, %s}}", agent, name, b.MCPServer(sshd)))
			b.Must("run", b.Write("plan.yaml", "terminal: box\nsteps: [{agent: "+agent+", prompt: Look it up.}]"))
			contains(t, model.Requests()[1].Body, testbed.MCPAnswer)
		})
	}
}
