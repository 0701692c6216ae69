package agent

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/lazy"
	"agentsctl/domain/run"
)

// Codex is the kind of OpenAI's CLI.
const Codex run.Kind = "codex"

var codex = Driver{
	Kind: Codex, Title: "Codex", Binary: "codex", Login: "login",
	HasTiers: true, NeedsPrices: true, NeedsZone: true,
	Reopen: reopenWith("resume"),
	Args:   codexArgs, Read: readCodex, Describe: describeCodex, Confinement: codexConfinement, Journal: codexJournal,
	// For some of its sandbox's errors, a run prints no event at all.
	TrySandbox: []string{"sandbox", "--", "/bin/sh", "-c", ":"},
}

func codexArgs(c run.Command, dir string) []string {
	args := []string{"exec", "--json", "--skip-git-repo-check", "-C", dir}
	set := func(key, value string) {
		if value != "" {
			args = append(args, "-c", key+"="+strconv.Quote(value))
		}
	}
	if c.Model != "" {
		args = append(args, "-m", c.Model)
	}
	set("model_reasoning_effort", c.Effort)
	set("service_tier", c.Tier)
	set("approval_policy", "never")
	args = slices.Concat(args, codexPermissions(c, dir), codexMCP(c), c.Args)
	if c.Thread != "" {
		args = append(args, "resume", c.Thread) // Flags must come before it.
	}
	return append(args, "-")
}

type codexEvent struct {
	Type     string `json:"type"`
	ThreadID string `json:"thread_id"`
	Message  string `json:"message"`
	Error    struct {
		Message string `json:"message"`
	} `json:"error"`
	Item struct {
		Type     string `json:"type"`
		Text     string `json:"text"`
		Message  string `json:"message"`
		Command  string `json:"command"`
		Status   string `json:"status"`
		Output   string `json:"aggregated_output"`
		ExitCode int    `json:"exit_code"`
		Changes  []struct {
			Path string `json:"path"`
		} `json:"changes"`
	} `json:"item"`
	Usage codexUsage `json:"usage"`
}

type codexUsage struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached_input_tokens"`
	Output int64 `json:"output_tokens"`
}

func (u codexUsage) totals() run.Usage {
	return run.Usage{InputTokens: u.Input, CachedTokens: u.Cached, OutputTokens: u.Output}
}

// Codex prints its total only when its turn is complete, but records it after each reply of the model.
var codexJournal = &Journal{
	Thread: func(event []byte) string { return parseCodex(event).ThreadID },
	Mark:   `"token_usage_record"`,
	Totals: func(record []byte) run.Usage {
		var line struct {
			Payload struct {
				Thread codexUsage `json:"thread_token_usage"`
			} `json:"payload"`
		}
		_ = json.Unmarshal(record, &line) // A line of another form has no total.
		return line.Payload.Thread.totals()
	},
}

func parseCodex(line []byte) (e codexEvent) {
	_ = json.Unmarshal(line, &e) // A field of another type than expected is left empty; the rest stand.
	return e
}

// Codex reports failures only as prose. The message that a thread was "not found" is left out on purpose: Codex logs it when it
// is stopped, about a thread that can still be resumed. The texts come from Codex 0.177.3.
var codexPhrases = []phrase{
	{"hit your usage limit", run.UsageLimit},
	{"no rollout found for thread id", run.ThreadLost},
	{"ran out of room in the model", run.ThreadLost},
	{"status 401", run.Auth},
	{"Missing environment variable", run.Auth},
	{"Quota exceeded", run.Auth},
	{"access token could not be refreshed", run.Auth},
	{"authentication session could not be refreshed", run.Auth},
	{"account has no refresh token", run.Auth},
	{"login is required", run.Auth},
	{"Not logged in", run.Auth},
	{"Token data is not available", run.Auth},
	{"Account credential storage is unavailable", run.Auth},
	{"Account credential read failed", run.Auth},
	{"To use Codex with your ChatGPT plan", run.Auth},
	// No reset is promised for these two, so they wait for a person.
	{"out of credits", run.Auth},
	{"hit your spend cap", run.Auth},
	{"experiencing high demand", run.Transient},
	{"is at capacity", run.Transient},
	{"capacity is unavailable", run.Transient},
	{"already has an active writer", run.Transient},
	{"model does not exist", run.Env},
	{"Not inside a trusted directory", run.Env},
	{"connecting from a restricted region", run.Env},
	{"codex-linux-sandbox was required", run.Env},
}

func readCodex(stdout iter.Seq[[]byte], report *run.Report, ended time.Time) {
	var sandbox codexSandbox
	for line := range stdout {
		e := parseCodex(line)
		sandbox.take(e)
		switch {
		case e.Type == "thread.started":
			report.Thread = e.ThreadID
		case e.Type == "item.completed" && e.Item.Type == "agent_message":
			report.Remark = e.Item.Text
		case e.Type == "item.completed" && e.Item.Status == "declined":
			deny(report, e.action())
		case e.Type == "error":
			report.Error = e.Message
		case e.Type == "turn.failed":
			report.Finished, report.Message, report.Error = false, "", e.Error.Message
		case e.Type == "turn.completed":
			// Only a completed turn shows that the last message was the final one, and that earlier errors were retried.
			report.Finished = true
			report.Message = report.Remark
			report.Error = ""
			report.Totals = e.Usage.totals()
		}
	}
	// No event shows a write that was refused for want of an approval.
	if strings.Contains(report.Stderr, "rejects approval requests") {
		deny(report, "whatever needed a person's approval (Codex does not say what)")
	}
	if !report.Finished {
		report.Class = classOf(cmp.Or(report.Error, report.Stderr), codexPhrases)
		report.ResetAt = codexReset(report.Error, ended)
	}
	if report.Finished && sandbox.failure != "" && !sandbox.worked {
		report.Finished, report.Message = false, ""
		report.Class, report.Error = run.Env, sandboxFailure(sandbox.failure)
	}
}

// codexSandbox finds out whether Codex's own sandbox failed to start. Codex then completes its turn as usual, although
// each command has printed nothing but the sandbox's error.
type codexSandbox struct {
	failure string
	worked  bool
}

func (s *codexSandbox) take(e codexEvent) {
	if e.Type != "item.completed" || e.Item.Type != "command_execution" || e.Item.Status == "declined" {
		return
	}
	match := sandboxError().FindStringSubmatch(e.Item.Output)
	if match == nil || e.Item.ExitCode == 0 || strings.Contains(e.Item.Command, match[1]) {
		s.worked = true
		return
	}
	s.failure = e.Item.Output
}

var codexResetTime = lazy.Regexp(`(?i)try again at (?:(\w{3} \d{1,2})\w\w, (\d{4}) )?(\d{1,2}:\d\d [AP]M)`)

// codexReset reads the reset time from a usage limit's message. The time is local, and has a date only if that is not today. It
// has no seconds, so the limit is only sure to have lifted at the end of that minute.
func codexReset(message string, ended time.Time) time.Time {
	match := codexResetTime().FindStringSubmatch(message)
	if match == nil {
		return time.Time{}
	}
	day := ended.Format("Jan 2 2006")
	if match[1] != "" {
		day = match[1] + " " + match[2]
	}
	reset, err := time.ParseInLocation("Jan 2 2006 3:04 PM", day+" "+match[3], ended.Location())
	if err != nil {
		return time.Time{}
	}
	return reset.Add(time.Minute)
}

var loginShell = lazy.Regexp(`(?s)^\S*sh -l?c (?:'([^']*)'|"([^"\\]*)"|(\S+))$`)

func (e codexEvent) action() string {
	if e.Item.Command != "" {
		return "$ " + brief(loginShell().ReplaceAllString(e.Item.Command, "$1$2$3"))
	}
	var paths []string
	for _, change := range e.Item.Changes {
		paths = append(paths, change.Path)
	}
	return "Edit " + brief(strings.Join(paths, ", "))
}

func describeCodex(line []byte) string {
	switch e := parseCodex(line); {
	case e.Type == "error":
		return "! " + e.Message
	case e.Type == "item.started" && e.Item.Type == "command_execution":
		return e.action()
	case e.Type != "item.completed":
	case e.Item.Type == "agent_message":
		return e.Item.Text
	case e.Item.Type == "error":
		return "! " + e.Item.Message
	case e.Item.Type == "file_change":
		return e.action()
	case e.Item.ExitCode != 0:
		return fmt.Sprintf("  exit code %d", e.Item.ExitCode)
	}
	return ""
}
