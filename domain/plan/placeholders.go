package plan

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

const messageSuffix = ".message"

// placeholder matches {{.name}}, {{.steps.NAME.message}}, and {{"{{"}} for the braces themselves. Any other braces
// are text: prompts often quote templates of other tools.
var placeholder = regexp.MustCompile(`\{\{\s*(?:\.(` + argName + `)|\.steps\.([^{}\n]*?)|"\{\{")\s*\}\}`)

// readPrompt reads a text that may have placeholders.
func (p *parser) readPrompt(v document.Value, earlier stepNames) string {
	prompt, args := v.NonBlankText(), p.Settings.Args
	size := len(prompt)
	for _, match := range placeholder.FindAllStringSubmatch(prompt, -1) {
		arg, ofStep := match[1], match[2]
		value, known := args[arg]
		size += len(value) - len(match[0])
		step, isMessage := strings.CutSuffix(ofStep, messageSuffix)
		switch {
		case isMessage && !earlier[step]:
			earlier.require(v, match[0], step)
		case ofStep != "" && !isMessage:
			v.Failf(`the prompt uses %s, but a step has only a message; write {{.steps.NAME.message}}, or {{"{{"}} for plain braces`, match[0])
		case arg != "" && !known:
			refuseArg(v, arg, args)
		default:
			continue
		}
		return ""
	}
	if size > run.MaxPrompt {
		v.Failf("the prompt passes the limit of 1 MiB; put the long part in a file of the source, and name that")
	}
	return prompt
}

func refuseArg(v document.Value, name string, args map[string]string) {
	if near, ok := document.Nearest(name, slices.Collect(maps.Keys(args))); ok {
		v.Failf("the prompt uses {{.%s}}, which has no value; did you mean {{.%s}}?", name, near)
	} else {
		v.Failf(`the prompt uses {{.%s}}, which has no value; add it under args, pass --arg %s=..., or write {{"{{"}} for plain braces`, name, name)
	}
}

// readScript refuses a script that expects a message to be filled in. An agent's text must never become part of a shell line.
func readScript(v document.Value) string {
	script := v.NonBlankText()
	for _, match := range placeholder.FindAllStringSubmatch(script, -1) {
		if step, isMessage := strings.CutSuffix(match[2], messageSuffix); isMessage {
			v.Failf(`a message is never put into a script; in place of %s, read the file "$%s/%s"`, match[0], run.StepsVariable, step)
			break
		}
	}
	return script
}

var errPromptTooLong = errors.New("with the messages of earlier steps, its prompt passes the limit of 1 MiB; have it read them from $" + run.StepsVariable)

// fill replaces placeholders in one pass, so that braces in an argument or a message stay text.
func (m *Machine) fill(text string) (string, error) {
	args, size := m.settings().Args, len(text)
	var messages map[string]string
	filled := placeholder.ReplaceAllStringFunc(text, func(written string) string {
		match, value := placeholder.FindStringSubmatch(written), written
		switch step, isMessage := strings.CutSuffix(match[2], messageSuffix); {
		case size > run.MaxPrompt+len(text):
		case match[1] != "":
			value = args[match[1]]
		case isMessage:
			if messages == nil {
				messages = m.messagesByName()
			}
			if message, known := messages[step]; known { // In a plan of an earlier release, it was plain text.
				value = message
			}
		case !strings.Contains(written, ".steps."):
			value = "{{"
		}
		size += len(value) - len(written)
		return value
	})
	if size > run.MaxPrompt {
		return "", errPromptTooLong
	}
	return filled, nil
}

// goal returns the plan's goal, with its arguments.
func (m *Machine) goal() string {
	goal, _ := m.fill(m.settings().Goal) // It has no messages, so its size was checked when it was read.
	return goal
}
