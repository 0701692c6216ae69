package agent

import (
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

// ACPEvent is one line that the runner's client prints.
//
// Secrets are masked in these lines. A value that the driver acts on has one of the keys that the mask spares from a short secret,
// or the PIN 42 would change most ids.
type ACPEvent struct {
	Type ACPEventType `json:"type"`
	Text string       `json:"text,omitempty"`
	// Thread is the id by which a later run can continue the session.
	Thread string `json:"id,omitempty"`
	// Reason is why the turn ended.
	Reason string `json:"stopReason,omitempty"`
	// Stage and Code belong to an error. Code is the agent's own, and is zero if the agent gave none.
	Stage Stage `json:"kind,omitempty"`
	Code  int   `json:"code,omitempty"`
	// Used is what the run has used so far.
	Used run.Usage `json:"used,omitzero"`
	// Cost is in US dollars, for the whole thread.
	Cost float64 `json:"cost,omitempty"`
}

// ACPEventType says what an ACPEvent tells.
type ACPEventType string

// The types of event, with what their Text holds.
const (
	ACPThread     ACPEventType = "thread"      // Nothing.
	ACPMessage    ACPEventType = "message"     // What the model said.
	ACPMore       ACPEventType = "more"        // The next part of a very long message.
	ACPCommand    ACPEventType = "command"     // A shell command that the agent runs.
	ACPTool       ACPEventType = "tool"        // The title of any other tool call.
	ACPToolFailed ACPEventType = "tool_failed" // Nothing.
	ACPDenied     ACPEventType = "denied"      // A tool call for which the agent offered no way to allow it.
	ACPNotice     ACPEventType = "notice"      // A remark by the CLI.
	ACPWorking    ACPEventType = "working"     // Nothing. It keeps an agent that is thinking from counting as stalled.
	ACPUsed       ACPEventType = "usage"       // Nothing.
	ACPCost       ACPEventType = "cost"        // Nothing.
	ACPError      ACPEventType = "error"       // Why the turn failed.
	ACPEnd        ACPEventType = "end"         // Nothing.
)

// Stage is a part of the conversation with an agent.
type Stage string

// The stages, in their order. A run either opens a new session or loads an earlier one.
const (
	Starting    Stage = "start"
	Opening     Stage = "open"
	Loading     Stage = "load"
	Configuring Stage = "configure"
	Prompting   Stage = "prompt"
)

// Two of the reasons for ending a turn. Only EndTurn can be a success.
const (
	EndTurn   = "end_turn"
	Cancelled = "cancelled"
)

func parseACP(line []byte) (e ACPEvent) {
	_ = json.Unmarshal(line, &e) // A line that is no event is left empty.
	return e
}

func (d Dialect) read(stdout iter.Seq[[]byte], report *run.Report, _ time.Time) {
	var answer string
	var failure, end ACPEvent
	for line := range stdout {
		e := parseACP(line)
		switch e.Type {
		case ACPThread:
			report.Thread = e.Thread
		case ACPMessage:
			if strings.TrimSpace(e.Text) != "" {
				answer = e.Text
				report.Remark = e.Text
			}
		case ACPCommand, ACPTool:
			answer = ""
		case ACPDenied:
			deny(report, brief(e.Text))
		case ACPUsed:
			report.Metered = e.Used
		case ACPCost:
			report.Totals.CostUSD = &e.Cost
		case ACPError:
			failure = e
		case ACPEnd:
			end = e
		default:
		}
	}
	switch {
	case failure.Type != "":
		report.Error = failure.explain()
		report.Class = d.class(failure)
	case end.Type == "": // The agent died, and its stderr says why.
	case end.Reason != EndTurn:
		report.Error = "the agent ended its turn early, with the reason " + end.Reason
		report.Class = classOf(report.Error, d.phrases)
	case answer == "":
		// Agents end a turn in this way when the model's reply was empty, malformed or blocked.
		report.Error = "the agent ended its turn with no answer"
		report.Class = run.Transient
	default:
		report.Finished = true
		report.Message = answer
	}
}

// The protocol's only code that names a cause.
const authRequired = -32000

// acpPhrases are the words of models' services, which agents pass on.
var acpPhrases = []phrase{
	{"unauthorized", run.Auth},
	{"authentication failed", run.Auth},
	{"authentication required", run.Auth},
	{"api key not valid", run.Auth},
	{"api key is missing", run.Auth},
	{"invalid api key", run.Auth},
	{"incorrect api key", run.Auth},
	{"invalid x-api-key", run.Auth},
	{"insufficient_quota", run.Auth},
	{"credit balance is too low", run.Auth},
	{"usage limit", run.UsageLimit},
	{"context_length_exceeded", run.ThreadLost},
	{"maximum context length", run.ThreadLost},
	{"prompt is too long", run.ThreadLost},
	{"model_not_found", run.Env},
	{"model not found", run.Env},
	{"connection error", run.Transient},
	{"fetch failed", run.Transient},
	{"cannot connect to api", run.Transient},
}

var httpStatus = lazy.Regexp(`(?i)(?:^|(?:http|status|code|error)\W{1,3})([45]\d\d)\b`)

func (d Dialect) class(failure ACPEvent) run.Class {
	class := classOf(strings.ToLower(failure.Text), slices.Concat(d.phrases, acpPhrases))
	if class == "" {
		class = failure.classOfStatus()
	}
	switch {
	case failure.Code == authRequired && class == "", class == run.Auth:
		return run.Auth
	case failure.Stage == Loading: // No two agents say in the same way that they do not know a session.
		return run.ThreadLost
	case failure.Stage != Prompting && class == "":
		return run.Env
	}
	return class
}

// classOfStatus goes by the HTTP status of the model's service, which some agents give as their code and others in their text.
func (e ACPEvent) classOfStatus() run.Class {
	status := e.Code
	match := httpStatus().FindStringSubmatch(e.Text)
	if match != nil && status <= 0 {
		status, _ = strconv.Atoi(match[1])
	}
	switch status {
	case 401, 402, 403:
		return run.Auth
	case 404:
		return run.Env
	case 408, 429, 500, 502, 503, 504, 529:
		return run.Transient
	}
	return ""
}

func (e ACPEvent) explain() string {
	text := e.Text
	if e.Code > 0 {
		text = fmt.Sprintf("%s (status %d)", text, e.Code)
	}
	if e.Stage == Loading {
		return "the agent could not continue its session: " + text
	}
	return text
}

func describeACP(line []byte) string {
	e := parseACP(line)
	switch e.Type {
	case ACPMessage, ACPMore:
		return e.Text
	case ACPCommand:
		return "$ " + brief(e.Text)
	case ACPTool:
		return brief(e.Text)
	case ACPToolFailed:
		return "  failed"
	case ACPDenied:
		return "! " + brief(e.Text) + " was denied"
	case ACPNotice:
		return "! " + e.Text
	case ACPError:
		return "! " + e.explain()
	default:
		return ""
	}
}

// acpMeter gives no cost, since an agent's figure includes the earlier runs of its thread.
type acpMeter struct{ used run.Usage }

func (m *acpMeter) Event(line []byte) {
	e := parseACP(line)
	if e.Type == ACPUsed {
		m.used = e.Used
	}
}

func (m *acpMeter) Used() run.Usage { return m.used }
