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

	"agentsctl/domain/run"
)

// ClaudeCode is the kind of Anthropic's CLI.
const ClaudeCode run.Kind = "claude-code"

var claudeCode = Driver{
	Kind: ClaudeCode, Title: "Claude Code", Binary: "claude", Login: "auth login",
	CheckEnv: []string{"CLAUDE_CODE_MAX_RETRIES=1"}, // Otherwise a bad login takes minutes to show.
	Args:     claudeArgs, Read: readClaude, Describe: describeClaude, Confinement: claudeConfinement,
	Meter: func() Meter { return &claudeMeter{} }, Journal: claudeJournal, Reopen: reopenWith("--resume"),
}

// claudeNotice corrects what the CLI tells its model, which is that it will be woken when a background command ends.
const claudeNotice = "This run ends with your final message, and any background command is stopped then. " +
	"If you need the result of a command, wait for it before you end your turn."

func claudeArgs(c run.Command, dir string) []string {
	args := []string{"-p", "--output-format", "stream-json", "--verbose", "--append-system-prompt", claudeNotice}
	set := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	set("--model", c.Model)
	set("--effort", c.Effort)
	set("--resume", c.Thread)
	if c.Allowance.CostUSD > 0 { // Only the CLI knows the cost before it ends.
		set("--max-budget-usd", strconv.FormatFloat(c.Allowance.CostUSD, 'f', -1, 64))
	}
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
	// Parent is set in the events of a subagent.
	Parent string `json:"parent_tool_use_id"`
	Origin struct {
		Kind string `json:"kind"`
	} `json:"origin"`
	Tasks   []claudeTask `json:"tasks"`
	Message struct {
		ID    string `json:"id"`
		Usage struct {
			Input      int64 `json:"input_tokens"`
			Output     int64 `json:"output_tokens"`
			CacheRead  int64 `json:"cache_read_input_tokens"`
			CacheWrite int64 `json:"cache_creation_input_tokens"`
		} `json:"usage"`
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
	IsError        bool         `json:"is_error"`
	Result         string       `json:"result"`
	Errors         []string     `json:"errors"`
	APIError       string       `json:"api_error"`
	APIStatus      int          `json:"api_error_status"`
	TerminalReason string       `json:"terminal_reason"`
	StartupFailure string       `json:"startup_failure_reason"`
	Cost           *float64     `json:"total_cost_usd"`
	StopReason     string       `json:"stop_reason"`
	ModelUsage     claudeModels `json:"modelUsage"`
	Denials        []struct {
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

// said returns the text of an assistant event.
func (e claudeEvent) said() (text string) {
	for _, block := range e.Message.Content {
		text += block.Text
	}
	return text
}

func readClaude(stdout iter.Seq[[]byte], report *run.Report, _ time.Time) {
	var turns claudeTurns
	var answer *claudeResult
	var lastError string
	var usedTool bool
	for line := range stdout {
		e := parseClaude(line)
		turns.take(e)
		if e.Type == "result" && !turns.prompted && !e.IsError {
			continue
		}
		// These are the session's running figures. A result's own `usage` is zero in some runs that spent tokens.
		if totals := e.ModelUsage.totals(e.Cost); e.Type == "result" && totals.Tokens() >= report.Totals.Tokens() {
			report.Totals = totals
		}
		switch {
		case turns.over:
		case e.Type == "system" && e.Subtype == "init":
			report.Thread = e.SessionID // A failed start's result names an unrelated session.
			answer = nil
		case e.Type == "assistant" && e.Parent == "":
			lastError = e.Error
			usedTool = e.said() == ""
			if e.Error == "" {
				report.Remark = cmp.Or(e.said(), report.Remark)
			}
		case e.Type == "rate_limit_event" && e.RateLimit.Status == "rejected" && e.RateLimit.ResetsAt > 0:
			report.ResetAt = time.Unix(e.RateLimit.ResetsAt, 0)
		case e.Type == "result":
			answer = &e.claudeResult
			for _, denial := range e.Denials {
				deny(report, denial.Input.action(denial.Tool))
			}
		}
	}
	switch {
	case answer == nil:
		report.Class = classOf(report.Stderr, claudePhrases)
	case !answer.IsError && !turns.answered: // On TERM, it prints the result that it was holding back until its subagents had ended.
		report.Error = "it ended while a subagent was still at work"
	case !answer.IsError:
		report.Finished, report.Message = true, answer.Result
	case answer.class(lastError) == run.Capped && answer.StopReason == "end_turn" && !usedTool && turns.answered:
		report.Class, report.Message = run.Capped, report.Remark // The reply that spent the allowance was its last anyway.
	default:
		report.Error = answer.explain()
		report.Class = answer.class(lastError)
	}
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
