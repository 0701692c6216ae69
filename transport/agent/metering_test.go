package agent_test

import (
	"fmt"
	"strings"
	"testing"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/run"
)

func tallyOf(kind run.Kind, earlier run.Usage, stdout string) *drivers.Tally {
	tally := drivers.For(kind).Tally(earlier)
	for line := range strings.Lines(stdout) {
		tally.Event([]byte(line))
	}
	return tally
}

func judge(kind run.Kind, exit run.Exit, report run.Report) run.Run {
	r := run.Run{Kind: kind, Phase: run.Running}
	r, _ = r.Observe(run.Observation{Dir: r.Dir(), State: run.Exited, Exit: exit, Report: report}, run.Rules{}, ended)
	return r
}

func TestClaudeHasAnsweredAtItsFirstResultUnlessASubagentIsAtWork(t *testing.T) {
	const result = `{"type":"result"}` + "\n"
	tasks := func(kind string) string {
		return `{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_type":"` + kind + `"}]}` + "\n"
	}
	for stdout, want := range map[string]bool{
		fixture(t, "claude/sigterm.jsonl"): false,
		fixture(t, "claude/success.jsonl"): true,
		tasks("local_bash") + result:       true,
		tasks("local_agent") + result:      false,
	} {
		if got := tallyOf(drivers.ClaudeCode, run.Usage{}, stdout).Answered(); got != want {
			t.Errorf("got %v for %s", got, stdout)
		}
	}
}

func TestARunThatIsStoppedAfterItsTurnEndsAsItWouldHave(t *testing.T) {
	for _, tc := range []struct {
		capture string
		cause   run.Cause
		want    string
	}{
		{"success", run.ByAnswer, " 0"},
		{"success", run.ByAllowance, " 0"},
		{"usage-limit", run.ByAnswer, "usage_limit 1"},
		{"sigterm", run.ByAllowance, "capped 143"},
	} {
		report := read(t, drivers.ClaudeCode, fixture(t, "claude/"+tc.capture+".jsonl"), "")
		result := judge(drivers.ClaudeCode, run.Exit{Code: 143, Stopped: tc.cause}, report).Result
		if got := fmt.Sprint(result.Class, " ", *result.ExitCode); got != tc.want {
			t.Errorf("%s by %s: got %q", tc.capture, tc.cause, got)
		}
	}
}

func TestClaudeHasNotSucceededIfACapStopsItsSubagent(t *testing.T) {
	const stdout = `{"type":"system","subtype":"init","session_id":"s"}
{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_type":"local_agent"}]}
{"type":"assistant","message":{"content":[{"type":"text","text":"Waiting."}]}}
{"type":"result","subtype":"success","result":"Waiting."}
`
	result := judge(drivers.ClaudeCode, run.Exit{Code: 143, Stopped: run.ByAllowance}, read(t, drivers.ClaudeCode, stdout, "")).Result
	if result.Class != run.Capped || result.Message != "" || result.Remark != "Waiting." {
		t.Errorf("got %+v", result)
	}
}

func TestAJournalGivesOnlyWhatTheRunAdded(t *testing.T) {
	for kind, format := range map[run.Kind]string{
		drivers.Codex:      `{"type":"token_usage_record","payload":{"thread_token_usage":{"input_tokens":%d,"output_tokens":10}}}`,
		drivers.ClaudeCode: `{"type":"cost-state","totalCostUSD":0.5,"modelUsage":{"m":{"inputTokens":%d,"outputTokens":10}}}`,
	} {
		tally := tallyOf(kind, run.Usage{InputTokens: 200, OutputTokens: 10}, "")
		for _, step := range []struct{ input, used int64 }{{100, 0}, {200, 0}, {500, 300}, {100, 300}, {500, 300}, {-1, 300}} {
			tally.Record(fmt.Appendf(nil, format, step.input))
			if got := tally.Used().Tokens(); got != step.used {
				t.Errorf("%s, after a total of %d: used %d", kind, step.input, got)
			}
		}
	}
}

func TestAThreadThatCouldBeAPathOrAPatternHasNoJournal(t *testing.T) {
	for _, id := range []string{"../x", "*", "-x", "a b"} {
		if got := tallyOf(drivers.Codex, run.Usage{}, `{"type":"thread.started","thread_id":"`+id+`"}`).Thread(); got != "" {
			t.Errorf("got %q", got)
		}
	}
}

func TestAStoppedRunIsCountedOnce(t *testing.T) {
	stopped := read(t, drivers.ClaudeCode, fixture(t, "claude/sigterm.jsonl"), "")
	if _, used := (run.Thread{}).Follow(judge(drivers.ClaudeCode, run.Exit{Stopped: run.ByDeadline}, stopped)); used.Tokens() != 141 {
		t.Errorf("by its events alone it used %+v", used)
	}

	recorded := run.Usage{InputTokens: 140, CachedTokens: 40, OutputTokens: 10}
	thread, first := run.Thread{}.Follow(judge(drivers.ClaudeCode, run.Exit{Stopped: run.ByDeadline, Totals: recorded}, stopped))
	_, second := thread.Follow(judge(drivers.ClaudeCode, run.Exit{}, read(t, drivers.ClaudeCode, fixture(t, "claude/resume-after-sigterm.jsonl"), "")))
	if first.Tokens() != 150 || second.Tokens() != 1407 {
		t.Errorf("it used %+v, and the next run %+v", first, second)
	}
}
