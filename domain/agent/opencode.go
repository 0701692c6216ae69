package agent

var openCode = overACP(Driver{
	Kind: "opencode", Title: "OpenCode", Binary: "opencode", Login: "auth login", NoTokens: true, Reopen: reopenWith("--session"),
	Confinement: Confinement{Homes: []Home{
		{
			Variable: "XDG_CONFIG_HOME", Default: ".config", Own: "opencode",
			Settings: []string{
				"opencode/opencode.json*", "opencode/config.json", "opencode/*.md", "opencode/agent*", "opencode/command*",
				"opencode/mode*", "opencode/plugin*", "opencode/skill*", "opencode/tool*", "opencode/node_modules",
			},
			Copies: []string{"opencode/package.json", "opencode/package-lock.json"},
		},
		{
			Variable: "XDG_DATA_HOME", Default: ".local/share", Own: "opencode",
			Logins:         []string{"opencode/auth.json", "opencode/mcp-auth.json"},
			ThreadDatabase: "opencode/opencode.db",
			Private:        []string{"opencode/*.db*", "opencode/log", "opencode/repos", "opencode/snapshot", "opencode/storage", "opencode/tool-output"},
		},
		{
			Variable: "XDG_STATE_HOME", Default: ".local/state", Own: "opencode",
			Copies:  []string{"opencode/model.json"},
			Private: []string{"opencode/*.jsonl"},
		},
	}},
}, Dialect{Start: []string{"acp"}, LastCallOnly: true})
