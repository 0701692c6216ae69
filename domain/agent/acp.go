package agent

import (
	"slices"

	"agentsctl/domain/run"
)

// ACP is the kind of any agent that speaks the Agent Client Protocol, and has no preset.
const ACP run.Kind = "acp"

// The protocol has no stable form for what a turn used, so whatever such an agent reports is shown, but no limit relies on it.
var anyACP = overACP(Driver{Kind: ACP, Title: "an ACP agent", NoTokens: true, NoCost: true}, Dialect{})

// Dialect is how one CLI speaks the Agent Client Protocol, in matters that the protocol leaves open. The runner has one client for
// all of them, which starts the CLI, holds the conversation and prints an ACPEvent for each thing that happens.
type Dialect struct {
	// Start holds the arguments that make the CLI speak the protocol.
	Start []string
	// Env holds NAME=value pairs for every run.
	Env []string
	// ModelFlag and EffortFlag are empty if the CLI takes that setting as an option of its session.
	ModelFlag, EffortFlag string
	// MCPArgs is nil if the CLI takes MCP servers when its session begins.
	MCPArgs func(run.Command) []string
	// ContextIsCall says that each report of how full the context is counts the tokens of one more call to the model.
	ContextIsCall bool
	// ThoughtsApart says that neither the output nor the total includes the tokens of the model's thoughts.
	ThoughtsApart bool
	// LastCallOnly says that the usage of a turn covers only its last call to the model, and so is of no use.
	LastCallOnly bool
	// ErrorPrefix and NoticePrefixes begin the pieces of an agent's text that are the CLI's own, and not the model's.
	ErrorPrefix    string
	NoticePrefixes []string

	// phrases come before those of all dialects, and are in lower case.
	phrases []phrase
}

// overACP completes the driver of a CLI that speaks the protocol.
func overACP(d Driver, dialect Dialect) Driver {
	d.Dialect = &dialect
	d.Args = dialect.args
	d.Read = dialect.read
	d.Describe = describeACP
	d.Meter = func() Meter { return &acpMeter{} }
	return d
}

func (d Dialect) args(c run.Command, _ string) []string {
	args := slices.Clone(d.Start)
	if d.ModelFlag != "" && c.Model != "" {
		args = append(args, d.ModelFlag, c.Model)
	}
	if d.EffortFlag != "" && c.Effort != "" {
		args = append(args, d.EffortFlag, c.Effort)
	}
	if d.MCPArgs != nil && len(c.MCP) > 0 {
		args = append(args, d.MCPArgs(c)...)
	}
	return append(args, c.Args...)
}

// Session holds the settings that the client gives in the conversation, and not on the CLI's command line.
type Session struct {
	Kind run.Kind `json:"kind"`
	// Dir is the working directory, as the CLI sees it.
	Dir    string                   `json:"dir"`
	Thread string                   `json:"thread,omitempty"`
	Model  string                   `json:"model,omitempty"`
	Effort string                   `json:"effort,omitempty"`
	MCP    map[string]run.MCPServer `json:"mcp,omitempty"`
}

// Session returns the settings of a run in dir that its arguments leave out.
func (d Dialect) Session(c run.Command, dir string) Session {
	s := Session{Kind: c.Kind, Dir: dir, Thread: c.Thread}
	if d.ModelFlag == "" {
		s.Model = c.Model
	}
	if d.EffortFlag == "" {
		s.Effort = c.Effort
	}
	if d.MCPArgs == nil {
		s.MCP = c.MCP
	}
	return s
}

// ACPUsage is what an agent says that a turn or a call used.
type ACPUsage struct {
	Input      int64 `json:"inputTokens"`
	Output     int64 `json:"outputTokens"`
	Thought    int64 `json:"thoughtTokens"`
	CacheRead  int64 `json:"cachedReadTokens"`
	CacheWrite int64 `json:"cachedWriteTokens"`
	Total      int64 `json:"totalTokens"`
}

// Count converts an agent's figures. Agents differ on whether the input includes what was cached, and the output the
// thoughts. The total tells.
func (d Dialect) Count(u ACPUsage) run.Usage {
	used := run.Usage{InputTokens: u.Input, CachedTokens: u.CacheRead}
	cached := u.CacheRead + u.CacheWrite
	if u.Total >= u.Input+cached+u.Output {
		used.InputTokens += cached
	}
	used.OutputTokens = max(u.Output, u.Total-used.InputTokens)
	if d.ThoughtsApart {
		used.OutputTokens += u.Thought
	}
	return used
}
