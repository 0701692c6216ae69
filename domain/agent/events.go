package agent

import (
	"slices"
	"strings"

	"agentsctl/domain/run"
)

const maxDenied = 10

// deny keeps the first few refusals.
func deny(report *run.Report, action string) {
	if len(report.Denied) == maxDenied {
		action = "and more"
	}
	if len(report.Denied) <= maxDenied {
		report.Denied = append(report.Denied, action)
	}
}

// DenyEach records refusals that were found in the output of an agent's tools. An event may quote that more than once.
func DenyEach(report *run.Report, lines []string) {
	for _, line := range lines {
		if !slices.Contains(report.Denied, brief(line)) {
			deny(report, brief(line))
		}
	}
}

// brief shortens a command or a path to one line.
func brief(text string) string {
	const width = 200
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return string(runes)
}

// phrase is a piece of text that identifies the class of a CLI's error.
type phrase struct {
	text  string
	class run.Class
}

func classOf(text string, phrases []phrase) run.Class {
	for _, p := range phrases {
		if strings.Contains(text, p.text) {
			return p.class
		}
	}
	return ""
}
