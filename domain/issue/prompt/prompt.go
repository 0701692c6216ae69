// Package prompt writes the prompts for an issue's agent. People's text is only ever data to a template, so nothing in that text
// is expanded.
package prompt

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"agentsctl/domain/run"
)

// Protocol tells an agent how to answer.
const Protocol = `Your final message is posted as a comment on the issue. Begin its first line with one of these tags:
[review]   The work is done, and a person should review it.
[question] You need an answer in order to go on. Ask it in the message.
[blocked]  Something that only a person can fix is in the way. Say what.
[progress] Part of the work is done. Say what is left; you will be started again at once.
Nobody reads anything but that message, and nobody can answer before you end.`

// Facts is what a template may use.
type Facts struct {
	Key, Title, Description, URL string
	Labels                       []string
	// Comments are those that the thread has not seen, oldest first.
	Comments []Comment
	Round    int
	// Note says what became of the last run. For a new thread, it says why the thread is new and what came before.
	Note string
	// Withheld says what was left out, and why.
	Withheld string
	// Feedback is what the pull request needs.
	Feedback string
	// Pushes says that finished work is pushed for the agent.
	Pushes bool
	// Edited says that the title or the description has changed since the thread saw them.
	Edited bool
}

// Comment is a comment by a trusted person.
type Comment struct{ Author, Body string }

// Protocol returns the instructions on how to answer, for a template to place. If the template does not use them, they come
// before its text.
func (f Facts) Protocol() string {
	if f.Pushes {
		return Protocol + "\nAfter [review], your work is committed and pushed for you, and your message describes its pull request. Stay on this branch, and do not push."
	}
	return Protocol
}

const (
	item = `# {{.Title}}
{{with .Description}}
{{.}}
{{end}}`

	comments = `{{range .Comments}}
## Comment from {{.Author}}

{{.Body}}
{{end}}{{with .Feedback}}
{{.}}
{{end}}`

	first = item + comments

	later = `{{if .Edited}}The issue was edited, and now reads:

` + item + `{{end}}` + comments + `{{if not (or .Comments .Feedback)}}There are no new comments. Go on with the work.
{{end}}`
)

// First returns the prompt of a new thread, from a project's own template if it has one.
func First(own string, facts Facts) (string, error) {
	return compose(cmp.Or(own, first), "You are working on "+facts.Key+", an issue in an issue tracker.", facts.Protocol(), facts)
}

// Later returns the prompt of a thread that is continued.
func Later(facts Facts) (string, error) {
	const reminder = "As before, begin your final message with [review], [question], [blocked] or [progress]."
	return compose(later, fmt.Sprintf("This is round %d of your work on %s.", facts.Round, facts.Key), reminder, facts)
}

// compose renders a template, and adds whatever an agent must know that the template leaves out. Our own words come first, or
// Claude Code would run a title such as "/usage" as a command.
func compose(text, opening, protocol string, facts Facts) (string, error) {
	parsed, err := template.New("prompt").Parse(text)
	if err != nil {
		return "", err
	}
	var body limitedBuilder
	if err := parsed.Execute(&body, facts); err != nil {
		return "", err
	}
	parts := []string{opening}
	for _, needed := range [...]struct{ field, text string }{{".Protocol", protocol}, {".Note", facts.Note}, {".Withheld", facts.Withheld}, {".Feedback", facts.Feedback}} {
		if needed.text != "" && !strings.Contains(text, needed.field) {
			parts = append(parts, needed.text)
		}
	}
	whole := strings.Join(append(parts, strings.TrimSpace(body.String())), "\n\n") + "\n"
	if len(whole) > run.MaxPrompt {
		return "", errTooLong
	}
	return whole, nil
}

var errTooLong = errors.New("the prompt passes the limit of 1 MiB")

// limitedBuilder fails once its text passes run.MaxPrompt, which stops a template that produces output without end.
type limitedBuilder struct{ strings.Builder }

func (p *limitedBuilder) Write(text []byte) (int, error) {
	if p.Len()+len(text) > run.MaxPrompt {
		return 0, errTooLong
	}
	return p.Builder.Write(text)
}

// Check returns what is wrong with a project's template. It renders the template twice: with every fact set, and with none.
func Check(own string) error {
	const x = "x"
	full := Facts{Key: x, Title: x, Description: x, URL: x, Labels: []string{x}, Comments: []Comment{{x, x}}, Round: 1, Note: x, Withheld: x, Feedback: x}
	for _, facts := range []Facts{full, {}} {
		if _, err := First(own, facts); err != nil {
			return fmt.Errorf("%w; a prompt can use .Key, .Title, .Description, .URL, .Labels, .Round, .Protocol, .Note, .Withheld, .Feedback, "+
				"and .Comments, each with .Author and .Body", err)
		}
	}
	return nil
}
