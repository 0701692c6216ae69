package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/agent"
)

const (
	// version is the protocol's. In the next, the reply to a prompt no longer ends the turn.
	version = 1
	// startLimit ends the wait for a program that does not speak the protocol.
	startLimit = 100 * time.Second
	// cancelLimit is how long an agent gets to end a turn that was cancelled.
	cancelLimit = 3 * time.Second
)

// turn is one prompt and the conversation around it.
type turn struct {
	agent.Session
	dialect   agent.Dialect
	prompt    string
	serverEnv map[string]string

	conn       *sdk.Connection
	transcript *transcript
	cancelled  atomic.Bool
}

// holdUntil holds the turn, and cancels it once stopped ends. It reports whether the agent ended the turn in the usual way.
func (t *turn) holdUntil(stopped context.Context) (ended bool) {
	done := make(chan bool, 1)
	go func() { done <- t.hold() }()
	select {
	case ended = <-done:
		return ended
	case <-stopped.Done():
	}
	t.cancelled.Store(true)
	id := t.transcript.session()
	if id != "" {
		// An agent that has stopped reading would block this.
		go t.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, sessionRequest{Session: id}) //nolint:errcheck // The agent is ended anyway.
		select {
		case <-done:
		case <-time.After(cancelLimit):
		}
	}
	t.transcript.close()
	return false
}

func (t *turn) hold() (ended bool) {
	defer t.transcript.close()
	stage, err := t.converse()
	var refusal *sdk.RequestError
	switch {
	case err == nil:
		return t.transcript.endedWell()
	case t.cancelled.Load():
	case errors.Is(err, errGone) && stage != agent.Loading: // Its exit code and its stderr say more.
	case errors.As(err, &refusal):
		t.transcript.fail(stage, refusal.Code, explain(refusal))
	default:
		t.transcript.fail(stage, 0, err.Error())
	}
	return false
}

// converse returns the stage that it reached.
func (t *turn) converse() (agent.Stage, error) {
	continues, err := t.initialize()
	if err != nil {
		return agent.Starting, err
	}
	stage, method := agent.Opening, sdk.AgentMethodSessionNew
	if t.Thread != "" {
		stage, method = agent.Loading, continues
	}
	if method == "" {
		return stage, errors.New("it offers no way to do so")
	}
	opened, err := call[session](t, method, openRequest{t.Thread, t.Dir, t.servers()})
	if err != nil {
		return stage, err
	}
	opened.ID = cmp.Or(t.Thread, opened.ID)
	if opened.ID == "" {
		return stage, errors.New("the agent gave its new session no id")
	}
	if err := t.configure(opened); err != nil {
		return agent.Configuring, err
	}
	t.transcript.begin(opened.ID, continues != "")
	if t.cancelled.Load() {
		return agent.Prompting, context.Canceled
	}
	reply, err := call[promptReply](t, sdk.AgentMethodSessionPrompt, sessionRequest{Session: opened.ID, Prompt: []content{{"text", t.prompt}}})
	if err != nil {
		return agent.Prompting, err
	}
	if t.cancelled.Load() { // Some agents end a cancelled turn as they end any other, and half a message would pass for the answer.
		reply.Reason = agent.Cancelled
	}
	t.transcript.end(reply)
	return agent.Prompting, nil
}

// initialize returns the method that continues a session; "" if the agent has none.
func (t *turn) initialize() (continues string, err error) {
	limited, release := context.WithTimeout(context.Background(), startLimit)
	defer release()
	offer, err := callWithin[initializeReply](limited, t, sdk.AgentMethodInitialize, initializeRequest{Version: version})
	switch {
	case err != nil && limited.Err() != nil:
		return "", fmt.Errorf("the agent did not answer within %s; see that its command makes it speak ACP on stdin and stdout", startLimit)
	case err != nil:
		return "", err
	case offer.Version != version:
		return "", fmt.Errorf("the agent speaks version %d of ACP, and agentsctl speaks version %d; install another release of one of them", offer.Version, version)
	case offer.Capabilities.Sessions.Resume != nil: // Unlike a load, it does not replay the history.
		return sdk.AgentMethodSessionResume, nil
	case offer.Capabilities.Load:
		return sdk.AgentMethodSessionLoad, nil
	}
	return "", nil
}

func (t *turn) servers() []server {
	env := []sdk.EnvVariable{}
	for _, name := range slices.Sorted(maps.Keys(t.serverEnv)) {
		env = append(env, sdk.EnvVariable{Name: name, Value: t.serverEnv[name]})
	}
	servers := []server{}
	for _, name := range slices.Sorted(maps.Keys(t.MCP)) {
		command := t.MCP[name].Command
		servers = append(servers, server{name, command[0], command[1:], env})
	}
	return servers
}

// configure fails for a setting that the agent cannot take, which would otherwise be ignored.
func (t *turn) configure(s session) (err error) {
	_, offered := s.option(modelCategory)
	switch {
	case t.Model == "":
	case !offered && s.Models != nil:
		_, err = call[struct{}](t, setModel, sessionRequest{Session: s.ID, Model: t.Model})
	default:
		s, err = t.set(s, modelCategory, "model", t.Model) // The efforts on offer depend on the model.
	}
	if err == nil && t.Effort != "" {
		_, err = t.set(s, effortCategory, "effort", t.Effort)
	}
	return err
}

// set gives an option the value of one of the agent's keys, and returns the session with its options as they then are.
func (t *turn) set(s session, category, key, value string) (session, error) {
	option, offered := s.option(category)
	if !offered {
		return s, fmt.Errorf("the agent offers no choice of %s, so it cannot use %s; remove its `%[1]s`, or choose one in its `args` or its own settings", key, value)
	}
	changed, err := call[session](t, sdk.AgentMethodSessionSetConfigOption, sessionRequest{Session: s.ID, Option: option.ID, Value: value})
	var refusal *sdk.RequestError
	if errors.As(err, &refusal) {
		return s, fmt.Errorf("the agent refused the %s %s (%s); it offers %s", key, value, explain(refusal), strings.Join(values(option.Choices), ", "))
	}
	changed.ID = s.ID
	return changed, err
}

var errGone = errors.New("it exited without answering")

func call[Reply any, R request](t *turn, method string, request R) (Reply, error) {
	return callWithin[Reply](context.Background(), t, method, request)
}

func callWithin[Reply any, R request](ctx context.Context, t *turn, method string, request R) (reply Reply, err error) {
	raw, err := sdk.SendRequest[json.RawMessage](t.conn, ctx, method, request)
	var refusal *sdk.RequestError
	if errors.As(err, &refusal) && isBrokenLink(refusal) {
		return reply, errGone
	}
	_ = json.Unmarshal(raw, &reply) // A field of another type than expected is left empty; the rest stand.
	return reply, err
}

// isBrokenLink tells the errors that the SDK makes up, when it cannot write to the agent or the agent's output ends, from the agent's own.
func isBrokenLink(e *sdk.RequestError) bool {
	return strings.HasPrefix(string(e.Data), `{"error":"peer disconnected`) || strings.HasPrefix(string(e.Data), `{"error":"write |`)
}

// explain includes the error's data, since the message is often no more than "Internal error".
func explain(e *sdk.RequestError) string {
	var data struct {
		Details string `json:"details"`
	}
	_ = json.Unmarshal(e.Data, &data)
	details := cmp.Or(data.Details, string(e.Data))
	if details == "" || details == "null" {
		return e.Message
	}
	return e.Message + ": " + details
}
