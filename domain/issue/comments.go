package issue

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"agentsctl/domain/container"
	"agentsctl/domain/run"
)

func (m *Machine) say(p phrase, args ...any) string { return p.in(m.project().Locale, args...) }

// notice formats the start of a comment that comes from the controller, and not from an agent.
func (m *Machine) notice(p phrase, args ...any) string { return "[worker] " + m.say(p, args...) }

// ticks returns a run of backticks that is longer than any run in text, so that text cannot close it.
func ticks(text string, least int) string {
	longest, current := 0, 0
	for _, c := range text {
		current++
		if c != '`' {
			current = 0
		}
		longest = max(longest, current)
	}
	return strings.Repeat("`", max(least, longest+1))
}

// inline formats a name as inline code in Markdown.
func inline(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	mark := ticks(text, 1)
	if len(mark) > 1 {
		text = " " + text + " "
	}
	return mark + text + mark
}

// fenced formats a program's output as a code block in Markdown.
func fenced(text string) string {
	if text == "" {
		return ""
	}
	return ticks(text, 3) + "\n" + text + "\n" + ticks(text, 3)
}

// short writes a duration as people do: 2m, not 2m0s.
func short(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func (m *Machine) startNotice(r run.Run, turn Turn) []string {
	thread, usual := m.say(threadNew), m.say(byDefault)
	switch {
	case turn.Continues != "":
		thread = m.say(threadContinued)
	case !turn.Kind.HasThreads():
		thread = m.say(threadNone)
	case turn.Cause != "":
		thread = m.say(threadRebuilt, m.say(causes[turn.Cause]))
	}
	opening := started
	if turn.Retry {
		opening = resumed
	}
	notes := []string{m.notice(opening, turn.Round) + m.say(settingsOfRun,
		r.ID(), turn.Agent, cmp.Or(turn.Model, usual), cmp.Or(turn.Effort, usual), cmp.Or(turn.Tier, usual), r.Terminal, thread)}
	if c := r.Container; c.ID != "" {
		notes = append(notes, m.say(contained, c.ID, inline(c.Image)))
	}
	if c := r.Container; c.Ignored != "" {
		notes = append(notes, m.say(configIgnored, inline(c.Ignored), inline(container.AcceptCommand(c.Resource))))
	}
	if r.Adopted {
		notes = append(notes, m.say(adopted))
	}
	if r.Fenced > 0 {
		notes = append(notes, m.say(refenced, r.Dir()))
	}
	return append(notes, turn.Withheld.in(m.project().Locale))
}

func (m *Machine) exitCode(r run.Run) string {
	if r.Result.ExitCode == nil {
		return m.say(unknown)
	}
	return strconv.Itoa(*r.Result.ExitCode)
}

func (m *Machine) resultComment(r run.Run, turn Turn, tagged bool) []string {
	comment := []string{"[" + turn.Agent + "] " + m.say(resultOfRun, turn.Round, m.exitCode(r), r.ID(), r.Terminal), r.Result.Message}
	if !tagged {
		comment = append(comment, m.say(tagMissing))
	}
	if len(r.Result.Denied) > 0 {
		comment = append(comment, m.say(denied), fenced(strings.Join(r.Result.Denied, "\n")))
	}
	return comment
}

// failure returns the comment about a failed run. next says what happens now.
func (m *Machine) failure(r run.Run, next ...string) []string {
	opening := m.notice(failed, r.ID(), r.Terminal, r.Result.Class, m.exitCode(r), m.Issue.Retries)
	comment := []string{opening, fenced(r.Result.Detail)}
	if words := r.Result.LastWords(); words != "" && r.Agent != "" {
		comment = append(comment, m.say(lastMessage), fenced(fit(words, keptBytes)))
	}
	return append(comment, next...)
}

// remedy says what a person can do about a failure that is handed to them.
func (m *Machine) remedy(r run.Run, turn Turn) []string {
	switch class := r.Result.Class; {
	case class.IsCutOff():
		return []string{m.say(noRetryLeft)}
	case class == run.Timeout:
		return []string{m.say(overBudget, short(turn.Budget))}
	case class == run.Auth:
		return []string{m.say(fixLogin, turn.Agent, r.Terminal)}
	case class == run.Env && len(turn.Groups) > 0:
		return []string{m.say(fixEnv, r.Terminal), m.say(groupsShut, inline(strings.Join(turn.Groups, ", ")), inline(m.project().States.Waiting))}
	case class == run.Env:
		return []string{m.say(fixEnv, r.Terminal)}
	}
	return []string{m.say(seeLog, inline("agentsctl logs "+r.ID()))}
}
