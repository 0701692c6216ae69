package agent

import (
	"path/filepath"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
)

// Confinement says what a CLI needs to work where the runner or a container confines it. It is then started as for
// run.Full, since its own sandbox cannot start inside another.
type Confinement struct {
	// Args and Env are added to those of a confined run.
	Args, Env []string
	// ByHandArgs join Args where a person starts the CLI, and turn its sandbox off as the arguments for run.Full would.
	ByHandArgs []string
	// Homes are the directories that the CLI writes to.
	Homes []Home
	// HasSandbox says that the CLI's arguments for run.Workspace and run.ReadOnly turn on a sandbox of its own, which
	// runs nothing if it cannot start. That is used on a system where the runner cannot confine.
	HasSandbox bool
	// ReadingArgs leave the agent no tool that can write. They stand in for its sandbox where that is not expected to start.
	ReadingArgs []string
}

// WithoutSandbox returns a command as it is started where something else confines it.
func WithoutSandbox(c run.Command) run.Command {
	needs := For(c.Kind).Confinement
	c.Permissions = run.Full
	c.Args = slices.Concat(needs.Args, c.Args)
	c.Env = slices.Concat(needs.Env, c.Env)
	return c
}

// InContainer returns a command as it is started in a container, or why it cannot be. The container confines it, but
// can always write the workspace, so only the CLI itself can hold it to run.ReadOnly.
func InContainer(c run.Command) (command run.Command, refusal string) {
	needs := For(c.Kind).Confinement
	switch {
	case c.Permissions == run.Workspace:
		return WithoutSandbox(c), ""
	case c.Permissions != run.ReadOnly:
		return c, ""
	case needs.ReadingArgs != nil:
		c.Args = slices.Concat(needs.ReadingArgs, c.Args)
		return WithoutSandbox(c), ""
	case needs.HasSandbox:
		return c, ""
	}
	return c, "nothing in a container can hold it to `permissions: read-only`; give it `permissions: workspace`, or run it on the host"
}

// Home is a directory in which a CLI keeps its settings, its login and its threads. A confined run gets a new one,
// because whoever can write the real one can add a hook to the person's next session. The lists hold paths within it.
type Home struct {
	// Variable moves the directory. Without it, the directory is Default, within HOME.
	Variable, Default string
	// Own is set if other programs keep their files in the directory too, and names the entry that is the CLI's.
	// The new directory has a link to each of the other entries.
	Own string
	// Settings are patterns. The new directory has a link to each match, which the run can read but not change.
	Settings []string
	// Keys are like Settings, but are hidden from the runs of other CLIs. The CLI's own run can also read them by their real paths,
	// where it finds them by searching upwards from its workspace.
	Keys []string
	// Copies are files that the CLI insists on writing. Its changes to them are dropped.
	// One that is InHome lies in HOME, and not in Default, unless Variable is set.
	Copies, InHome []string
	// CopiesByHand are Settings that become Copies where a person starts the CLI, since it then has to save their answers.
	CopiesByHand []string
	// Logins are JSON files that are kept equal to the real ones, since a CLI renews its tokens as it runs.
	Logins []string
	// Threads are directories that last from one run of a plan or an issue to its next.
	Threads []string
	// ThreadFile is the pattern of a thread's file, with %s for its id. It finds a thread that a run with full permissions began.
	ThreadFile string
	// ThreadDatabase is an SQLite file that holds all threads. A plan or an issue has one of its own, which lasts as Threads do.
	ThreadDatabase string
	// Private are further patterns of what no confined run may read in the real directory, besides Copies, Logins and Threads.
	Private []string
}

var codexConfinement = Confinement{
	// A login shell would read the profile again, and with it the credentials that the run's environment leaves out.
	Args:       []string{"-c", "allow_login_shell=false"},
	ByHandArgs: []string{"-c", `sandbox_mode="danger-full-access"`},
	Homes: []Home{{
		Variable: "CODEX_HOME", Default: ".codex",
		Settings: []string{"*.toml", "*.md", "hooks.json", "agents", "plugins", "prompts", "rules", "skills"},
		Keys:     []string{".env"}, CopiesByHand: []string{"config.toml"},
		Logins:  []string{"auth.json", ".credentials.json"},
		Threads: []string{"sessions"}, ThreadFile: "sessions/*/*/*/rollout-*-%s.jsonl",
		Private: []string{"archived_sessions", "history.jsonl", "log", "memories", "shell_snapshots", "*.sqlite*"},
	}},
	HasSandbox: true,
}

func codexPermissions(c run.Command, dir string) []string {
	switch c.Permissions {
	case run.Workspace:
		// Codex keeps .git read-only unless it is named, and then a commit fails.
		args := []string{"-s", "workspace-write", "-c", "sandbox_workspace_write.network_access=true", "--add-dir", filepath.Join(dir, ".git")}
		for _, allowed := range c.Allow.Write {
			args = append(args, "--add-dir", allowed)
		}
		return args
	case run.ReadOnly:
		return []string{"-s", "read-only"}
	default:
		return []string{"-s", "danger-full-access"}
	}
}

var claudeConfinement = Confinement{
	Env: []string{"IS_SANDBOX=1"}, // Otherwise it refuses to skip its prompts for root.
	Homes: []Home{{
		Variable: "CLAUDE_CONFIG_DIR", Default: ".claude",
		Settings: []string{"settings.json", "*.md", "agents", "commands", "hooks", "output-styles", "plugins", "rules", "skills"},
		InHome:   []string{".claude.json"},
		Logins:   []string{".credentials.json"},
		Threads:  []string{"projects"}, ThreadFile: "projects/*/%s.jsonl",
		Private: []string{"backups", "debug", "file-history", "history.jsonl", "ide", "paste-cache", "session-env", "shell-snapshots"},
	}},
	HasSandbox:  true,
	ReadingArgs: []string{"--tools", "Read,Grep,Glob,WebFetch,WebSearch", "--setting-sources", "user", "--strict-mcp-config"},
}

type claudeSettings struct {
	Sandbox struct {
		Enabled           bool `json:"enabled"`
		FailIfUnavailable bool `json:"failIfUnavailable"`
		AllowUnsandboxed  bool `json:"allowUnsandboxedCommands"`
		Filesystem        struct {
			AllowWrite []string `json:"allowWrite,omitempty"`
			DenyWrite  []string `json:"denyWrite,omitempty"`
		} `json:"filesystem"`
		Network struct {
			AllowedDomains    []string `json:"allowedDomains"`
			AllowLocalBinding bool     `json:"allowLocalBinding"`
		} `json:"network"`
	} `json:"sandbox"`
}

func claudePermissions(c run.Command, dir string) []string {
	if !c.Permissions.Confined() {
		return []string{"--dangerously-skip-permissions"}
	}
	var settings claudeSettings
	sandbox := &settings.Sandbox
	sandbox.Enabled = true
	sandbox.FailIfUnavailable = true
	sandbox.Filesystem.AllowWrite = c.Allow.Write
	sandbox.Network.AllowedDomains = []string{"*"}
	sandbox.Network.AllowLocalBinding = true
	mode := []string{"--permission-mode", "acceptEdits"}
	if c.Permissions == run.ReadOnly {
		sandbox.Filesystem.DenyWrite = []string{dir}
		mode = []string{"--permission-mode", "dontAsk", "--disallowedTools", "Edit,Write,NotebookEdit"}
	}
	encoded, _ := json.Marshal(settings) // It holds nothing that could fail to encode.
	// The sandbox covers only shell commands, so the repository's own hooks and MCP servers are not loaded.
	return append(mode, "--allowedTools", "Bash,WebFetch,WebSearch", "--setting-sources", "user", "--strict-mcp-config", "--settings", string(encoded))
}
