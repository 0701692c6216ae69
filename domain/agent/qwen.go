package agent

var qwen = overACP(Driver{
	Kind: "qwen", Title: "Qwen Code", Binary: "qwen", NeedsPrices: true, Reopen: reopenWith("--resume"),
	Confinement: Confinement{
		Env: []string{"QWEN_SANDBOX=false"},
		Homes: []Home{{
			Variable: "QWEN_HOME", Default: ".qwen",
			Settings: []string{"*.md", "trustedFolders.json", "agents", "commands", "rules", "skills"},
			Keys:     []string{".env"},
			// It rewrites its settings, and keeps state among its extensions.
			Copies:  []string{"settings.json", "extensions", "extension-store", "installation_id"},
			Logins:  []string{"oauth_creds.json", "mcp-oauth-tokens.json"},
			Threads: []string{"projects"}, ThreadFile: "projects/*/chats/%s.jsonl",
			Private: []string{"debug", "file-history", "memories", "sessions", "tmp", "todos"},
		}},
	},
}, Dialect{
	// In its default mode, a second model judges each command, and may refuse it without asking.
	Start: []string{"--acp", "--approval-mode", "yolo"}, ModelFlag: "--model",
	Env: []string{"QWEN_CODE_LEGACY_MCP_BLOCKING=1"}, // Otherwise a turn begins before the MCP servers have.
})
