package agent

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
)

// ClaudeCode is the kind of Anthropic's CLI.
const ClaudeCode run.Kind = "claude-code"

var claudeCode = Driver{
	Kind: ClaudeCode, Title: "Claude Code", Binary: "claude", Login: "auth login",
	CheckEnv: []string{"CLAUDE_CODE_MAX_RETRIES=1"}, // Otherwise a bad login takes minutes to show.
	Args:     claudeArgs, Read: readClaude, Describe: describeClaude, Confinement: claudeConfinement,
}

func claudeArgs(c run.Command, dir string) []string {
	args := []string{"-p", "--output-format", "stream-json", "--verbose"}
	set := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	set("--model", c.Model)
	set("--effort", c.Effort)
	set("--resume", c.Thread)
	return slices.Concat(args, claudePermissions(c, dir), claudeMCP(c), c.Args)
}

type claudeEvent struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	Error     string `json:"error"`
	Content   string `json:"content"`
	ToolName  string `json:"tool_name"`
	Attempt   int    `json:"attempt"`
	Message   struct {
		Content []struct {
			Type  string      `json:"type"`
			Text  string      `json:"text"`
			Name  string      `json:"name"`
			Input claudeInput `json:"input"`
		} `json:"content"`
	} `json:"message"`
	RateLimit struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
	} `json:"rate_limit_info"`
	claudeResult
}

type claudeResult struct {
	IsError        bool     `json:"is_error"`
	Result         string   `json:"result"`
	Errors         []string `json:"errors"`
	APIError       string   `json:"api_error"`
	APIStatus      int      `json:"api_error_status"`
	TerminalReason string   `json:"terminal_reason"`
	StartupFailure string   `json:"startup_failure_reason"`
	Cost           *float64 `json:"total_cost_usd"`
	ModelUsage     map[string]struct {
		Input      int64 `json:"inputTokens"`
		Output     int64 `json:"outputTokens"`
		CacheRead  int64 `json:"cacheReadInputTokens"`
		CacheWrite int64 `json:"cacheCreationInputTokens"`
	} `json:"modelUsage"`
	Denials []struct {
		Tool  string      `json:"tool_name"`
		Input claudeInput `json:"tool_input"`
	} `json:"permission_denials"`
}

type claudeInput struct {
	Command     string `json:"command"`
	FilePath    string `json:"file_path"`
	Pattern     string `json:"pattern"`
	URL         string `json:"url"`
	Description string `json:"description"`
}

func (in claudeInput) action(tool string) string {
	if tool == "Bash" {
		return "$ " + brief(in.Command)
	}
	return brief(tool + " " + cmp.Or(in.FilePath, in.Pattern, in.URL, in.Description))
}

func parseClaude(line []byte) (e claudeEvent) {
	_ = json.Unmarshal(line, &e) // A field of another type than expected is left empty; the rest stand.
	return e
}

// claudePhrases match the refusals at start-up that no event field reports.
var claudePhrases = []phrase{
	{"requires a valid session ID", run.ThreadLost},
	{"No conversation found with session ID", run.ThreadLost},
	{"cannot be used with root", run.Env},
	{"is already in use", run.Env},
}

func readClaude(stdout iter.Seq[[]byte], report *run.Report, _ time.Time) {
	// The first result need not be the end: a background command can start another turn. The last result decides.
	var last *claudeResult
	var lastError string
	for line := range stdout {
		switch e := parseClaude(line); {
		case e.Type == "system" && e.Subtype == "init":
			report.Thread = e.SessionID // A failed start's result names an unrelated session.
		case e.Type == "assistant":
			lastError = e.Error
		case e.Type == "rate_limit_event" && e.RateLimit.Status == "rejected" && e.RateLimit.ResetsAt > 0:
			report.ResetAt = time.Unix(e.RateLimit.ResetsAt, 0)
		case e.Type == "result":
			last = &e.claudeResult
			for _, denial := range e.Denials {
				deny(report, denial.Input.action(denial.Tool))
			}
		}
	}
	switch {
	case last == nil:
		report.Class = classOf(report.Stderr, claudePhrases)
		return
	case last.IsError:
		report.Error = cmp.Or(strings.Join(last.Errors, "; "), last.Result)
		report.Class = last.class(lastError)
	default:
		report.Finished, report.Message = true, last.Result
	}
	report.Totals = last.totals()
}

func (r claudeResult) class(assistantError string) run.Class {
	const unauthorized, firstServerError = 401, 500 // These are HTTP statuses.
	switch {
	case r.APIError == "usage_limit_reached":
		return run.UsageLimit
	case r.StartupFailure == "resume_target_not_found", r.TerminalReason == "prompt_too_long":
		return run.ThreadLost
	case assistantError == "authentication_failed", assistantError == "billing_error", r.APIStatus == unauthorized:
		return run.Auth
	case assistantError == "model_not_found":
		return run.Env
	case assistantError == "rate_limit", assistantError == "server_error", r.APIError == "connection_failed",
		r.APIStatus >= firstServerError:
		return run.Transient
	}
	return classOf(strings.Join(r.Errors, "\n"), claudePhrases)
}

// totals uses the session's running figures: a result's own `usage` is zero in some
// runs that spent tokens.
func (r claudeResult) totals() run.Usage {
	totals := run.Usage{CostUSD: r.Cost}
	for _, model := range r.ModelUsage {
		totals.InputTokens += model.Input + model.CacheRead + model.CacheWrite
		totals.CachedTokens += model.CacheRead
		totals.OutputTokens += model.Output
	}
	return totals
}

func describeClaude(line []byte) string {
	e := parseClaude(line)
	switch e.Subtype {
	case "api_retry":
		return fmt.Sprintf("! %s; retry %d", e.Error, e.Attempt)
	case "permission_denied":
		return "! " + e.ToolName + " was denied"
	case "model_fallback":
		return "! " + e.Content
	}
	if e.Type != "assistant" {
		return ""
	}
	var lines []string
	for _, block := range e.Message.Content {
		switch block.Type {
		case "text":
			lines = append(lines, block.Text)
		case "tool_use":
			lines = append(lines, block.Input.action(block.Name))
		}
	}
	return strings.Join(lines, "\n")
}
