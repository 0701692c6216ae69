// Package acpfake plays an agent that speaks ACP, inside a test's own binary. It reads each request with the SDK's types, and so
// checks it against the protocol's schema.
//
// Each line of a prompt that begins with @ is an order:
//
//	@say TEXT      a piece of a message
//	@long N        a piece of N bytes
//	@tell          a message with the session's id, directory, options and servers, and the agent's arguments
//	@run SCRIPT    a tool call, for which it asks permission; @edit N asks with N bytes, and @forbid offers only to reject
//	@update JSON   any update
//	@print TEXT    a line on stdout that is no message
//	@glue TEXT     the same, with no line end
//	@ask TITLE     a subagent's request for permission
//	@wait          nothing until the turn is cancelled; it first creates the file "waiting"
//	@reply JSON    the reply to the prompt, in place of end_turn
//	@fail JSON     an error in place of that reply
//	@exit CODE     the end of the program
//
// Its arguments are the names of the constants below, and others that it ignores.
package acpfake

import (
	"context"
	"crypto/rand"
	stdjson "encoding/json" //nolint:depguard // The SDK names its type.
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	json "github.com/go-json-experiment/json/v1"
)

// Arg is the argument that makes a test's binary the agent.
const Arg = "fake-acp-agent"

// These arguments change the agent.
const (
	NoThreads  = "no-threads"  // It cannot continue a session.
	Resumes    = "resumes"     // It resumes a session, and cannot load one.
	Forgets    = "forgets"     // It knows no earlier session.
	LoggedOut  = "logged-out"  // It opens no session.
	OldModels  = "old-models"  // It has models, and no options.
	NoOptions  = "no-options"  // It has neither.
	NewVersion = "new-version" // It speaks version 2.
	Lingers    = "lingers"     // Only KILL ends it.
)

// replayed is far more updates than the SDK can queue.
const replayed = 5000

type agent struct {
	conn      *sdk.Connection
	connected chan struct{}
	cancelled chan struct{}
	id        sdk.SessionId
	facts     []string
}

// Play does not return if this process was started as the agent.
func Play() {
	// The runner's client is given the agent's arguments too, and may be this binary.
	if !has(Arg) || strings.HasPrefix(os.Args[1], "runner-") {
		return
	}
	if has(Lingers) {
		signal.Ignore(syscall.SIGTERM)
	}
	a := &agent{connected: make(chan struct{}), cancelled: make(chan struct{})}
	a.conn = sdk.NewConnection(a.handle, os.Stdout, os.Stdin)
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	close(a.connected)
	<-a.conn.Done()
	if has(Lingers) {
		time.Sleep(time.Hour)
	}
	os.Exit(0)
}

func has(arg string) bool { return slices.Contains(os.Args, arg) }

type reply = stdjson.RawMessage

// with decodes a request for its handler.
func with[Request any](params []byte, handle func(Request) (reply, *sdk.RequestError)) (reply, *sdk.RequestError) {
	var request Request
	if err := stdjson.Unmarshal(params, &request); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	return handle(request)
}

func (a *agent) handle(_ context.Context, method string, params stdjson.RawMessage) (any, *sdk.RequestError) {
	<-a.connected
	switch {
	case method == sdk.AgentMethodInitialize:
		return with(params, initialize)
	case has(LoggedOut):
		return nil, sdk.NewAuthRequired(nil)
	case method == sdk.AgentMethodSessionNew:
		return with(params, func(r sdk.NewSessionRequest) (reply, *sdk.RequestError) {
			return a.open("new", sdk.SessionId("s-"+rand.Text()), r.Cwd, r.McpServers), nil
		})
	case method == sdk.AgentMethodSessionLoad && !has(Resumes):
		return with(params, a.load)
	case method == sdk.AgentMethodSessionResume && has(Resumes):
		return with(params, func(r sdk.ResumeSessionRequest) (reply, *sdk.RequestError) {
			return a.open("resumed", r.SessionId, r.Cwd, r.McpServers), nil
		})
	case method == sdk.AgentMethodSessionSetConfigOption:
		return with(params, a.set)
	case method == "session/set_model" && has(OldModels):
		return with(params, func(r map[string]string) (reply, *sdk.RequestError) {
			a.facts = append(a.facts, "old-model="+r["modelId"])
			return reply("{}"), nil
		})
	case method == sdk.AgentMethodSessionPrompt:
		return with(params, a.prompt)
	case method == sdk.AgentMethodSessionCancel:
		close(a.cancelled)
	}
	return nil, sdk.NewMethodNotFound(method)
}

func initialize(sdk.InitializeRequest) (reply, *sdk.RequestError) {
	switch {
	case has(NewVersion):
		return reply(`{"protocolVersion":2}`), nil
	case has(NoThreads):
		return reply(`{"protocolVersion":1}`), nil
	case has(Resumes):
		return reply(`{"protocolVersion":1,"agentCapabilities":{"sessionCapabilities":{"resume":{}}}}`), nil
	}
	return reply(`{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}`), nil
}

const options = `"configOptions":[{"id":"m","category":"model","options":[{"value":"small"},{"group":"g","options":[{"value":"large"}]}]},` +
	`{"id":"e","category":"thought_level","options":[{"value":"high"}]}]`

func (a *agent) open(how string, id sdk.SessionId, dir string, servers []sdk.McpServer) reply {
	a.id = id
	a.facts = []string{how, "dir=" + dir}
	for _, s := range servers {
		a.facts = append(a.facts, fmt.Sprint("server=", s.Stdio.Name, ":", s.Stdio.Command, s.Stdio.Args))
		for _, variable := range s.Stdio.Env {
			a.facts = append(a.facts, variable.Name+"="+variable.Value)
		}
	}
	offer := options
	if has(OldModels) {
		offer = `"models":{}`
	} else if has(NoOptions) {
		offer = `"modes":null`
	}
	return reply(fmt.Sprintf(`{"sessionId":%q,%s}`, id, offer))
}

func (a *agent) load(r sdk.LoadSessionRequest) (reply, *sdk.RequestError) {
	if has(Forgets) {
		return nil, sdk.NewInternalError(map[string]string{"details": "no such session"})
	}
	if strings.Contains(string(r.SessionId), "*") {
		return nil, sdk.NewInvalidParams("the id has been masked")
	}
	opened := a.open("loaded", r.SessionId, r.Cwd, r.McpServers)
	for range replayed {
		a.update(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"old"},"_meta":{"usage":{"inputTokens":7}}}`)
	}
	return opened, nil
}

func (a *agent) set(r sdk.SetSessionConfigOptionRequest) (reply, *sdk.RequestError) {
	if !strings.Contains(options, fmt.Sprintf(`{"value":%q}`, r.ValueId.Value)) {
		return nil, sdk.NewInvalidParams(nil)
	}
	a.facts = append(a.facts, fmt.Sprint(r.ValueId.ConfigId, "=", r.ValueId.Value))
	return reply("{" + options + "}"), nil
}

func (a *agent) update(update string) {
	_ = a.conn.SendNotification(context.Background(), sdk.ClientMethodSessionUpdate, reply(fmt.Sprintf(`{"sessionId":%q,"update":%s}`, a.id, update)))
}

func (a *agent) send(update sdk.SessionUpdate) {
	encoded, _ := stdjson.Marshal(update)
	a.update(string(encoded))
}

func (a *agent) prompt(r sdk.PromptRequest) (reply, *sdk.RequestError) {
	for line := range strings.SplitSeq(r.Prompt[0].Text.Text, "\n") {
		order, text, _ := strings.Cut(line, " ")
		number, _ := strconv.Atoi(text)
		switch order {
		case "@say":
			a.send(sdk.UpdateAgentMessageText(text))
		case "@long":
			a.send(sdk.UpdateAgentMessageText(strings.Repeat("x", number)))
		case "@tell":
			a.send(sdk.UpdateAgentMessageText(fmt.Sprint(a.facts, " id=", a.id, " args=", os.Args[2:])))
		case "@run":
			a.run(text, "", sdk.PermissionOptionKindAllowAlways, sdk.PermissionOptionKindAllowOnce)
		case "@edit":
			a.run("true", strings.Repeat("x", number), sdk.PermissionOptionKindAllowOnce)
		case "@forbid":
			a.run(text, "")
		case "@update":
			a.update(text)
		case "@print":
			fmt.Println(text)
		case "@glue":
			fmt.Print(text)
		case "@ask":
			const request = `{"sessionId":"subagent","toolCall":{"toolCallId":"s","title":%q},"options":[{"optionId":"y","kind":"allow_once"}]}`
			_, _ = sdk.SendRequest[reply](a.conn, context.Background(), sdk.ClientMethodSessionRequestPermission, reply(fmt.Sprintf(request, text)))
		case "@wait":
			_ = os.WriteFile("waiting", nil, 0o600)
			<-a.cancelled
		case "@reply":
			return reply(text), nil
		case "@fail":
			var failure sdk.RequestError
			_ = json.Unmarshal([]byte(text), &failure)
			return nil, &failure
		case "@exit":
			fmt.Fprintln(os.Stderr, "out of cheese")
			os.Exit(number)
		}
	}
	return reply(`{"stopReason":"end_turn"}`), nil
}

// run runs a script only if it is allowed once.
func (a *agent) run(script, content string, kinds ...sdk.PermissionOptionKind) {
	id := sdk.ToolCallId(rand.Text())
	a.send(sdk.StartToolCall(id, "Shell", sdk.WithStartKind(sdk.ToolKindExecute)))
	var choices []sdk.PermissionOption
	for _, kind := range append([]sdk.PermissionOptionKind{sdk.PermissionOptionKindRejectOnce}, kinds...) {
		choices = append(choices, sdk.PermissionOption{Kind: kind, Name: string(kind), OptionId: sdk.PermissionOptionId("id-" + kind)})
	}
	offered, _ := stdjson.Marshal(choices)
	input, _ := json.Marshal(map[string]string{"command": script, "content": content})
	request := fmt.Sprintf(`{"sessionId":%q,"toolCall":{"toolCallId":%q,"rawInput":%s},"options":%s}`, a.id, id, input, offered)
	given, _ := sdk.SendRequest[sdk.RequestPermissionResponse](a.conn, context.Background(), sdk.ClientMethodSessionRequestPermission, reply(request))
	status := sdk.ToolCallStatusFailed
	choice := given.Outcome.Selected
	if choice != nil && choice.OptionId == "id-allow_once" && exec.Command("sh", "-c", script).Run() == nil {
		status = sdk.ToolCallStatusCompleted
	}
	a.send(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(status)))
}
