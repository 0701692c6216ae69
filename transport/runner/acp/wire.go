package acp

import (
	"bufio"
	"bytes"
	"context"
	stdjson "encoding/json" //nolint:depguard // The SDK names its type.
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	json "github.com/go-json-experiment/json/v1"
)

const (
	// maxLine is the longest message that is read. A longer one holds a tool's output, and is skipped.
	maxLine = 64 << 20
	// maxForSDK is below the length at which the SDK drops the connection.
	maxForSDK = 8 << 20
)

// message is any of the agent's messages, with only the fields that are read before the SDK sees it.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  params          `json:"params"`
}

// params are those of an update, or of a request for permission.
type params struct {
	Session  string   `json:"sessionId"`
	Update   update   `json:"update,omitzero"`
	ToolCall toolCall `json:"toolCall,omitzero"`
	Options  []choice `json:"options,omitempty"`
}

type choice struct {
	ID   sdk.PermissionOptionId   `json:"optionId"`
	Kind sdk.PermissionOptionKind `json:"kind"`
}

// connect starts to read the agent's messages. The client uses only the SDK's connection, and not its typed client, which would
// link every type of the protocol into the runner.
func (t *turn) connect(agent *cli, events, stray io.Writer) {
	t.transcript = &transcript{dialect: t.dialect, out: events, calls: map[string]*openCall{}}
	fromSieve, toSDK := io.Pipe()
	t.conn = sdk.NewConnection(t.answer, agent.in, fromSieve)
	t.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() {
		defer toSDK.Close()
		eachLine(agent.out, func(line []byte) { t.sieve(line, toSDK, stray) })
	}()
}

// sieve takes the updates itself, and passes requests and replies to the SDK. The SDK would queue updates, and drop the connection
// once 1,024 wait, as they do when a long session is loaded.
func (t *turn) sieve(line []byte, toSDK, stray io.Writer) {
	junk, line, m := splitLine(line)
	if len(junk) > 0 {
		fmt.Fprintf(stray, "%s\n", junk)
	}
	switch {
	case m.Method == sdk.ClientMethodSessionUpdate:
		t.transcript.update(m.Params.Session, m.Params.Update)
	case m.ID == nil:
	case m.Method != "" || len(line) > maxForSDK:
		// A request to edit a file holds that file, twice. Only the fields that are read are passed on.
		short, _ := json.Marshal(m)
		fmt.Fprintf(toSDK, "%s\n", short)
	default:
		fmt.Fprintf(toSDK, "%s\n", line)
	}
}

// splitLine separates a message from what was printed before it with no line end, such as a progress bar or the title of a window.
// After a label, as in "sent: ", a message is only quoted by a log, and the whole line is junk.
func splitLine(line []byte) (junk, text []byte, m message) {
	start := bytes.IndexByte(line, '{')
	if start < 0 || start > 0 && strings.IndexByte(" \t:=>", line[start-1]) >= 0 {
		return line, nil, message{}
	}
	_ = json.Unmarshal(line[start:], &m) // A field of another type than expected is left empty; the rest stand.
	if m.Version == "" {
		return line, nil, message{}
	}
	return line[:start], line[start:], m
}

func eachLine(from io.Reader, use func(line []byte)) {
	reader := bufio.NewReaderSize(from, 64<<10)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= maxLine {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		text := bytes.TrimSpace(line)
		if len(text) > 0 && len(line) <= maxLine {
			use(text)
		}
		if err != nil {
			return
		}
		line = line[:0]
	}
}

// permission answers a request for one.
type permission struct {
	Outcome struct {
		Outcome string                 `json:"outcome"`
		Option  sdk.PermissionOptionId `json:"optionId,omitempty"`
	} `json:"outcome"`
}

// answer handles the agent's requests. It prefers to allow a call once, since an agent may write "always" into the person's settings.
func (t *turn) answer(_ context.Context, method string, raw stdjson.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var asked params
	_ = json.Unmarshal(raw, &asked) // The sieve wrote it.
	var given permission
	given.Outcome.Outcome = "cancelled"
	if t.cancelled.Load() {
		return given, nil
	}
	for _, kind := range []sdk.PermissionOptionKind{sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways} {
		for _, option := range asked.Options {
			if option.Kind == kind {
				t.transcript.asked(asked.Session, asked.ToolCall, true)
				given.Outcome.Outcome = "selected"
				given.Outcome.Option = option.ID
				return given, nil
			}
		}
	}
	t.transcript.asked(asked.Session, asked.ToolCall, false)
	return given, nil
}
