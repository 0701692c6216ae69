//go:build integration

package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAKeyFromALoginProfileNeverLeavesItsTerminal(t *testing.T) {
	b := newBed(t)
	sshd := b.SSHD("box")
	b.Write(sshd.Home+"/.profile", "export VENDOR_API_KEY="+loginValue+"\n")
	leaksNothingFromAnIssue(t, b, "box", sshd.Terminal("box"), b.Home, sshd.Root())
}

func TestASecretThatATerminalWasNeverSentIsMaskedInItsLogsAsTheyAreShown(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + declareNPMToken(b) + "terminals:\n" + b.SSHD("box").Terminal("box"))
	b.Write("copy", declaredValue)
	// The second copy lies across the end of the first part that is read, and the third is unfinished while the run waits.
	script := `cat "$BED/copy"; printf '%262115s' ''; cat "$BED/copy"; printf ' next '; head -c 14 "$BED/copy"; ` + gate("go") + `; tail -c +15 "$BED/copy"`
	p := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsteps:\n"+logged("a", script)), "--detach")
	var shown string
	b.Until("the log is shown", func() bool {
		shown = b.Must("logs", p.ID).Output()
		return strings.Contains(shown, " next")
	})
	b.Write("go", "")
	finishes(t, b, p.ID)
	whole := strings.ReplaceAll(b.Must("logs", p.ID).Stdout, "\n", "") // So long a line is shown in parts.
	equal(t, "the secrets that are masked", strings.Count(whole, strings.Repeat("*", len(declaredValue))), 3)
	equal(t, "a part is shown", strings.Contains(shown+whole, "walrus"), false)
}

func TestAShortSecretThatATerminalWasNeverSentIsMaskedToo(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + "secrets: {PIN: {file: " + b.Write("pin", "q7z4") + "}}\nterminals:\n" + b.SSHD("box").Terminal("box"))
	p := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsteps:\n"+logged("a", `echo "out $(cat "$BED/pin")"; echo "err $(cat "$BED/pin")" >&2`)))
	contains(t, b.Must("logs", p.ID).Output(), "out ****", "err ****")
	equal(t, "the message", p.Steps[0].Message, "out ***")
}

func TestARealAgentsCommandsGetASecretThatItsLogsLack(t *testing.T) {
	script := []testbed.Reply{{Run: `printf 'the key is %s\n' "$VENDOR_API_KEY"; echo ${#VENDOR_API_KEY} > length`}, {Say: "I saw " + loginValue + "."}}
	withEachCLI(t, "secrets: [VENDOR_API_KEY]", script, func(t *testing.T, b *testbed.Bed, _ *testbed.Model, header string) {
		b.Env = append(b.Env, "VENDOR_API_KEY="+loginValue)
		result := b.Must("run", b.Write("plan.yaml", header+"steps: [{prompt: Publish.}]"), "--json")
		p := testbed.Decode[testbed.Plan](b, result)
		equal(t, "its length in the agent's command", b.Read(p.Sandbox+"/length"), fmt.Sprintln(len(loginValue)))
		equal(t, "the message", p.Steps[0].Message, "I saw ***.")
		keepsSecrets(t, "the output", result.Output()+b.Must("logs", p.ID).Output())
		storesNoSecret(t, b, "I saw ***.", b.Home, "box/home/.agentsctl/runs")
	})
}

func TestAFileThatHoldsASecretIsLeftOutOfItsSource(t *testing.T) {
	b := newBed(t)
	b.Write("source/file", "")
	b.Write("source/keys/npm", declaredValue)
	b.Configure(quick + "secrets: {NPM_TOKEN: {file: source/keys/npm}}\nterminals:\n" + b.SSHD("box").Terminal("box"))
	for _, place := range []string{"source: source", "source: source\nterminal: box", "source: " + b.Path("source") + "\nterminal: box"} {
		p := b.Plan("run", b.Write("plan.yaml", place+"\nsteps: [{run: echo changed >>file; find . -type f}]"))
		equal(t, place, p.Steps[0].Message, "./file")
		b.Must("plan", "apply", p.ID, "--yes")
		equal(t, "the secret after an apply", b.Read("source/keys/npm"), declaredValue)
	}
}
