package agent

import "agentsctl/domain/run"

var gemini = overACP(Driver{
	Kind: "gemini", Title: "Gemini CLI", Binary: "gemini", NeedsPrices: true, Reopen: reopenWith("--resume"),
	Confinement: Confinement{
		Env: []string{"GEMINI_SANDBOX=false"},
		Homes: []Home{{
			Variable: "GEMINI_CLI_HOME", // It stands for HOME itself.
			Settings: []string{
				".agents", ".gemini/settings.json", ".gemini/*.md", ".gemini/*-enablement.json", ".gemini/*integrity*",
				".gemini/acknowledgments", ".gemini/agents", ".gemini/commands", ".gemini/extensions", ".gemini/policies", ".gemini/skills",
			},
			Keys:    []string{".gemini/.env"},
			Copies:  []string{".gemini/gemini-credentials.json", ".gemini/google_accounts.json", ".gemini/installation_id"},
			Logins:  []string{".gemini/oauth_creds.json", ".gemini/mcp-oauth-tokens.json"},
			Threads: []string{".gemini/tmp"}, ThreadFile: ".gemini/tmp/*/chats/session-*-%.8s.jsonl",
			Private: []string{".gemini/history", ".gemini/a2a-oauth-tokens.json"},
		}},
	},
}, Dialect{
	// In a folder that it does not trust, it leaves out MCP servers and the project's instructions.
	Start: []string{"--acp", "--skip-trust"}, ModelFlag: "--model",
	ContextIsCall: true, ThoughtsApart: true,
	phrases: []phrase{{"with the reason max_tokens", run.ThreadLost}}, // That is its word for a full context.
})
