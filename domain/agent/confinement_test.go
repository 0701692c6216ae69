package agent

import (
	"strings"
	"testing"

	"agentsctl/domain/run"
)

func TestACLIsOwnSandboxRunsNothingUnconfined(t *testing.T) {
	const claudeFailsClosed = `"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false`
	for _, tc := range []struct {
		kind        run.Kind
		permissions run.Permissions
		want        []string
	}{
		{Codex, run.Workspace, []string{`approval_policy="never" -s workspace-write`, "network_access=true", "--add-dir /w/.git --add-dir /cache resume T"}},
		{Codex, run.ReadOnly, []string{`approval_policy="never" -s read-only resume T`}},
		{ClaudeCode, run.Workspace, []string{claudeFailsClosed, "--setting-sources user --strict-mcp-config", `{"allowWrite":["/cache"]}`}},
		{ClaudeCode, run.ReadOnly, []string{claudeFailsClosed, "--setting-sources user --strict-mcp-config", `"denyWrite":["/w"]`, "--disallowedTools Edit,"}},
	} {
		command := run.Command{Permissions: tc.permissions, Thread: "T", Allow: run.Allow{Write: []string{"/cache"}}}
		args := strings.Join(For(tc.kind).Args(command, "/w"), " ")
		for _, want := range tc.want {
			if !strings.Contains(args, want) {
				t.Errorf("%s, %s: want %q in: %s", tc.kind, tc.permissions, want, args)
			}
		}
	}
}
