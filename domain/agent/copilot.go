package agent

import "agentsctl/domain/run"

var copilot = overACP(Driver{
	Kind: "copilot", Title: "Copilot CLI", Binary: "copilot", Login: "login", NeedsPrices: true, Reopen: reopenWith("--resume"),
	Confinement: Confinement{
		Args: []string{"--no-sandbox"},
		Homes: []Home{{
			Variable: "COPILOT_HOME", Default: ".copilot",
			Settings: []string{"*.md", "lsp-config.json", "mcp-config.json", "agents", "hooks", "installed-plugins", "instructions", "skills"},
			// config.json holds the login where there is no keychain. It has comments, and so cannot be one of the Logins.
			Copies:  []string{"config.json", "settings.json"},
			Threads: []string{"session-state"}, ThreadFile: "session-state/%s/events.jsonl",
			Private: []string{"*.db*", "command-history-state*", "logs", "mcp-oauth-config", "mcp-secrets"},
		}},
	},
}, Dialect{
	Start: []string{"--acp", "--no-ask-user"}, ModelFlag: "--model", EffortFlag: "--reasoning-effort",
	// In a session, it takes only servers that are reached over HTTP.
	MCPArgs: func(c run.Command) []string { return []string{"--additional-mcp-config", mcpConfigOf(c)} },
	// It ends a turn that failed just as it ends any other.
	ErrorPrefix: "Error: ", NoticePrefixes: []string{"Info: ", "Warning: "},
	phrases: []phrase{
		{"authorization error", run.Auth},
		{"access denied by policy", run.Auth},
		{"you've run out of your", run.Auth},
		{"session rate limit", run.UsageLimit},
		{"weekly rate limit", run.UsageLimit},
		{"you've hit your rate limit", run.UsageLimit},
		{"failed to get response from the ai model", run.Transient},
		{"could not connect to", run.Transient},
	},
})
