package testbed

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// What the scripted model says that each of its replies consumed.
const (
	ReplyInputTokens  = 100
	ReplyOutputTokens = 10
)

// Reply is the scripted model's answer to one request. One field is set.
type Reply struct {
	// Say is a final message.
	Say string
	// Run is a shell command for the agent to run.
	Run string
	// Slow comes with a Run that may take a while. Codex then waits 30 s for it, and not 10, before it asks for the next reply.
	Slow bool
	// CallsMCP has the agent call the tool of MCPServer.
	CallsMCP bool
	// Tool is one of Claude Code's tools, and comes with its Input in JSON.
	Tool, Input string
	// Status is an HTTP error.
	Status int
	// LimitUntil is a usage limit.
	LimitUntil time.Time
	// Reached is a limit of a Codex workspace that has no reset, by the service's name for it.
	Reached string
}

// Request is one that an agent made. Body holds the thread's whole history.
type Request struct{ Thread, Body string }

// Model speaks just enough of two vendors' APIs for their real CLIs.
type Model struct {
	bed     *Bed
	url     string
	handler http.Handler

	mu       sync.Mutex
	script   []Reply
	requests []Request
}

// Model starts a server that gives the replies in order.
func (b *Bed) Model(script ...Reply) *Model {
	m := &Model{bed: b, script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/responses", m.serve(codexReply))
	mux.HandleFunc("POST /v1/messages", m.serve(claudeReply))
	m.listen(mux)
	return m
}

// listen serves the model on loopback until the test ends.
func (m *Model) listen(handler http.Handler) {
	server := httptest.NewServer(handler)
	m.bed.t.Cleanup(server.Close)
	m.url, m.handler = server.URL, handler
}

// Requests returns the requests so far.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Env points both CLIs on a machine at the model, with a dummy key. It returns the
// `env` of that machine's terminal, which gets nothing from this machine's profiles. Missing CLIs fail the test.
func (m *Model) Env(s *SSHD) string {
	b := m.bed
	b.t.Helper()
	tools := Repository(".tools/agents/node_modules/.bin")
	for _, name := range []string{"codex", "claude"} {
		if !exists(filepath.Join(tools, name)) {
			b.t.Fatalf("%s is missing from %s; `make integration` installs it", name, tools)
		}
	}
	b.Write(filepath.Join(s.Home, ".codex/config.toml"), m.codexConfig())
	return fmt.Sprintf(`    login_shell: false
    env:
      PATH: %q
      SCRIPTED_KEY: dummy
      ANTHROPIC_BASE_URL: %s
      CLAUDE_CODE_OAUTH_TOKEN: dummy
      CLAUDE_CODE_MAX_RETRIES: 0
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1
      DISABLE_AUTOUPDATER: 1
      DISABLE_TELEMETRY: 1
`, tools+":"+os.Getenv("PATH"), m.url)
}

// codexConfig is a config.toml that takes its key from $SCRIPTED_KEY.
func (m *Model) codexConfig() string {
	return fmt.Sprintf(`model_provider = "scripted"
check_for_update_on_startup = false
features = {unbounded_connection_retries = false, plugins = false, apps = false}
analytics = {enabled = false}
feedback = {enabled = false}
[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
`, m.url)
}

// sse is one server-sent event: its type, and the rest of its JSON object.
type sse struct{ kind, fields string }

func (m *Model) serve(events func(reply Reply, id int) []sse) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reply, id := m.next(Request{cmp.Or(r.Header.Get("Thread-Id"), r.Header.Get("X-Claude-Code-Session-Id")), string(body)})
		if !reply.LimitUntil.IsZero() {
			w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
			w.Header().Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(reply.LimitUntil.Unix(), 10))
			w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
			refuse(w, http.StatusTooManyRequests, fmt.Sprintf(`"type":"usage_limit_reached","plan_type":"plus","resets_at":%d`, reply.LimitUntil.Unix()))
			return
		}
		if reply.Reached != "" {
			w.Header().Set("X-Codex-Rate-Limit-Reached-Type", reply.Reached)
			refuse(w, http.StatusTooManyRequests, `"type":"usage_limit_reached","plan_type":"team"`)
			return
		}
		if reply.Status != 0 {
			refuse(w, reply.Status, `"type":"api_error"`)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, e := range events(reply, id) {
			fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", e.kind, e.fields)
		}
	}
}

func (m *Model) next(request Request) (Reply, int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, request)
	if len(m.requests) > len(m.script) {
		m.bed.t.Errorf("the model has no reply for request %d", len(m.requests))
		return Reply{Status: http.StatusBadRequest}, 0
	}
	return m.script[len(m.requests)-1], len(m.requests)
}

func refuse(w http.ResponseWriter, status int, fields string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{%s,"message":%q}}`, fields, http.StatusText(status))
}

func text(s string) string {
	encoded, _ := json.Marshal(s)
	return string(encoded)
}

func codexReply(reply Reply, id int) []sse {
	item := fmt.Sprintf(`{"type":"message","id":"m%d","role":"assistant","content":[{"type":"output_text","text":%s}]}`, id, text(reply.Say))
	if reply.Run != "" {
		arguments := `"cmd":` + text(reply.Run)
		if reply.Slow {
			arguments += `,"yield_time_ms":30000`
		}
		item = fmt.Sprintf(`{"type":"function_call","call_id":"c%d","name":"exec_command","arguments":%s}`, id, text("{"+arguments+"}"))
	}
	if reply.CallsMCP {
		item = fmt.Sprintf(`{"type":"function_call","call_id":"c%d","namespace":"mcp__docs","name":%q,"arguments":"{}"}`, id, MCPTool)
	}
	return []sse{
		{"response.created", fmt.Sprintf(`,"response":{"id":"r%d"}`, id)},
		{"response.output_item.done", `,"item":` + item},
		{"response.completed", fmt.Sprintf(`,"response":{"id":"r%d","usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}}`,
			id, ReplyInputTokens, ReplyOutputTokens, ReplyInputTokens+ReplyOutputTokens)},
	}
}

func claudeReply(reply Reply, id int) []sse {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":`+text(reply.Say)+`}`, "end_turn"
	if reply.Run != "" {
		reply.Tool, reply.Input = "Bash", `{"command":`+text(reply.Run)+`}`
	}
	if reply.Tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, id, reply.Tool)
		delta, stop = `{"type":"input_json_delta","partial_json":`+text(reply.Input)+`}`, "tool_use"
	}
	if reply.CallsMCP {
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":"mcp__docs__%s","input":{}}`, id, MCPTool)
		delta, stop = `{"type":"input_json_delta","partial_json":"{}"}`, "tool_use"
	}
	return []sse{
		{"message_start", fmt.Sprintf(`,"message":{"id":"m%d","type":"message","role":"assistant","model":"claude-sonnet-5-6",`+
			`"content":[],"stop_reason":null,"usage":{"input_tokens":%d,"output_tokens":1}}`, id, ReplyInputTokens)},
		{"content_block_start", `,"index":0,"content_block":` + block},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, ReplyOutputTokens)},
		{"message_stop", ""},
	}
}
