package plan

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/document"
)

// TaskRetries is what a Task has unless a person says otherwise.
const TaskRetries = 3

// taskNameLength is the most characters of a prompt that name its plan.
const taskNameLength = 50

// Task is a plan of one step, as `agentsctl do` gives it.
type Task struct {
	Prompt, Agent, Verify, Source string
	Retries                       int
}

// File returns the task as a plan file, so that it is read and checked like any other. Its prompt is plain text, with no placeholders.
func (t Task) File() document.File {
	type step struct {
		Name    string `json:"name"`
		Prompt  string `json:"prompt"`
		Verify  string `json:"verify,omitempty"`
		Retries int    `json:"retries"`
	}
	file := struct {
		Name   string `json:"name"`
		Source string `json:"source"`
		Agent  string `json:"agent"`
		Steps  []step `json:"steps"`
	}{t.name(), t.Source, t.Agent, []step{{"do", strings.ReplaceAll(t.Prompt, "{{", `{{"{{"}}`), t.Verify, t.Retries}}}
	data, _ := json.Marshal(file) // Text and numbers always encode.
	return document.File{Name: "do", Data: []byte(escapeControls(string(data)))}
}

// name returns as many of the prompt's first words as fit.
func (t Task) name() string {
	firstLine, _, _ := strings.Cut(strings.TrimSpace(t.Prompt), "\n")
	name := []rune(strings.Join(strings.FieldsFunc(firstLine, isSpaceOrControl), " "))
	if len(name) <= taskNameLength {
		return cmp.Or(string(name), "do")
	}
	start := string(name[:taskNameLength])
	if end := strings.LastIndexByte(start, ' '); end > 0 {
		start = start[:end]
	}
	return start + "…"
}

func isSpaceOrControl(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }

// escapeControls escapes the characters that JSON allows in a string, and YAML does not. Pasted output can have them.
func escapeControls(encoded string) string {
	var escaped strings.Builder
	for _, c := range encoded {
		if unicode.IsControl(c) || c == '\uFEFF' || c == '\uFFFE' || c == '\uFFFF' {
			fmt.Fprintf(&escaped, `\u%04x`, c)
		} else {
			escaped.WriteRune(c)
		}
	}
	return escaped.String()
}
