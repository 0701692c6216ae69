//go:build unix

package acp_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed/acpfake"
	drivers "agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/agent"
	"agentsctl/transport/runner/acp"
)

// TestMain lets the test binary be both the client and the agent.
func TestMain(m *testing.M) {
	acpfake.Play()
	if len(os.Args) > 1 && os.Args[1] == acp.Arg {
		os.Exit(acp.Main(os.Args[2:]))
	}
	os.Exit(m.Run())
}

// outcome is a turn as its driver reads it.
type outcome struct {
	run.Report
	code  int
	log   string
	shown string
}

func hold(t *testing.T, c run.Command, serverEnv ...string) outcome {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	c.Kind = cmp.Or(c.Kind, drivers.ACP)
	if c.Program == nil {
		c.Program = []string{self, acpfake.Arg}
	}
	argv, env := acp.Command(self, drivers.For(c.Kind).Dialect.Session(c, "/w"), agent.Argv(c, "/w"), serverEnv)
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = t.TempDir(), append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Input), &stdout, &stderr
	_ = cmd.Run() // The code says how it ended.
	section := func(b bytes.Buffer) *io.SectionReader {
		return io.NewSectionReader(bytes.NewReader(b.Bytes()), 0, int64(b.Len()))
	}
	o := outcome{code: cmd.ProcessState.ExitCode(), log: stdout.String()}
	o.Report, err = agent.Read(c.Kind, section(stdout), section(stderr), time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(stdout.Bytes()) {
		if text := agent.Describe(c.Kind, line); text != "" {
			o.shown += text + "\n"
		}
	}
	return o
}

func orders(lines ...string) string { return strings.Join(lines, "\n") }

func piece(text, fields string) string {
	return fmt.Sprintf(`@update {"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%q},%s}`, text, fields)
}

func TestTheAnswerIsWhatTheAgentSaidLast(t *testing.T) {
	for name, tc := range map[string]struct {
		command       run.Command
		answer, shown string
	}{
		"pieces are joined, and text before a call is no answer": {
			run.Command{Input: orders("@say First.", "@run true", "@run false", "@say [rev", "@say iew]")},
			"[review]", "First.\n$ true\n$ false\n  failed\n[review]\n",
		},
		"a new id begins a new message": {
			run.Command{Input: orders(piece("One.", `"messageId":"a"`), piece("Two.", `"messageId":"b"`))}, "Two.", "One.\nTwo.\n",
		},
		"a blank message replaces nothing": {
			run.Command{Input: orders(piece("One.", `"messageId":"a"`), piece(" ", `"messageId":"b"`))}, "One.", "One.\n \n",
		},
		"a subagent's request does not cut a message": {
			run.Command{Input: orders("@say [ques", "@ask Read a.go", "@say tion]")}, "[question]", "Read a.go\n[question]\n",
		},
		"junk with no line end hides no message": {
			run.Command{Input: orders("@glue \x1b]0;title\a", "@say Done.", "@glue 100%")}, "Done.", "Done.\n",
		},
		"a message that a log quotes is none": {
			run.Command{Input: orders(`@print got: {"jsonrpc":"2.0","id":3,"result":{}}`, "@say Done.")}, "Done.", "Done.\n",
		},
		"a reply that broke off is dropped": {
			run.Command{Input: orders("@say [question", piece("Done.", `"_meta":{"reset":true}`))}, "Done.", "[question\nDone.\n",
		},
		"the history is not read again, however long": {run.Command{Thread: "t", Input: "@say New."}, "New.", "New.\n"},
		"what is unknown or malformed is skipped": {
			run.Command{Input: orders("@print Welcome!", `@update {"sessionUpdate":"new_kind"}`, "@update 7", "@say Done.",
				`@update {"sessionUpdate":"tool_call_update","toolCallId":"unknown","title":"Late","status":"completed"}`)},
			"Done.", "Done.\n",
		},
		"a call is shown once its title is known": {
			run.Command{Input: orders(`@update {"sessionUpdate":"tool_call","toolCallId":"c","title":"read","kind":"read","content":[]}`,
				`@update {"sessionUpdate":"tool_call_update","toolCallId":"c","title":"Read a.go","status":"in_progress"}`,
				`@update {"sessionUpdate":"tool_call_update","toolCallId":"c","status":"completed"}`, "@say Done.")},
			"Done.", "Read a.go\nDone.\n",
		},
		"a request can be longer than the SDK's limit": {run.Command{Input: orders("@edit 11000000", "@say Done.")}, "Done.", "$ true\nDone.\n"},
		"a call that cannot be allowed is denied": {
			run.Command{Input: orders("@forbid true", "@say No.")}, "No.", "$ true\n! true was denied\n  failed\nNo.\n",
		},
		"a CLI's remarks are not the model's": {
			run.Command{Kind: "copilot", Input: orders("@say Info: Retrying...", "@say Error: none", "@say  at all.")},
			"Error: none at all.", "! Info: Retrying...\nError: none at all.\n",
		},
		"an agent that will not exit has still answered": {run.Command{Args: []string{acpfake.Lingers}, Input: "@say Done."}, "Done.", "Done.\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := hold(t, tc.command)
			if !o.Finished || o.code != 0 || o.Thread == "" || o.Metered.Tokens() != 0 || o.Message != tc.answer || o.shown != tc.shown {
				t.Errorf("got %+v", o)
			}
		})
	}
}

func TestAVeryLongAnswerIsCutButWholeInTheLog(t *testing.T) {
	t.Parallel()
	o := hold(t, run.Command{Input: orders("@say [review] ", "@long 3000000", "@long 1000")})
	if !o.Finished || !strings.HasPrefix(o.Message, "[review] x") || strings.Count(o.shown, "x") != 3001000 {
		t.Errorf("got %d bytes that begin %.20q, and %d in the log", len(o.Message), o.Message, len(o.shown))
	}
}

func TestAVeryLongAnswerIsNotCutWithinAWordOrALine(t *testing.T) {
	t.Parallel()
	for _, length := range []int{1 << 20, 2 << 20} {
		o := hold(t, run.Command{Input: orders(fmt.Sprint("@long ", length-8), piece("\nwalrus tu", `"a":1`), "@say sk")})
		if !strings.Contains(o.log, "walrus tusk") {
			t.Errorf("it was cut after %d bytes", length)
		}
	}
}

func TestWhatAnAgentSaidBeforeItFailedIsKept(t *testing.T) {
	t.Parallel()
	o := hold(t, run.Command{Input: orders("@say The licence has run out.", "@run true", "@exit 1")})
	if o.Message != "" || o.Remark != "The licence has run out." {
		t.Errorf("got %+v", o)
	}
}

func TestATurnThatFailsHasAClassAndAReason(t *testing.T) {
	fail := func(code int, message string) string {
		return fmt.Sprintf(`@fail {"code":%d,"message":%q}`, code, message)
	}
	for name, tc := range map[string]struct {
		command run.Command
		class   run.Class
		reason  string
	}{
		"no answer": {run.Command{Input: orders("@say Let me see.", "@run true")}, run.Transient, "no answer"},
		"a call that never began": {
			run.Command{Input: orders("@say Let me see.", `@update {"sessionUpdate":"tool_call","toolCallId":"c","title":"read"}`)}, run.Transient, "no answer",
		},
		"a refusal":              {run.Command{Input: orders("@say No.", `@reply {"stopReason":"refusal"}`)}, "", "reason refusal"},
		"no reason":              {run.Command{Input: orders("@say Done.", `@reply {}`)}, "", "reason none"},
		"a full context":         {run.Command{Kind: "gemini", Input: `@reply {"stopReason":"max_tokens"}`}, run.ThreadLost, "max_tokens"},
		"a status as the code":   {run.Command{Input: fail(429, "Try later")}, run.Transient, "Try later (status 429)"},
		"a status in the data":   {run.Command{Input: `@fail {"code":-32603,"message":"Internal error","data":{"details":"401 no"}}`}, run.Auth, "401 no"},
		"a number in the text":   {run.Command{Input: fail(-32603, "line 401 is bad")}, "", "line 401"},
		"no credit":              {run.Command{Input: fail(429, "insufficient_quota")}, run.Auth, "quota"},
		"an error as text":       {run.Command{Kind: "copilot", Input: orders("@say [review]", "@say Error: 503 Down")}, run.Transient, "503 Down"},
		"a limit as text":        {run.Command{Kind: "copilot", Input: "@say Error: You've reached your weekly rate limit."}, run.UsageLimit, "weekly"},
		"no login":               {run.Command{Args: []string{acpfake.LoggedOut}}, run.Auth, "Authentication required"},
		"no login, on a thread":  {run.Command{Args: []string{acpfake.LoggedOut}, Thread: "t"}, run.Auth, "Authentication required"},
		"an unknown session":     {run.Command{Args: []string{acpfake.Forgets}, Thread: "t"}, run.ThreadLost, "no such session"},
		"no way to continue":     {run.Command{Args: []string{acpfake.NoThreads}, Thread: "t"}, run.ThreadLost, "offers no way"},
		"another version":        {run.Command{Args: []string{acpfake.NewVersion}}, run.Env, "version 2"},
		"an unknown model":       {run.Command{Model: "huge"}, run.Env, "it offers small, large"},
		"no choice of an effort": {run.Command{Args: []string{acpfake.NoOptions}, Effort: "high"}, run.Env, "remove its `effort`"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if o := hold(t, tc.command); o.Finished || o.Message != "" || o.Class != tc.class || !strings.Contains(o.Error, tc.reason) {
				t.Errorf("got %+v", o)
			}
		})
	}
}

func TestAnAgentThatDiesLeavesItsExitCodeAndItsStderr(t *testing.T) {
	for _, tc := range []struct {
		command run.Command
		code    int
		stderr  string
	}{
		{run.Command{Input: orders("@say Half", "@exit 3")}, 3, "out of cheese"},
		{run.Command{Input: "@exit 0"}, 1, "out of cheese"},
		{run.Command{Program: []string{"sh", "-c", "echo usage: other; exit 2"}}, 2, "usage: other"},
		{run.Command{Program: []string{"no-such-agent"}}, 127, "cannot run no-such-agent"},
	} {
		if o := hold(t, tc.command); o.Finished || o.Error != "" || o.code != tc.code || !strings.Contains(o.Stderr, tc.stderr) {
			t.Errorf("%+v: got %+v", tc.command, o)
		}
	}
}

func TestSettingsReachTheAgent(t *testing.T) {
	docs := map[string]run.MCPServer{"docs": {Command: []string{"serve", "--stdio"}}, "bare": {Command: []string{"bare"}}}
	for want, c := range map[string]run.Command{
		"[new dir=/w m=large e=high]":        {Model: "large", Effort: "high"},
		"[loaded dir=/w m=large] id=t":       {Model: "large", Thread: "t"},
		"[resumed dir=/w] id=t":              {Args: []string{acpfake.Resumes}, Thread: "t"},
		"[new dir=/w old-model=any]":         {Args: []string{acpfake.OldModels}, Model: "any"},
		"--skip-trust --model any --more]":   {Kind: "gemini", Model: "any", Args: []string{"--more"}},
		"server=bare:bare[] TOKEN=a=b ":      {MCP: docs},
		"server=docs:serve[--stdio] TOKEN=a": {MCP: docs, Thread: "t"},
	} {
		c.Input = orders(`@run test -z "$AGENTS_MCP_VARIABLES"`, "@tell")
		if o := hold(t, c, "TOKEN=a=b"); !strings.Contains(o.Message, want) || strings.Contains(o.shown, "failed") {
			t.Errorf("want %q, got %+v", want, o)
		}
	}
	if o := hold(t, run.Command{Args: []string{acpfake.NoThreads}, Input: "@tell"}); !o.Finished || o.Thread != "" {
		t.Errorf("a session that cannot be continued gave %+v", o)
	}
}

func TestTokensAreCountedAsEachAgentReportsThem(t *testing.T) {
	reply := func(usage string) string { return `@reply {"stopReason":"end_turn","usage":{` + usage + `}}` }
	const context = `@update {"sessionUpdate":"usage_update","used":110,"size":1000,"cost":{"amount":0.5,"currency":"USD"}}`
	call := piece("", `"_meta":{"usage":{"inputTokens":100,"outputTokens":10,"thoughtTokens":5,"cachedReadTokens":40,"totalTokens":110}}`)
	for name, tc := range map[string]struct {
		kind   run.Kind
		orders string
		want   string
	}{
		"the input includes the cache": {"copilot", orders(context, reply(`"inputTokens":200,"outputTokens":20,"cachedReadTokens":80,"totalTokens":220`)), "200 80 20"},
		"only the total includes it":   {"acp", reply(`"inputTokens":60,"outputTokens":10,"thoughtTokens":5,"cachedReadTokens":40,"totalTokens":115`), "100 40 15"},
		"thoughts are apart":           {"gemini", orders(context, reply(`"inputTokens":100,"outputTokens":10,"thoughtTokens":5,"totalTokens":110`)), "100 0 15"},
		"a turn with no total":         {"gemini", orders(context, context, "@exit 1"), "220 0 0"},
		"each call has its own":        {"qwen", orders(call, call), "200 80 20"},
		"the last call is not all":     {"opencode", orders(context, reply(`"inputTokens":60,"outputTokens":10,"totalTokens":70`)), "0 0 0"},
	} {
		o := hold(t, run.Command{Kind: tc.kind, Input: tc.orders})
		meter := drivers.For(tc.kind).Meter()
		for line := range strings.Lines(o.log) {
			meter.Event([]byte(line))
		}
		if got := fmt.Sprint(o.Metered.InputTokens, o.Metered.CachedTokens, o.Metered.OutputTokens); got != tc.want || meter.Used() != o.Metered {
			t.Errorf("%s: got %s and a meter at %+v, want %s", name, got, meter.Used(), tc.want)
		}
		if hasCost := o.Totals.KnownCost() == 0.5; hasCost != strings.Contains(tc.orders, context) {
			t.Errorf("%s: the thread's cost is %v", name, o.Totals.KnownCost())
		}
	}
}
