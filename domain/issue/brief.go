package issue

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/issue/prompt"
	"agentsctl/domain/run"
)

// These limit how much of people's text is kept, so that a prompt stays within its size limit.
const (
	maxTitle       = 1 << 10
	maxDescription = 256 << 10
	maxComment     = 64 << 10
	maxComments    = 512 << 10
)

// Text is an issue's title and description.
type Text struct {
	Title       string `json:"title"`
	Description string `json:"description"`
}

func (t Text) fitted() Text { return Text{fit(t.Title, maxTitle), fit(t.Description, maxDescription)} }

func (t Text) digest() string { return digest(t.Title, t.Description) }

// fit makes text safe to store and to pass on. Text that is longer than limit is cut, and marked as cut.
func fit(text string, limit int) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "\x00", "␀")
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "\n[cut to fit]"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// Withheld is what a prompt left out.
type Withheld struct {
	// Comments counts the comments of people who are not trusted. Crowded counts the comments for which there was no room.
	Comments int `json:"comments,omitempty"`
	Crowded  int `json:"crowded,omitempty"`
	// Edit says that an outsider's edit to the issue itself was left out.
	Edit bool `json:"edit,omitempty"`
}

func (w Withheld) in(locale config.Locale) string {
	var notes []string
	if w.Comments > 0 {
		notes = append(notes, withheldComments.in(locale, w.Comments))
	}
	if w.Crowded > 0 {
		notes = append(notes, withheldCrowded.in(locale, w.Crowded))
	}
	if w.Edit {
		notes = append(notes, withheldEdit.in(locale))
	}
	return strings.Join(notes, " ")
}

// beginTurn makes the turn, and the prompt, of an issue that has a reservation.
func (m *Machine) beginTurn(text Text, comments []Comment) {
	i := &m.Issue
	choice, _ := m.nextChoice() // An issue that has a reservation waits for nothing.
	if !m.hasContainer(choice) {
		return
	}
	turn := &Turn{Choice: choice, Workspace: m.workspaceFor(choice)}
	m.chooseThread(turn)
	turn.Withheld.Edit = i.Item.Outsider && text.digest() != i.Vetted
	if turn.Withheld.Edit {
		pinned := m.Stored.Pinned()
		if pinned.digest() != i.Vetted { // A restored store may lack the pinned text.
			i.Unvetted = true
			m.vet(text, Queueing{Trusted: true, Altered: true})
			return
		}
		text = pinned
	}
	i.Runs = max(i.Runs, i.lastReported(comments))
	input, err := m.writePrompt(turn, text, comments)
	if err != nil {
		m.handOverFailure(m.noticeKey(), m.notice(noPrompt), fenced(err.Error()))
		return
	}
	i.Turn, i.Account, m.Changes.Command = turn, choice.Account, new(m.command(*turn, input))
	turn.Title = strings.Join(strings.Fields(text.Title), " ")
	m.advance()
}

// lastReported returns the number of the last run that has a comment on the issue. A restored or new store may know of fewer
// runs. If it reused their numbers, the old comments would be mistaken for those of its own runs.
func (i Issue) lastReported(comments []Comment) (last int) {
	for _, c := range comments {
		_, rest, _ := strings.Cut(c.Key, i.Key+"-")
		digits, _, _ := strings.Cut(rest, ":")
		number, _ := strconv.Atoi(digits)
		last = max(last, number)
	}
	return last
}

// writePrompt returns the prompt, and records in the turn which texts the prompt shows and which it withholds.
func (m *Machine) writePrompt(turn *Turn, text Text, comments []Comment) (string, error) {
	i, seen := m.Issue, map[string]bool{}
	for _, digest := range i.Thread.Seen {
		seen[digest] = turn.Continues != ""
	}
	unseen := func(d string) bool {
		if !seen[d] {
			turn.Shown = append(turn.Shown, d)
		}
		return !seen[d]
	}
	facts := prompt.Facts{
		Key: i.Key, Title: text.Title, Description: text.Description, URL: i.Item.URL, Labels: i.Item.Labels,
		Round: turn.Round, Note: m.note(*turn), Edited: unseen(text.digest()), Feedback: m.feedbackFor(turn, unseen),
		Pushes: m.delivers(*i.workspace(turn.Workspace)),
	}
	room := maxComments
	for _, c := range slices.Backward(comments) {
		switch body := fit(c.Body, maxComment); {
		case c.Key != "" || body == "" || !unseen(digest(c.ID, body, strconv.FormatBool(c.Trusted))):
		case !c.Trusted:
			turn.Withheld.Comments++
		case len(body) > room:
			room = 0
			turn.Withheld.Crowded++
		default:
			room -= len(body)
			facts.Comments = append(facts.Comments, prompt.Comment{Author: fit(c.Author, maxTitle), Body: body})
		}
	}
	slices.Reverse(facts.Comments)
	facts.Withheld = turn.Withheld.in(config.English)
	if turn.Continues != "" {
		return prompt.Later(facts)
	}
	return prompt.First(m.project().Prompt, facts)
}

func (m *Machine) command(turn Turn, input string) run.Command {
	c := m.Stored.Config()
	command := c.Agents[turn.Agent].Invocation()
	command.Input, command.Thread, command.Dir = input, turn.Continues, turn.dir()
	command.Model = turn.Model
	command.Effort = turn.Effort
	command.Tier = turn.Tier
	command.Timeout, command.Stall = turn.Budget, c.Runs.Stall.Duration
	command.Allowance = m.allowance()
	if turn.Continues != "" {
		command.Earlier = m.Issue.Thread.Totals
	}
	command.Env = []string{"AGENTS_ISSUE=" + m.Issue.Key, "AGENTS_MODEL=" + turn.Model, "AGENTS_EFFORT=" + turn.Effort, "AGENTS_TIER=" + turn.Tier}
	return command.Given(c.Agents[turn.Agent].Within(m.project().Access))
}
