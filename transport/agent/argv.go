// Package agent knows each agent CLI: how to start it, and what its output means.
// Both CLIs change often, so events and fields that are not known are ignored.
package agent

import (
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/script"
)

// Argv returns the command line of an agent that works in dir and reads its prompt
// from stdin. Every setting is given each time: a resumed thread forgets them.
func Argv(command run.Command, dir string) []string {
	argv := slices.Clone(command.Program)
	switch command.Kind {
	case run.Codex:
		return append(argv, codexArgs(command, dir)...)
	case run.ClaudeCode:
		return append(argv, claudeArgs(command)...)
	default:
		if runtime.GOOS == "windows" { // There the shim chooses the shell.
			return argv
		}
		return script.ForAgent(argv)
	}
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
	switch c.Permissions {
	case run.Full:
		args = append(args, "-s", "danger-full-access")
	case run.Workspace:
		// Codex keeps .git read-only unless it is named, and then a commit fails.
		args = append(args, "-s", "workspace-write", "--add-dir", filepath.Join(dir, ".git"))
	case run.ReadOnly:
		args = append(args, "-s", "read-only")
	}
	if c.Thread != "" {
		args = append(args, "resume", c.Thread) // Flags must come before it.
	}
	return append(args, "-")
}

func claudeArgs(c run.Command) []string {
	args := []string{"-p", "--output-format", "stream-json", "--verbose"}
	set := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	set("--model", c.Model)
	set("--effort", c.Effort)
	set("--resume", c.Thread)
	switch c.Permissions {
	case run.Full:
		args = append(args, "--dangerously-skip-permissions")
	case run.Workspace:
		args = append(args, "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
	case run.ReadOnly:
		args = append(args, "--permission-mode", "dontAsk", "--disallowedTools", "Edit,Write,NotebookEdit")
	}
	return args
}
