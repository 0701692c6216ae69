package run

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"
)

// Class says why a run failed, which decides what happens next.
type Class string

const (
	// Transient is a fault of the network or the model's service.
	Transient Class = "transient"
	// Crash is a failure of the work itself, or one that fits no other class.
	Crash Class = "crash"
	// Timeout is a run past its deadline.
	Timeout Class = "timeout"
	// Capped is an agent that has spent its Allowance.
	Capped Class = "capped"
	// Stalled is an agent that printed nothing for too long.
	Stalled Class = "stalled"
	// Lost is a run whose end nobody saw.
	Lost Class = "lost"
	// Env is a fault in how the terminal or the agent is set up.
	Env Class = "env"
	// Auth is a missing or refused login, or an account without credit.
	Auth Class = "auth"
	// UsageLimit is an allowance that will reset.
	UsageLimit Class = "usage_limit"
	// ThreadLost is a thread that cannot be continued.
	ThreadLost Class = "thread_lost"
	// Stopped is a run that its owner no longer wanted.
	Stopped Class = "stopped"
)

// Classes returns every class.
func Classes() []Class {
	return []Class{Transient, Crash, Timeout, Capped, Stalled, Lost, Env, Auth, UsageLimit, ThreadLost, Stopped}
}

// IsCutOff reports whether an agent's run that failed with this class is worth retrying unchanged.
func (c Class) IsCutOff() bool { return c == Transient || c == Stalled || c == Lost }

// Result is the verdict on an ended run.
type Result struct {
	// Class is empty for a success.
	Class Class `json:"class,omitempty"`
	// Detail explains a failure.
	Detail string `json:"detail,omitempty"`
	// ExitCode is nil if no exit was recorded.
	ExitCode *int          `json:"exit_code,omitempty"`
	Message  string        `json:"message,omitempty"`
	Thread   string        `json:"thread,omitempty"`
	Totals   Usage         `json:"totals,omitzero"`
	ResetAt  time.Time     `json:"reset_at,omitzero"`
	Denied   []string      `json:"denied,omitempty"`
	Took     time.Duration `json:"took,omitempty"`
	Silent   bool          `json:"silent,omitempty"`
	// Remark is the last thing that an agent said, in a run that failed with no Message.
	Remark string `json:"remark,omitempty"`
	// Opening is as in Report, for a run that failed.
	Opening string `json:"opening,omitempty"`
	// Metered is what the run is known to have used, if there are no Totals.
	Metered Usage `json:"metered,omitzero"`
	// Usage is this run's share of Totals. The owner, who knows the thread, fills it in.
	Usage Usage `json:"usage,omitzero"`
}

// Succeeded reports whether the run did what it was asked.
func (r Result) Succeeded() bool { return r.Class == "" }

// LastWords returns what an agent said before its run failed. That often explains the failure.
func (r Result) LastWords() string {
	if !slices.Contains([]Class{Crash, Capped, Env, Auth, UsageLimit, Transient}, r.Class) {
		return ""
	}
	return cmp.Or(r.Message, r.Remark)
}

// Rules holds a project's own regular expressions for an agent's errors.
type Rules struct {
	TransientPatterns []string `json:"transient_patterns,omitempty"`
	EnvPatterns       []string `json:"env_patterns,omitempty"`
}

var transientError = regexp.MustCompile(`(?i)connection (reset|refused|closed|failed|timed out)|` +
	`\b(ECONNRESET|ECONNREFUSED|ETIMEDOUT|EAI_AGAIN)\b|banner exchange|kex_exchange_identification|` +
	`stream (disconnected|closed|ended|cut)|socket hang up|temporary failure in name resolution|` +
	`(status|http|error|code)\W{1,3}(429|50[0234]|529)\b|service unavailable|bad gateway|gateway time-?out|` +
	`too many requests|rate limit exceeded|overloaded`)

// The shell's statuses for a program that it could not start.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// exitBrokenPipe is the shell's status for a command that SIGPIPE ended.
const exitBrokenPipe = 141

const brokenPipeAdvice = " (a command wrote to a pipe that the next one had closed, as `| head` and `| grep -q` do, " +
	"and any command that fails in a pipeline fails the script; if that is harmless, write `{ COMMAND || true; } | head`)"

func (rules Rules) judge(r Run, seen Observation) Result {
	report := seen.Report
	result := Result{
		Message: report.Message, Thread: report.Thread, Totals: report.Totals, Metered: report.Metered,
		ResetAt: report.ResetAt, Denied: report.Denied, Silent: report.Silent,
	}
	if seen.State != Exited {
		result.Class, result.Detail = Lost, "its shim vanished without recording an exit, as after a reboot or an out-of-memory kill"
		return result
	}
	exit := seen.Exit.given(report)
	result.ExitCode, result.Took = &exit.Code, exit.Took
	result.Class, result.Detail = rules.classify(r, exit, report)
	if recorded := exit.Totals.Plausible(); recorded.Tokens() > result.Totals.Tokens() {
		result.Totals, result.Metered = recorded, Usage{}
	}
	if !result.Succeeded() {
		result.Opening = report.Opening
	}
	if !result.Succeeded() && result.Message == "" {
		result.Remark = report.Remark
	}
	return result
}

// given returns the exit that the CLI would have made by itself, had nothing stopped it once its turn was over.
func (e Exit) given(report Report) Exit {
	switch {
	case report.Finished && (e.Stopped == ByAnswer || e.Stopped == ByAllowance):
		e.Stopped, e.Code = "", 0
	case e.Stopped == ByAnswer:
		e.Stopped, e.Code = "", 1
	}
	return e
}

func (rules Rules) classify(r Run, exit Exit, report Report) (Class, string) {
	switch {
	case exit.StartError != "":
		return Env, exit.StartError
	case exit.Stopped == ByDeadline:
		return Timeout, fmt.Sprintf("timed out after %s", exit.Limit)
	case exit.Stopped == ByAllowance, exit.Stopped == "" && report.Class == Capped:
		return Capped, "it used all that was left of its limit on tokens or cost"
	case exit.Stopped == ByStall:
		return Stalled, fmt.Sprintf("printed nothing for %s", exit.Limit)
	case exit.Stopped == ByRequest && r.Unwanted:
		return Stopped, "stopped on request"
	case exit.LogError != "":
		return Env, exit.LogError
	case exit.Stopped == ByContainer:
		return Lost, "its container stopped under it"
	case exit.Stopped != "":
		return Lost, "its shim was told to end by something else on the terminal, as in a shutdown"
	case report.Unreadable != "":
		return Crash, fmt.Sprintf("exit code %d, but its output could not be read: %s", exit.Code, report.Unreadable)
	case r.Thread != "" && report.Thread != "" && report.Thread != r.Thread:
		return ThreadLost, fmt.Sprintf("%s answered on a new thread instead of continuing %s", r.Agent, r.Thread)
	case exit.Code == 0 && (report.Finished || !r.Kind.HasThreads()):
		return "", ""
	case exit.Code == 0 && report.Class == Env && report.Error != "":
		return Env, report.Error
	}

	// Stderr may quote a tool's output, so it is used only if the CLI reported no error of its own.
	evidence := cmp.Or(report.Error, report.Stderr)
	detail := fmt.Sprintf("exit code %d", exit.Code)
	if exit.Code == 0 {
		detail = "ended without finishing its turn"
	}
	if exit.Code == exitBrokenPipe && (r.Kind == Shell || r.Kind == Custom) {
		detail += brokenPipeAdvice
	}
	if evidence != "" {
		detail += ": " + evidence
	}
	switch {
	case r.Kind == Shell:
		return Crash, detail // Everything that a script prints is a tool's output.
	case report.Class != "":
		return report.Class, detail
	case matchesAny(rules.EnvPatterns, evidence), exit.Code == exitNotFound, exit.Code == exitNotExecutable:
		return Env, detail
	case matchesAny(rules.TransientPatterns, evidence), transientError.MatchString(evidence):
		return Transient, detail
	}
	return Crash, detail
}

func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := regexp.MatchString(pattern, text) // Compiled once already, when the config was read.
		return matched
	})
}

// Describe names a class for a person. A check that exits with an error has done its job, so it is not said to have crashed.
func (c Class) Describe(ofVerify bool) string {
	if ofVerify && c == Crash {
		return "check failed"
	}
	return string(c)
}
