package main

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"agentsctl/deploy/testbed"
)

// codes clears the screen, sets the title and the clipboard, rings, rubs out and reverses, in 7 bits and in 8.
const codes = "safe\x1b[2J\x1b]0;title\a\x1b]52;c;eA==\x1b\\\u009b2J\u009d0;title\u009c\x1bc\a\b\x7f\u0090\u202e"

// ownCodes are those with which agentsctl draws its colours and its live line.
var ownCodes = regexp.MustCompile(`\x1b\[(1|2|3[123])?m|\r\x1b\[K|\x1b\[\?7[hl]|\r\n`)

// harmless fails unless a command shows the text that came with the codes, and none of them.
func harmless(t *testing.T, result testbed.Result) {
	t.Helper()
	shown := ownCodes.ReplaceAllString(result.Stdout, "")
	if !strings.Contains(shown, "safe") || !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(c rune) bool {
		return c != '\t' && unicode.In(c, unicode.Cc, unicode.Bidi_Control)
	}) {
		t.Errorf("%q showed %q", result.Args, shown)
	}
}

func allHarmless(t *testing.T, b *testbed.Bed, lines ...string) {
	t.Helper()
	for _, line := range lines {
		harmless(t, b.StartOnTTY(strings.Fields(line)...).Wait())
		harmless(t, b.StartOnTTY(append(strings.Fields(line), "--json")...).Wait())
	}
}

func TestNoControlCodeOfAPlanReachesAPerson(t *testing.T) {
	b := newBed(t)
	b.Write("codes", codes+"\x9b2J\n")
	b.Mkdir("app")
	b.Configure(`agents: {script: {kind: command, command: 'cat "$BED/codes"; cat "$BED/codes" >&2; cp "$BED/codes" "$(cat "$BED/codes")"; echo "$(head -c 16 "$BED/codes")" > text'}}`)
	file := b.Write("plan.yaml", "source: ./app\nsteps:\n  - {name: \"safe\\u202e\", agent: script, prompt: Go.}\n"+logged("fails", `cat "$BED/codes" >&2; false`))
	harmless(t, b.StartOnTTY("run", file).Wait())
	id := testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json"))[0].ID
	allHarmless(t, b, "plan show "+id, "plan wait "+id, "plan resume "+id, "logs "+id, "logs -f "+id, "logs --raw "+id, "events "+id,
		"plan diff "+id, "plan diff --name-status "+id, "plan diff --stat "+id, "checkpoint list "+id, "checkpoint diff "+id+" c1 c2", "plan rollback --dry-run "+id+" c1")
	asking := b.StartOnTTY("plan", "apply", "--partial", id)
	asking.UntilPrinted("Go ahead?")
	asking.Kill()
	harmless(t, asking.Wait())
	completed(t, b, "plan", "rollback", id, "--before")

	type line struct{ Text string }
	equal(t, "the JSON's value", testbed.Decode[[]line](b, b.Must("logs", id+"-1", "--json"))[0].Text, codes+"\ufffd2J")
	equal(t, "a raw log that is piped", b.Must("logs", id+"-1", "--raw").Stdout, b.Read("codes"))
}

// completed checks what Tab would show after some words.
func completed(t *testing.T, b *testbed.Bed, words ...string) {
	t.Helper()
	var result testbed.Result
	b.Until("completion has an answer", func() bool {
		result = b.StartOnTTY(append(append([]string{"__complete"}, words...), "")...).Wait()
		return strings.Contains(result.Stdout, "\t")
	})
	harmless(t, result)
}

func TestNoControlCodeOfAnIssueReachesAPerson(t *testing.T) {
	b := newBed(t)
	p := newBoard(b, "GW", b.GitHub())
	p.serve()
	n := p.queue(codes, codes)
	p.started(n, 1)
	allHarmless(t, b, "issue list")
	p.answer(n, 1, "[question] "+codes)
	p.until(n, "waiting", testbed.Maintainer)
	allHarmless(t, b, "issue show "+p.key(n), "logs "+p.key(n))
	completed(t, b, "issue", "show")
}

// inPieces is a script that prints an escape sequence, a C1 code and a character, each cut in two where it
// has said its number. It goes on when the file of that name exists.
var inPieces = `printf 'safe 1\n\033['; ` + gate("1") + `; printf '2J2\n\302'; ` + gate("2") + `; printf '\2332J3\n\344\270'; ` + gate("3") + `; printf '\255\n'`

func seeInPieces(t *testing.T, b *testbed.Bed, watchers ...*testbed.Process) {
	t.Helper()
	for _, number := range []string{"1", "2", "3"} {
		for _, watcher := range watchers {
			watcher.UntilPrinted(number + "\r\n")
		}
		b.Write(number, "")
	}
	for _, watcher := range watchers {
		result := watcher.Succeed()
		harmless(t, result)
		contains(t, result.Stdout, "safe 1\r\n2\r\n3\r\n中\r\n")
	}
}

func TestCodesThatComeInPiecesReachNoFollowerOfALog(t *testing.T) {
	b := newBed(t)
	id := b.Plan("run", planFile(b, logged("a", inPieces)), "--detach").ID
	seeInPieces(t, b, b.StartOnTTY("logs", "-f", id), b.StartOnTTY("logs", "-f", "--raw", id))
}

func TestNoControlCodeFromAContainerReachesAPerson(t *testing.T) {
	b, _ := withFakeEngine(t, "")
	seeInPieces(t, b, b.StartOnTTY("resource", "exec", "local/api", "--", "sh", "-c", inPieces))
	failing := b.Write("failing", "#!/bin/sh\ncat "+b.Write("codes", codes)+" >&2; exit 1")
	allHarmless(t, b, "resource exec local/api "+failing)
	harmless(t, b.StartOnTTY("resource", "exec", "local/api", "--", codes).Wait())
}

func TestAFailedStartOfAContainerShowsNoControlCode(t *testing.T) {
	b := newBed(t)
	engine := b.FakeEngine()
	failing := b.Write("failing", "#!/bin/sh\ncat "+b.Write("codes", codes)+" >&2; exit 1")
	b.Configure("terminals:\n  local:\n" + regexp.MustCompile("devcontainer: .*").ReplaceAllString(engine.Settings(), "devcontainer: "+failing))
	addDevcontainer(b, engine, "api")
	allHarmless(t, b, "resource exec local/api true", "resource show local/api")
}

func TestColourIsOnlyForAPersonWhoHasNotSaidNo(t *testing.T) {
	b := newBed(t)
	b.Mkdir("app")
	file := b.Write("plan.yaml", "source: ./app\nsteps: [{run: echo new > file}]")
	id := b.Plan("run", file).ID
	colour, env := regexp.MustCompile(`\x1b\[[0-9;]*m`), b.Env
	for setting, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		b.Env = append(env[:len(env):len(env)], setting)
		for _, args := range [][]string{{"run", file}, {"plan", "diff", id}, {"plan", "diff", id, "--stat"}} {
			equal(t, setting+": "+args[0]+" has colour", colour.MatchString(b.StartOnTTY(args...).Succeed().Stdout), want)
		}
	}
	b.Env = env
	equal(t, "a pipe gets codes", strings.Contains(b.Must("run", file).Output(), "\x1b"), false)
}
