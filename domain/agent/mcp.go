package agent

import (
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
)

// encode is for values that hold only text, which cannot fail to encode.
func encode[T string | []string | mcpConfig](value T) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// codexMCP writes its values as JSON, whose strings and lists are also TOML's.
func codexMCP(c run.Command) (args []string) {
	for _, name := range slices.Sorted(maps.Keys(c.MCP)) {
		set := func(key, value string) { args = append(args, "-c", "mcp_servers."+name+"."+key+"="+value) }
		command := c.MCP[name].Command
		set("command", encode(command[0]))
		set("args", encode(command[1:]))
		set("env_vars", encode(append([]string{}, c.Variables()...)))
		set("required", "true") // Otherwise Codex goes on without a server that is slow or broken.
		set("default_tools_approval_mode", encode("approve"))
	}
	return args
}

// mcpConfig is the form in which Claude Code and Copilot CLI take servers.
type mcpConfig struct {
	Servers map[string]mcpEntry `json:"mcpServers"`
}

type mcpEntry struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
}

// mcpConfigOf holds no variable's value, since it goes on a command line. The CLI fills those in.
func mcpConfigOf(c run.Command) string {
	env := map[string]string{}
	for _, name := range c.Variables() {
		env[name] = "${" + name + "}"
	}
	config := mcpConfig{map[string]mcpEntry{}}
	for name, server := range c.MCP {
		config.Servers[name] = mcpEntry{"stdio", server.Command[0], server.Command[1:], env}
	}
	return encode(config)
}

// claudeMCP joins each flag to its value, since these flags would take the next word as a second value.
func claudeMCP(c run.Command) (args []string) {
	if len(c.MCP) > 0 {
		args = []string{"--mcp-config=" + mcpConfigOf(c)}
	}
	for _, name := range slices.Sorted(maps.Keys(c.MCP)) {
		args = append(args, "--allowedTools=mcp__"+name)
	}
	return args
}
