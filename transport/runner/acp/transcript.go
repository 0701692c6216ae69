package acp

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
)

const (
	// maxText is the most text that an event holds. Even if all of it must be escaped, the event can be read.
	maxText = 2 << 20
	// maxOpenCalls bounds the memory for an agent that never says that its calls have ended.
	maxOpenCalls = 1000
	// workingPeriod is how often updates that print nothing else are shown.
	workingPeriod = time.Second
)

// transcript turns an agent's updates into events. It prints a message whole, so that a secret in it is in one piece, and can be masked.
type transcript struct {
	dialect agent.Dialect
	out     io.Writer

	mu sync.Mutex
	// id is empty until the prompt is sent. Updates before then replay the session's history.
	id      string
	closed  bool
	printed time.Time
	// text is what has been gathered of the message with the id message. Its last piece begins at lastPiece.
	text      []byte
	message   string
	lastPiece int
	// continued says that a part of that message has been printed.
	continued bool
	calls     map[string]*openCall
	used      run.Usage
	failed    bool
	reason    string
}

// openCall is a tool call that has not ended.
type openCall struct {
	toolCall
	shown bool
}

func (t *transcript) print(e agent.ACPEvent) {
	if t.closed {
		return
	}
	encoder := json.NewEncoder(t.out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(e) // Without its last event, a run does not count as finished.
	t.printed = time.Now()
}

// begin gives no thread for a session that cannot be continued, so that the next run is told what came before.
func (t *transcript) begin(id string, continuable bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.id = id
	if continuable {
		t.print(agent.ACPEvent{Type: agent.ACPThread, Thread: id})
	}
}

// session returns "" until the turn has begun.
func (t *transcript) session() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.id
}

func (t *transcript) update(session string, u update) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.id == "" || t.reason != "" {
		return
	}
	t.count(t.used.Plus(t.dialect.Count(u.Meta.Usage)))
	switch {
	case session != t.id: // It is a subagent's.
	case u.Type == "agent_message_chunk":
		t.gather(u)
	case u.Type == "tool_call", u.Type == "tool_call_update":
		t.follow(u.toolCall, u.Type == "tool_call")
	case u.Type == "usage_update":
		t.measure(u)
	}
	if time.Since(t.printed) >= workingPeriod {
		t.print(agent.ACPEvent{Type: agent.ACPWorking})
	}
}

func (t *transcript) gather(u update) {
	piece := u.Content.Text
	if piece == "" {
		return
	}
	if slices.ContainsFunc(t.dialect.NoticePrefixes, func(prefix string) bool { return begins(piece, prefix) }) {
		t.print(agent.ACPEvent{Type: agent.ACPNotice, Text: piece})
		return
	}
	if u.Meta.Reset || u.Message != t.message {
		t.endMessage()
	}
	t.message = u.Message
	t.lastPiece = len(t.text)
	t.text = append(t.text, piece...)
	for len(t.text) > maxText {
		t.printPart()
	}
}

// begins is false for a piece that is only the prefix, as a model's own word would be.
func begins(piece, prefix string) bool {
	return prefix != "" && len(piece) > len(prefix) && strings.HasPrefix(piece, prefix)
}

// printPart prints as much of the gathered text as an event holds.
func (t *transcript) printPart() {
	length := partLength(t.text)
	e := agent.ACPEvent{Type: agent.ACPMessage, Text: string(t.text[:length])}
	if t.continued {
		e.Type = agent.ACPMore
	}
	t.print(e)
	t.continued = true
	t.text = t.text[length:]
	t.lastPiece = max(0, t.lastPiece-length)
}

// partLength cuts a long text after a line, or else after a word, so that the cut is not within a secret.
func partLength(text []byte) int {
	if len(text) <= maxText {
		return len(text)
	}
	const least = maxText / 2
	rest := text[least:maxText]
	return least + cmp.Or(bytes.LastIndexByte(rest, '\n')+1, bytes.LastIndexByte(rest, ' ')+1, len(rest))
}

func (t *transcript) endMessage() {
	if len(t.text) > 0 {
		t.printPart()
	}
	t.continued = false
}

// follow shows a call once, as soon as it is known what the call does. Many agents announce a call before the model has written it.
func (t *transcript) follow(change toolCall, isNew bool) {
	if t.calls[change.ID] == nil && !isNew {
		return // It is late news of a call that has ended.
	}
	call := t.merge(change)
	if call.Input.Command != "" || call.Status != sdk.ToolCallStatusPending {
		t.show(call)
	}
	if call.Status == sdk.ToolCallStatusFailed {
		t.print(agent.ACPEvent{Type: agent.ACPToolFailed})
	}
	if call.Status == sdk.ToolCallStatusFailed || call.Status == sdk.ToolCallStatusCompleted {
		delete(t.calls, call.ID)
	}
}

func (t *transcript) merge(change toolCall) *openCall {
	call := t.calls[change.ID]
	if call == nil {
		if len(t.calls) == maxOpenCalls {
			clear(t.calls)
		}
		t.endMessage()
		call = &openCall{toolCall: toolCall{ID: change.ID, Status: sdk.ToolCallStatusPending}}
		t.calls[change.ID] = call
	}
	call.Title = cmp.Or(change.Title, call.Title)
	call.Kind = cmp.Or(change.Kind, call.Kind)
	call.Status = cmp.Or(change.Status, call.Status)
	call.Input.Command = cmp.Or(change.Input.Command, call.Input.Command)
	return call
}

func (t *transcript) show(call *openCall) {
	if call.shown {
		return
	}
	call.shown = true
	e := agent.ACPEvent{Type: agent.ACPTool, Text: call.Title}
	if call.Kind == sdk.ToolKindExecute {
		e = agent.ACPEvent{Type: agent.ACPCommand, Text: cmp.Or(call.Input.Command, call.Title)}
	}
	e.Text = e.Text[:partLength([]byte(e.Text))]
	t.print(e)
}

// asked notes a request for permission. A subagent's may come in the middle of the agent's message, and must not end that.
func (t *transcript) asked(session string, change toolCall, allowed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reason != "" {
		return
	}
	call := &openCall{toolCall: change}
	if session == t.id {
		call = t.merge(change)
	}
	t.show(call)
	if !allowed {
		t.print(agent.ACPEvent{Type: agent.ACPDenied, Text: cmp.Or(call.Input.Command, call.Title)})
	}
}

func (t *transcript) measure(u update) {
	if t.dialect.ContextIsCall { // The reply to the prompt says how much of this was output, and how much was cached.
		t.count(t.used.Plus(run.Usage{InputTokens: u.Context}))
	}
	if u.Cost != nil && u.Cost.Currency == "USD" {
		t.print(agent.ACPEvent{Type: agent.ACPCost, Cost: u.Cost.Amount})
	}
}

func (t *transcript) count(used run.Usage) {
	if used != t.used && used.Tokens() > 0 {
		t.used = used
		t.print(agent.ACPEvent{Type: agent.ACPUsed, Used: used})
	}
}

// end takes the agent's reply to the prompt.
func (t *transcript) end(reply promptReply) {
	t.mu.Lock()
	defer t.mu.Unlock()
	used := t.dialect.Count(reply.Usage)
	if !t.dialect.LastCallOnly && used.Tokens() >= t.used.Tokens() {
		t.count(used)
	}
	if len(t.text) == 0 { // What the agent said before a call that it only announced is no answer either.
		for _, id := range slices.Sorted(maps.Keys(t.calls)) {
			t.show(t.calls[id])
		}
	}
	last := string(t.text[t.lastPiece:])
	if begins(last, t.dialect.ErrorPrefix) {
		t.text = t.text[:t.lastPiece]
		t.printError(agent.Prompting, 0, strings.TrimPrefix(last, t.dialect.ErrorPrefix))
	}
	t.endMessage()
	t.reason = cmp.Or(reply.Reason, "none")
	t.print(agent.ACPEvent{Type: agent.ACPEnd, Reason: t.reason})
}

func (t *transcript) endedWell() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reason == agent.EndTurn && !t.failed
}

func (t *transcript) fail(stage agent.Stage, code int, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.printError(stage, code, text)
}

func (t *transcript) printError(stage agent.Stage, code int, text string) {
	t.endMessage()
	t.failed = true
	t.print(agent.ACPEvent{Type: agent.ACPError, Stage: stage, Code: code, Text: text})
}

// close prints what is left, and nothing after that.
func (t *transcript) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endMessage()
	t.closed = true
}
