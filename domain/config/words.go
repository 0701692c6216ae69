package config

import (
	"fmt"
	"strings"

	"agentsctl/domain/agent"
)

// InWords lists things as a sentence does: "a, b or c".
func InWords(things []string, conjunction string) string {
	last := len(things) - 1
	if last < 1 {
		return strings.Join(things, "")
	}
	return strings.Join(things[:last], ", ") + " " + conjunction + " " + things[last]
}

// AgentChoices lists, for an error's advice, the settings that name an agent which exists by default.
func AgentChoices() string { return choices("agent", agent.DefaultKinds()) }

func choices[Word ~string](key string, values []Word) string {
	var settings []string
	for _, value := range values {
		settings = append(settings, fmt.Sprintf("`%s: %s`", key, value))
	}
	return InWords(settings, "or")
}
