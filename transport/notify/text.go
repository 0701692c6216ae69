package notify

import (
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/issue"
	"agentsctl/domain/notice"
	"agentsctl/transport/readable"
)

// jsonLine returns a value as one line of JSON, with no bare control code.
func jsonLine[T notice.Notice | slackMessage](value T) []byte {
	encoded, _ := json.Marshal(value) // Strings and a stored time always encode.
	return []byte(readable.JSON(string(encoded)) + "\n")
}

// headline says what happened. It holds only our own words, an id and names from the config.
func headline(n notice.Notice) string {
	subject := "Plan " + n.Owner
	if issue.IsKey(n.Owner) {
		subject = n.Owner
	}
	switch n.Type {
	case notice.NeedsYou:
		return subject + " needs you"
	case notice.Errored:
		return subject + " failed"
	case notice.TerminalDown:
		return "Terminal " + n.Owner + " is down"
	case notice.AgentPaused:
		return "An agent is paused on " + n.Owner
	default:
		return subject + " is complete"
	}
}

// title is the headline and the name, in one line.
func title(n notice.Notice) string {
	name := strings.Join(strings.Fields(readable.Text(n.Name)), " ")
	if name == "" || name == n.Owner {
		return headline(n)
	}
	return headline(n) + ": " + name
}

// link returns the notice's URL, if that is a web page's. A tracker gave it.
func link(n notice.Notice) string {
	if address, valid := notice.ParseURL(n.URL); valid {
		return address.String()
	}
	return ""
}
