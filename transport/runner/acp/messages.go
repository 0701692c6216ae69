package acp

import (
	sdk "github.com/coder/acp-go-sdk"

	"agentsctl/domain/agent"
)

// These types have only the fields that the client uses. The SDK's own types refuse a whole message for one field that they do
// not expect, and agents stray from the schema.

type request interface {
	initializeRequest | openRequest | sessionRequest
}

type initializeRequest struct {
	Version      int      `json:"protocolVersion"`
	Capabilities struct{} `json:"clientCapabilities"`
}

type initializeReply struct {
	Version      int `json:"protocolVersion"`
	Capabilities struct {
		Load     bool `json:"loadSession"`
		Sessions struct {
			Resume *struct{} `json:"resume"`
		} `json:"sessionCapabilities"`
	} `json:"agentCapabilities"`
}

// openRequest begins a session, or continues one.
type openRequest struct {
	Session string   `json:"sessionId,omitempty"`
	Dir     string   `json:"cwd"`
	Servers []server `json:"mcpServers"`
}

type server struct {
	Name    string            `json:"name"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     []sdk.EnvVariable `json:"env"`
}

// sessionRequest is any request within a session. Each method takes some of its fields.
type sessionRequest struct {
	Session string    `json:"sessionId"`
	Prompt  []content `json:"prompt,omitempty"`
	Option  string    `json:"configId,omitempty"`
	Value   string    `json:"value,omitempty"`
	Model   string    `json:"modelId,omitempty"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type session struct {
	ID      string   `json:"sessionId"`
	Options []option `json:"configOptions"`
	// Models is set by an agent that takes its model by setModel, which came before the options.
	Models *struct{} `json:"models"`
}

const (
	setModel       = "session/set_model"
	modelCategory  = "model"
	effortCategory = "thought_level"
)

// option is a setting of a session. Each of its choices is a value, or a group with further choices.
type option struct {
	ID       string   `json:"id"`
	Category string   `json:"category"`
	Value    string   `json:"value"`
	Choices  []option `json:"options"`
}

func (s session) option(category string) (option, bool) {
	for _, o := range s.Options {
		if o.Category == category {
			return o, true
		}
	}
	return option{}, false
}

func values(choices []option) (all []string) {
	for _, c := range choices {
		if c.Value != "" {
			all = append(all, c.Value)
		}
		all = append(all, values(c.Choices)...)
	}
	return all
}

type promptReply struct {
	Reason string         `json:"stopReason"`
	Usage  agent.ACPUsage `json:"usage"`
}

type update struct {
	Type string `json:"sessionUpdate"`
	// Content is a piece of a message. A tool call's content is a list, and is not read.
	Content content `json:"content"`
	// Message is the id of the message that the piece belongs to, if the agent gives one.
	Message string `json:"messageId"`
	toolCall
	// Context is how many tokens the session's context holds.
	Context int64 `json:"used"`
	Cost    *struct {
		Amount   float64 `json:"amount"`
		Currency string  `json:"currency"`
	} `json:"cost"`
	Meta struct {
		// Usage is that of one call to the model.
		Usage agent.ACPUsage `json:"usage"`
		// Reset says that the model's reply broke off, and begins again with this piece.
		Reset bool `json:"reset"`
	} `json:"_meta"`
}

type toolCall struct {
	ID     string             `json:"toolCallId"`
	Title  string             `json:"title"`
	Kind   sdk.ToolKind       `json:"kind,omitempty"`
	Status sdk.ToolCallStatus `json:"status,omitempty"`
	Input  struct {
		Command string `json:"command"`
	} `json:"rawInput"`
}
