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

// CheckLogsVariable names the directory that has the logs of a Command's FailedCheck.
const CheckLogsVariable = "AGENTS_CHECK_LOGS"
