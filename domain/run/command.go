package run

import "time"

// Kind says how a command is started and how its output is read.
type Kind string

// The kinds of command that need no driver. Each of the others is declared by its driver in domain/agent.
const (
	Shell Kind = "shell"
	// Custom is any program that reads a prompt on stdin and answers on stdout.
	Custom Kind = "command"
)

// HasThreads reports whether a later run can continue an earlier one's conversation.
// That is so for every kind that has a driver.
func (k Kind) HasThreads() bool { return k != "" && k != Shell && k != Custom }

// MaxPrompt limits the Input of an agent.
const MaxPrompt = 1 << 20

// Command is what a run executes. It is stored once, beside its Run, which is
// rewritten at each phase and so is kept small.
type Command struct {
	Kind Kind `json:"kind"`
	// Input is a shell command's script, or an agent's prompt.
	Input string `json:"input"`
	// Shell is the program that runs a script, with its arguments. Without one, a Strict script stops
	// at the first command that fails, and any other is run by /bin/sh, where the last command decides.
	Shell  string `json:"shell,omitempty"`
	Strict bool   `json:"strict,omitempty"`
	// NoPipefail lets the last command of a pipeline decide, in a Strict script.
	NoPipefail bool `json:"no_pipefail,omitempty"`
	// Program is an agent's binary, with any arguments that its `command` gives.
	Program []string `json:"program,omitempty"`
	// Args are added to those that an agent's driver gives.
	Args        []string    `json:"args,omitempty"`
	Permissions Permissions `json:"permissions,omitempty"`
	Allow       Allow       `json:"allow,omitzero"`
	// ConfinedCheck says that a confined script will check the run's work. Where none can be, the run is refused, so that its work is not wasted.
	ConfinedCheck bool `json:"confined_check,omitempty"`
	// FailedCheck is the run directory of a check that the agent's work has failed. The agent is given its logs.
	FailedCheck string `json:"failed_check,omitempty"`
	// Reviews says that the agent is given the diff which the owner has had written.
	Reviews bool `json:"reviews,omitempty"`
	// MCP holds an agent's servers, by name.
	MCP map[string]MCPServer `json:"mcp,omitempty"`
	// Secrets names the variables whose values the controller supplies at the launch.
	Secrets []string `json:"secrets,omitempty"`
	Model   string   `json:"model,omitempty"`
	Effort  string   `json:"effort,omitempty"`
	Tier    string   `json:"tier,omitempty"`
	Thread  string   `json:"thread,omitempty"`
	// Dir is where it runs: the name of a workspace, or a path on the terminal. With none, it is the owner's sandbox.
	Dir string `json:"dir,omitempty"`
	// Env holds NAME=value pairs that come from the owner, never from a person's shell.
	Env     []string      `json:"env,omitempty"`
	Timeout time.Duration `json:"timeout"`
	// Stall is the longest silence allowed; zero for no limit.
	Stall time.Duration `json:"stall,omitempty"`
	// Allowance is what an agent may use before it is stopped.
	Allowance Allowance `json:"allowance,omitzero"`
	// Earlier is what has been counted of Thread.
	Earlier Usage `json:"earlier,omitzero"`
}

// The variables through which a run finds what others have left for it.
const (
	// CheckLogsVariable names the directory that has the logs of a Command's FailedCheck.
	CheckLogsVariable = "AGENTS_CHECK_LOGS"
	// StepsVariable names the directory that has a file for each Message.
	StepsVariable = "AGENTS_STEPS_DIR"
	// DiffVariable names the file that has the whole diff, for a Command that Reviews.
	DiffVariable = "AGENTS_DIFF"
)

// Message is what a step of a plan ended with.
type Message struct{ Step, Text string }

// Messages brings a terminal's copy of a plan's messages up to date.
type Messages struct {
	// All says that New replaces what the terminal has.
	All bool
	New []Message
}
