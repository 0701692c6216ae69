package agent_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/agent"
)

// The terminal's zone is not UTC, since Codex gives times without one.
var (
	zone  = time.FixedZone("terminal", -8*3600)
	ended = time.Date(2026, 12, 25, 10, 26, 0, 0, zone)
)

type verdict struct {
	class   run.Class
	message string
	// tokens is the thread's running total.
	tokens int64
	reset  time.Time
	denied bool
	// noThread marks a CLI that refused to start.
	noThread bool
}

const (
	created = "[review] Created hello.txt."
	second  = "[progress] Second round done."
	retried = "[review] Done after a retry."
)

// A capture of a stopped CLI has class crash here: only the shim knows that it stopped it.
var captures = map[string]verdict{
	"codex/success":                    {message: created, tokens: 330},
	"codex/resume":                     {message: second, tokens: 1337},
	"codex/resume-after-sigterm":       {message: second, tokens: 1117},
	"codex/retry-then-success":         {message: retried, tokens: 110},
	"codex/warnings-then-success":      {message: "[review] ok", tokens: 110},
	"codex/write-denied":               {message: created, tokens: 330, denied: true},
	"codex/resume-notuuid":             {class: run.ThreadLost, message: second, tokens: 1007},
	"codex/resume-unknown":             {class: run.ThreadLost, noThread: true},
	"codex/context-overflow":           {class: run.ThreadLost},
	"codex/auth-401":                   {class: run.Auth},
	"codex/no-key":                     {class: run.Auth},
	"codex/quota":                      {class: run.Auth},
	"codex/model-404":                  {class: run.Env},
	"codex/not-git":                    {class: run.Env, noThread: true},
	"codex/usage-limit":                {class: run.UsageLimit, reset: time.Date(2026, 12, 25, 12, 27, 0, 0, zone)},
	"codex/usage-limit-days":           {class: run.UsageLimit, reset: time.Date(2026, 12, 29, 8, 21, 0, 0, zone)},
	"codex/rate-limit-429":             {class: run.Transient},
	"codex/rate-limit-stream":          {class: run.Transient},
	"codex/server-500":                 {class: run.Transient},
	"codex/server-503":                 {class: run.Transient},
	"codex/server-529":                 {class: run.Transient},
	"codex/server-at-capacity":         {class: run.Transient},
	"codex/stream-cut":                 {class: run.Transient},
	"codex/connection-refused":         {class: run.Transient},
	"codex/connection-refused-waiting": {class: run.Transient},
	"codex/resume-busy":                {class: run.Transient, noThread: true},
	"codex/sandbox-failed":             {class: run.Env, tokens: 220},
	"codex/sigterm":                    {class: run.Crash},

	"claude/success":                  {message: created, tokens: 450},
	"claude/resume":                   {message: second, tokens: 1857},
	"claude/resume-after-sigterm":     {message: second, tokens: 1557},
	"claude/retry-then-success":       {message: retried, tokens: 150},
	"claude/write-denied":             {message: created, tokens: 450, denied: true},
	"claude/resume-notuuid":           {class: run.ThreadLost, noThread: true},
	"claude/resume-unknown":           {class: run.ThreadLost, noThread: true},
	"claude/context-overflow":         {class: run.ThreadLost},
	"claude/context-overflow-resumed": {class: run.ThreadLost, tokens: 450},
	"claude/auth-401":                 {class: run.Auth},
	"claude/no-key":                   {class: run.Auth},
	"claude/quota":                    {class: run.Auth},
	"claude/model-404":                {class: run.Env},
	"claude/root-bypass":              {class: run.Env, noThread: true},
	"claude/session-id-in-use":        {class: run.Env, noThread: true},
	"claude/usage-limit":              {class: run.UsageLimit, reset: time.Unix(1798201559, 0)},
	"claude/rate-limit-429":           {class: run.Transient},
	"claude/server-500":               {class: run.Transient},
	"claude/server-503":               {class: run.Transient},
	"claude/server-529":               {class: run.Transient},
	"claude/stream-cut":               {class: run.Transient, tokens: 148},
	"claude/connection-refused":       {class: run.Transient},
	"claude/max-turns":                {class: run.Crash, tokens: 150},
	"claude/max-budget":               {class: run.Capped, tokens: 150},
	"claude/max-budget-answered":      {class: run.Capped, message: "later", tokens: 550},
	"claude/resume-after-background":  {message: "later", tokens: 330},
	"claude/background-command":       {message: "[question] q", tokens: 330},
	"claude/background-subagent":      {message: "later", tokens: 440},
	"claude/sigterm":                  {class: run.Crash},
}

var kinds = map[string]run.Kind{"codex": drivers.Codex, "claude": drivers.ClaudeCode}

func fixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func read(t *testing.T, kind run.Kind, stdout, stderr string) run.Report {
	t.Helper()
	section := func(s string) *io.SectionReader { return io.NewSectionReader(strings.NewReader(s), 0, int64(len(s))) }
	report, err := agent.Read(kind, section(stdout), section(stderr), ended)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func exitCode(t *testing.T, cli, name string) int {
	t.Helper()
	for row := range strings.Lines(fixture(t, cli+"/exit-codes.tsv")) {
		if cells := strings.Fields(row); cells[0] == name {
			code, err := strconv.Atoi(cells[1])
			if err != nil {
				return 137 // It never ended, and was killed.
			}
			return code
		}
	}
	t.Fatalf("%s has no exit code", name)
	return 0
}

func TestEveryCapture(t *testing.T) {
	var files []string
	for cli := range kinds { // TestEveryDriver reads the captures of the other CLIs.
		found, _ := filepath.Glob("testdata/" + cli + "/*.jsonl")
		files = append(files, found...)
	}
	if len(files) != len(captures) {
		t.Errorf("there are %d captures and %d verdicts", len(files), len(captures))
	}
	for capture, want := range captures {
		t.Run(capture, func(t *testing.T) {
			cli, name, _ := strings.Cut(capture, "/")
			r := run.Run{Kind: kinds[cli], Phase: run.Running}
			switch name {
			case "resume":
				r.Thread = read(t, r.Kind, fixture(t, cli+"/success.jsonl"), "").Thread
			case "resume-after-sigterm":
				r.Thread = read(t, r.Kind, fixture(t, cli+"/sigterm.jsonl"), "").Thread
			case "resume-notuuid", "resume-unknown":
				r.Thread = "th-1"
			}
			report := read(t, r.Kind, fixture(t, capture+".jsonl"), fixture(t, capture+".stderr"))
			seen := run.Observation{Dir: r.Dir(), State: run.Exited, Exit: run.Exit{Code: exitCode(t, cli, name)}, Report: report}
			r, _ = r.Observe(seen, run.Rules{}, ended)

			result := r.Result
			got := verdict{result.Class, result.Message, result.Totals.Tokens(), want.reset, len(result.Denied) > 0, result.Thread == ""}
			if got != want || !result.ResetAt.Equal(want.reset) {
				t.Errorf("\n got %+v, reset %v (%s)\nwant %+v", got, result.ResetAt, result.Detail, want)
			}
			if hasCost := result.Totals.CostUSD != nil; want.tokens > 0 && hasCost != (cli == "claude") {
				t.Errorf("a cost is known: %v", hasCost)
			}
		})
	}
}

func TestWhatAnAgentOrItsToolsSayIsNeverAClass(t *testing.T) {
	const bait = "hit your usage limit, status 401, connection reset"
	codex := `{"type":"item.completed","item":{"type":"agent_message","text":"` + bait + `"}}
{"type":"item.completed","item":{"type":"command_execution","aggregated_output":"` + bait + `"}}`
	claude := `{"type":"assistant","message":{"content":[{"type":"text","text":"` + bait + `"}]}}`
	for kind, stdout := range map[run.Kind]string{drivers.Codex: codex, drivers.ClaudeCode: claude} {
		if report := read(t, kind, stdout, ""); report.Class != "" || report.Error != "" || report.Message != "" {
			t.Errorf("%s: got %+v", kind, report)
		}
	}
}

func TestOddLinesAreSkipped(t *testing.T) {
	noise := "not json\n{\"type\":7}\n{\"type\":\"new.event\"}\n{\"text\":\"" + strings.Repeat("x", agent.MaxEvent) + "\"}\n"
	for cli, kind := range kinds {
		if report := read(t, kind, noise+fixture(t, cli+"/success.jsonl")+`{"type":"cut`, ""); !report.Finished || report.Message != created {
			t.Errorf("%s: got %+v", cli, report)
		}
	}
}

func TestATurnAfterClaudesAnswerDoesNotReplaceIt(t *testing.T) {
	report := read(t, drivers.ClaudeCode, fixture(t, "claude/success.jsonl")+fixture(t, "claude/server-500.jsonl"), "")
	if !report.Finished || report.Message != created || report.Class != "" {
		t.Errorf("got %+v", report)
	}
}

func TestALongMessageIsCutAndSaysSo(t *testing.T) {
	long := "[review] " + strings.Repeat("é", agent.MaxMessage) + " end"
	message := read(t, run.Custom, long, "").Message
	if !strings.HasPrefix(message, "[review] é") || !strings.HasSuffix(message, "in the log]") || len(message) > agent.MaxMessage+100 {
		t.Errorf("an agent's message has %d bytes and ends in %q", len(message), message[len(message)-50:])
	}
	if message := read(t, run.Shell, long, "").Message; !strings.HasPrefix(message, "[cut") || !strings.HasSuffix(message, " end") {
		t.Errorf("a command's message is %q", message)
	}
}

func TestActivityIsReadable(t *testing.T) {
	want := []string{"I will write the file.", "$ echo hello > hello.txt && cat hello.txt", created}
	for cli, kind := range kinds {
		var got []string
		for line := range strings.Lines(fixture(t, cli+"/success.jsonl")) {
			if text := agent.Describe(kind, []byte(line)); text != "" {
				got = append(got, text)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", cli, got)
		}
	}
}

func TestAResumeRepeatsEverySetting(t *testing.T) {
	command := run.Command{Program: []string{"cli"}, Args: []string{"--own"}, Permissions: run.Full, Model: "m", Effort: "high", Tier: "fast", Thread: "T"}
	command.Allowance.CostUSD = 2.5
	for kind, want := range map[run.Kind]string{
		drivers.Codex: `cli exec --json --skip-git-repo-check -C /w -m m -c model_reasoning_effort="high" -c service_tier="fast" ` +
			`-c approval_policy="never" -s danger-full-access --own resume T -`,
		drivers.ClaudeCode: "cli -p --output-format stream-json --verbose --model m --effort high --resume T --max-budget-usd 2.5 --dangerously-skip-permissions --own",
	} {
		command.Kind = kind
		argv := agent.Argv(command, "/w")
		if notice := slices.Index(argv, "--append-system-prompt"); notice >= 0 {
			argv = slices.Delete(argv, notice, notice+2)
		}
		if got := strings.Join(argv, " "); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}
