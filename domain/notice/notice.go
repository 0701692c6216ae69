// Package notice describes what people are told, who receives it, and in which order it is sent. Package rules says which events
// become notices.
package notice

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"agentsctl/domain/event"
)

// Type is the kind of a notice, by which a receiver chooses what it gets.
type Type string

// The types of notice.
const (
	NeedsYou     Type = "needs_you"
	Errored      Type = "errored"
	Complete     Type = "complete"
	TerminalDown Type = "terminal_down"
	AgentPaused  Type = "agent_paused"
)

// Types lists them all.
func Types() []Type { return []Type{NeedsYou, Errored, Complete, TerminalDown, AgentPaused} }

// Notice is one thing that people are told. It is stored with its event and refers to no other record, so it can still be sent
// after its plan is deleted.
type Notice struct {
	// ID is the same each time that the notice is sent, and for every receiver.
	ID   string `json:"id"`
	Type Type   `json:"type"`
	// Owner is a plan's id, an issue's key or a terminal's name.
	Owner string `json:"owner"`
	// Name and Message may hold text that an agent or a stranger wrote. Remedy never does.
	Name    string `json:"name"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	// URL is the page of an issue or its pull request.
	URL string    `json:"url"`
	At  time.Time `json:"at"`
}

// These limit a notice's texts, in bytes. The whole message stays in the plan's events, or in the comment.
const maxName, maxMessage = 256, 16 << 10

// For completes a notice of an event. The id is not the event's number, because a cluster that is restored from a backup may use
// a number again.
func (n Notice) For(e event.Event) Notice {
	n.At = e.At
	n.ID = digest(n.Owner, string(e.Type), e.At.UTC().Format(time.RFC3339Nano), e.Message)
	n.Name = strings.Join(strings.Fields(Fit(n.Name, maxName)), " ")
	n.Message = Fit(strings.TrimSpace(n.Message), maxMessage)
	return n
}

// Trial returns a notice with which a person tries a receiver. It is of a type that the receiver takes.
func Trial(r Receiver, now time.Time) Notice {
	n := Notice{Type: Complete, Owner: "test", Name: "agentsctl notify test", Message: "This is a test. Nothing has happened."}
	if !r.Wants(n.Type) {
		n.Type = r.Events[0]
	}
	return n.For(event.Event{At: now})
}

const cutMark = "\n[cut to fit]\n"

// Fit returns valid UTF-8 of at most limit bytes. It cuts the middle out of a longer text, since a question or a cause is as often
// at the end as at the start.
func Fit(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	half := (limit - len(cutMark)) / 2
	return strings.ToValidUTF8(text[:half], "") + cutMark + strings.ToValidUTF8(text[len(text)-half:], "")
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}
