package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"agentsctl/domain/fault"
	"agentsctl/domain/lazy"
)

const (
	// maxReport bounds what one step says in a commit's message. Once maxReports bytes are said, later steps are only named.
	maxReport  = 4 << 10
	maxReports = 16 << 10
	// maxMessage bounds a person's own message, which is stored with the plan.
	maxMessage = 64 << 10
)

// checkMessage refuses a message that would not be used, or that git would not take.
func checkMessage(options ApplyOptions) error {
	switch message := options.Message; {
	case message == "":
		return nil
	case options.Branch == "":
		return fault.New(fault.Invalid, "--message is for the commit on a branch, and copying files makes no commit; add --branch NAME, or leave it out")
	case strings.TrimSpace(message) == "" || strings.Contains(message, "\x00") || len(message) > maxMessage:
		return fault.New(fault.Invalid, "a commit's message must be text, of at most %d KiB; give another", maxMessage>>10)
	}
	return nil
}

// commitMessage returns the message for the commit of what the steps left uncommitted. A person's own is taken as it is.
func (m *Machine) commitMessage(options ApplyOptions) string {
	if options.Message != "" {
		return strings.TrimSpace(options.Message) + "\n"
	}
	paragraphs := slices.Concat([]string{m.Plan.Name}, m.agentReports(), []string{m.provenance()})
	// The whole is defused, since a keyword at the end of one part could meet a number at the start of the next.
	return defuse(strings.Join(paragraphs, "\n\n"))
}

// provenance names the plan and its steps, in lines that each end in a newline.
func (m *Machine) provenance() string {
	text := fmt.Sprintf("Made by agentsctl plan %s.\n", m.Plan.ID)
	if done := m.stepNames(0, m.Plan.NextStep()); len(done) > 0 {
		text += "Steps: " + NameSome(done) + "\n"
	}
	if unfinished := m.DescribeUnfinished(); len(unfinished) > 0 {
		text += "Not complete: " + NameSome(unfinished) + "\n"
	}
	return text
}

// agentReports returns the last message of each agent step that is complete, after the step's name if there are several.
func (m *Machine) agentReports() (reports []string) {
	var names []string
	for i, size := 0, 0; i < m.Plan.NextStep() && size < maxReports; i++ {
		step := m.stepAt(i)
		if report := plainReport(step.Message); step.Spec.Agent != "" && report != "" {
			names, reports = append(names, step.Spec.Name), append(reports, report)
			size += len(report)
		}
	}
	if len(reports) > 1 {
		for i, name := range names {
			reports[i] = name + ":\n" + reports[i]
		}
	}
	return reports
}

// plainReport shortens an agent's message, and drops its control codes, which `git log` would pass to a TTY.
func plainReport(message string) string {
	if len(message) > maxReport {
		message = strings.ToValidUTF8(message[:maxReport], "") + " [...]"
	}
	return strings.TrimSpace(strings.Map(func(c rune) rune {
		if c != '\n' && c != '\t' && unicode.In(c, unicode.Cc, unicode.Bidi_Control) {
			return -1
		}
		return c
	}, message))
}

var (
	// closingKeyword matches the words with which a commit closes or reopens an issue on GitHub, Gitea or GitLab.
	closingKeyword = lazy.Regexp(`(?i)(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|reopen(?:s|ed)?|implement(?:s|ed|ing)?)\b`)
	// issueReference matches a reference that follows such a word.
	issueReference = lazy.Regexp(`(?i)^(?:[#!]\d|[\s\pZ:]+(?:issues?\s+)?(?:[\w./-]*[#!]\d|gh-\d|\S*/(?:issues|pulls?|work_items)/\d))`)
	mention        = lazy.Regexp(`\B@\b`)
)

// defuse keeps a commit's message from closing an issue or notifying a person. "Fixes #7" becomes "Fixes, see #7", which still links.
func defuse(message string) string {
	var defused strings.Builder
	done := 0
	for _, keyword := range closingKeyword().FindAllStringIndex(message, -1) {
		if end := keyword[1]; issueReference().MatchString(message[end:]) {
			defused.WriteString(message[done:end] + ", see")
			done = end
		}
	}
	const zeroWidthSpace = "\u200b"
	return mention().ReplaceAllString(defused.String()+message[done:], "@"+zeroWidthSpace)
}
