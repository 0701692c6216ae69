package testbed

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// ReplyCachedTokens is the part of each reply's input that an ACPModel says was cached.
const ReplyCachedTokens = 40

// ACPModel is a scripted model for the real Gemini CLI, OpenCode, Copilot CLI and Qwen Code. It refuses any key but "dummy".
type ACPModel struct{ *Model }

// ACPModel starts a server that gives the replies in order.
func (b *Bed) ACPModel(script ...Reply) ACPModel {
	m := ACPModel{&Model{bed: b, script: script}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", m.serveData(chatReply))
	mux.HandleFunc("POST /v1beta/models/{call}", m.serveData(geminiReply))
	m.listen(mux)
	return m
}

// Each CLI has its own names for these tools.
var (
	shellTool = regexp.MustCompile(`"name":\s*"(bash|run_shell_command)"`)
	mcpTool   = regexp.MustCompile(`"name":\s*"([\w-]*` + MCPTool + `)"`)
)

// deferredTool is only mentioned to the model by Qwen Code, and is called through another tool.
const deferredTool = "mcp__docs__" + MCPTool

// toolCall is a function that a reply calls, with its arguments as a JSON object.
type toolCall struct{ name, arguments string }

func (m ACPModel) serveData(events func(say string, call toolCall, id int) []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		raw, _ := io.ReadAll(r.Body)
		body := string(raw)
		if r.Header.Get("Authorization") != "Bearer dummy" && r.Header.Get("X-Goog-Api-Key") != "dummy" {
			refuse(w, http.StatusUnauthorized, `"code":401`)
			return
		}
		// A request for a title, which offers no shell, or for a suggested next prompt takes nothing from the script.
		reply, id := Reply{Say: "Untitled"}, 0
		shell := shellTool.FindStringSubmatch(body)
		if shell != nil && !strings.Contains(body, "Reply with ONLY the suggestion") {
			reply, id = m.next(Request{Body: r.URL.Path + "\n" + body})
		}
		if reply.Status != 0 {
			refuse(w, reply.Status, fmt.Sprintf(`"code":%d`, reply.Status))
			return
		}
		var call toolCall
		if reply.Run != "" {
			call = toolCall{shell[1], `{"description":"A step","command":` + text(reply.Run) + `}`}
		}
		offered := mcpTool.FindStringSubmatch(body)
		if reply.CallsMCP && offered != nil {
			call = toolCall{offered[1], "{}"}
		} else if reply.CallsMCP && strings.Contains(body, deferredTool) {
			call = toolCall{"tool_call", `{"name":"` + deferredTool + `","arguments":{}}`}
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, data := range events(reply.Say, call, id) {
			fmt.Fprintf(w, "data: %s\n\n", data)
		}
	}
}

func chatReply(say string, call toolCall, id int) []string {
	delta, finish := `"content":`+text(say), "stop"
	if call.name != "" {
		delta = fmt.Sprintf(`"tool_calls":[{"index":0,"id":"c%d","type":"function","function":{"name":%q,"arguments":%s}}]`, id, call.name, text(call.arguments))
		finish = "tool_calls"
	}
	chunk := fmt.Sprintf(`{"id":"r%d","object":"chat.completion.chunk","created":1,"model":"scripted",`, id)
	return []string{
		chunk + `"choices":[{"index":0,"delta":{"role":"assistant",` + delta + `}}]}`,
		chunk + fmt.Sprintf(`"choices":[{"index":0,"delta":{},"finish_reason":%q}],`+
			`"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},"completion_tokens":%d,"total_tokens":%d}}`,
			finish, ReplyInputTokens, ReplyCachedTokens, ReplyOutputTokens, ReplyInputTokens+ReplyOutputTokens),
		"[DONE]",
	}
}

func geminiReply(say string, call toolCall, _ int) []string {
	part := `{"text":` + text(say) + `}`
	if call.name != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, call.name, call.arguments)
	}
	return []string{fmt.Sprintf(`{"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":[%s]}}],`+
		`"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`,
		part, ReplyInputTokens, ReplyCachedTokens, ReplyOutputTokens, ReplyInputTokens+ReplyOutputTokens)}
}

// ACPSetup is how one real CLI is pointed at an ACPModel.
type ACPSetup struct {
	// Model is the name by which the CLI selects a model other than its default. Requests then hold Selected.
	Model, Selected string
	// Settings is the path of the CLI's settings file within HOME.
	Settings string
	content  string
	env      []string
}

// Setup returns the set-up of a CLI that presents key.
func (m ACPModel) Setup(cli, key string) ACPSetup {
	const quiet = `"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false}`
	const limits = `{"limit":{"context":200000,"output":8000},"cost":{"input":1,"output":10}}`
	return map[string]ACPSetup{
		"gemini": {
			"gemini-2.5-flash", "-flash:", ".gemini/settings.json",
			`{"security":{"auth":{"selectedType":"gemini-api-key"}},"model":{"name":"gemini-2.5-pro"},` + quiet + `}`,
			[]string{"GOOGLE_GEMINI_BASE_URL=" + m.url, "GEMINI_CLI_NO_RELAUNCH=true"},
		},
		"opencode": {
			"scripted/other", `"model":"other"`, ".config/opencode/opencode.json",
			`{"$schema":"https://opencode.ai/config.json","model":"scripted/usual","share":"disabled","enabled_providers":["scripted"],"permission":{"bash":"ask"},` +
				`"provider":{"scripted":{"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"` + m.url + `/v1","apiKey":"` + key + `"},` +
				`"models":{"usual":` + limits + `,"other":` + limits + `}}}}`,
			[]string{
				"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
				"OPENCODE_DISABLE_LSP_DOWNLOAD=1", "npm_config_offline=true",
			},
		},
		"copilot": {
			"other", `"model":"other"`, ".copilot/settings.json", `{"banner":"never"}`,
			[]string{
				"COPILOT_PROVIDER_BASE_URL=" + m.url + "/v1", "COPILOT_PROVIDER_API_KEY=" + key, "COPILOT_MODEL=usual",
				"COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false",
			},
		},
		"qwen": {
			"other", `"model":"other"`, ".qwen/settings.json",
			`{"security":{"auth":{"selectedType":"openai"}},"memory":{"enableManagedAutoMemory":false},` + quiet + `}`,
			[]string{"OPENAI_BASE_URL=" + m.url + "/v1", "OPENAI_MODEL=usual", "QWEN_CODE_NO_RELAUNCH=true"},
		},
	}[cli]
}

// Install writes a CLI's settings into home, and returns its NAME=value pairs. A missing CLI fails the test.
func (m ACPModel) Install(cli, key, home string) []string {
	b, setup := m.bed, m.Setup(cli, key)
	b.t.Helper()
	tools := Repository(".tools/acp/node_modules/.bin")
	if !exists(filepath.Join(tools, cli)) {
		b.t.Fatalf("%s is missing from %s; deploy/testbed/install.sh installs it", cli, tools)
	}
	b.Write(filepath.Join(home, setup.Settings), setup.content)
	b.Write(filepath.Join(home, ".gemini/.env"), "GEMINI_API_KEY="+key+"\n")
	b.Write(filepath.Join(home, ".qwen/.env"), "OPENAI_API_KEY="+key+"\n")
	return append(setup.env, "PATH="+tools+":"+Repository(".tools/node/bin")+":"+os.Getenv("PATH"))
}

// Env installs a CLI on a machine. It returns the `env` of that machine's terminal, which gets nothing from this machine's profiles.
func (m ACPModel) Env(s *SSHD, cli, key string) string {
	m.bed.t.Helper()
	env := "    login_shell: false\n    env:\n"
	for _, pair := range m.Install(cli, key, s.Home) {
		name, value, _ := strings.Cut(pair, "=")
		env += fmt.Sprintf("      %s: %q\n", name, value)
	}
	return env
}
