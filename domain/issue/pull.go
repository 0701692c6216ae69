package issue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/event"
	"agentsctl/domain/work"
)

// Pull is the issue's last pull request.
type Pull struct {
	PullRequest
	// Forge is the repository that Number belongs to.
	Forge string `json:"forge,omitempty"`
	// Commit is the last commit that was pushed, and At is when it was offered.
	Commit string    `json:"commit,omitempty"`
	At     time.Time `json:"at,omitzero"`
	// Feedback lists the failed checks and the change requests. Withheld counts the change requests of people who are not
	// trusted.
	Feedback []Feedback `json:"feedback,omitempty"`
	Withheld int        `json:"withheld,omitempty"`
	// Answered has the ids of the change requests that a push has followed. A forge shows them until their authors approve.
	Answered []string `json:"answered,omitempty"`
}

// Feedback is a failed check or a change request.
type Feedback struct {
	ID string `json:"id"`
	// Check is the name of a failed check. For a change request, Author is set instead.
	Check  string `json:"check,omitempty"`
	Author string `json:"author,omitempty"`
	// Text is worded for the agent.
	Text string `json:"text"`
	// Handled says that this feedback has already moved the issue. Each piece of feedback does so only once.
	Handled bool `json:"heeded,omitempty"`
}

// These limit how much feedback is kept. Change requests beyond the limit wait for the next push.
const (
	maxCheck    = 2 << 10
	maxChecks   = 20
	maxRequest  = 32 << 10
	maxRequests = 3
)

// Watch identifies an open pull request to the code that polls the forge.
type Watch struct {
	Number int       `json:"number"`
	Since  time.Time `json:"since"`
}

// Due returns when to inspect the pull request again. This is needed because the forge's list of changes does not show the
// results of checks. The older the push, the longer the interval.
func (w Watch) Due(looked time.Time, poll time.Duration) time.Time {
	const share = 8
	return looked.Add(min(looked.Sub(w.Since)/share, latestLook*poll))
}

// Has reports whether number, on the project's forge, is the issue's pull request.
func (m *Machine) Has(number int) bool {
	p, settings := m.Issue.Pull, m.project().PullRequest
	return settings != nil && p.Number == number && p.State != PullMerged && strings.EqualFold(p.Forge, settings.Forge.String())
}

func (m *Machine) watches() bool { return m.Issue.Pull.State == PullOpen && m.Has(m.Issue.Pull.Number) }

// Inspected handles the result of inspecting the issue's pull request.
func (m *Machine) Inspected(seen Inspection) {
	p := &m.Issue.Pull
	if !m.Has(seen.Number) {
		return
	}
	switch was := p.State; {
	case seen.State == PullMerged:
		m.merged(seen.Head)
	case seen.State == PullOpen:
		p.State = PullOpen
		m.updateFeedback(seen)
	case was == PullOpen:
		m.closed()
	}
	m.Settle()
}

func (m *Machine) updateFeedback(seen Inspection) {
	p := &m.Issue.Pull
	before, state := p.Feedback, m.Issue.expectedItem().State
	p.Feedback, p.Withheld = nil, 0
	// Checks count only on our own commit. Any other head is from before our push, or from a person who has taken over the
	// branch.
	if seen.Head == p.Commit {
		for _, c := range seen.Failed[:min(len(seen.Failed), maxChecks)] {
			p.Feedback = append(p.Feedback, c.feedback())
		}
	}
	for room := len(p.Feedback) + maxRequests; len(seen.Requests) > 0; seen.Requests = seen.Requests[1:] {
		if r := seen.Requests[0]; !r.Trusted {
			p.Withheld++
		} else if len(p.Feedback) < room && !slices.Contains(p.Answered, r.ID) {
			p.Feedback = append(p.Feedback, r.feedback())
		}
	}
	for _, old := range before {
		if n := slices.IndexFunc(p.Feedback, func(f Feedback) bool { return f.ID == old.ID }); n >= 0 {
			p.Feedback[n].Handled = old.Handled
		} else if old.Handled && state == Todo { // The agent is still to be told why it was sent back.
			p.Feedback = append(p.Feedback, old)
		}
	}
}

func (c Check) feedback() Feedback {
	name := fit(c.Name, maxTitle)
	return Feedback{ID: "check " + name, Check: name, Text: fit("## Failed check: "+name+"\n\n"+strings.TrimSpace(c.URL+"\n"+c.Detail), maxCheck)}
}

func (r ChangeRequest) feedback() Feedback {
	parts := []string{strings.TrimSpace("## Changes requested by " + r.Author + "\n\n" + r.Body)}
	for _, remark := range r.Remarks {
		parts = append(parts, fmt.Sprintf("On %s:\n%s", strings.TrimSuffix(fmt.Sprintf("%s, line %d", remark.Path, remark.Line), ", line 0"), remark.Body))
	}
	return Feedback{ID: r.ID, Author: fit(r.Author, maxTitle), Text: fit(strings.Join(parts, "\n\n"), maxRequest)}
}

// answer drops the feedback that a push has dealt with: the given change requests, and all checks. Checks start afresh even if
// the push brought no new commit.
func (p *Pull) answer(ids []string) {
	p.Feedback = slices.DeleteFunc(p.Feedback, func(f Feedback) bool { return f.Check != "" || slices.Contains(ids, f.ID) })
	p.Answered = append(p.Answered, ids...)
}

// handleFeedback sends an issue in review back to its agent, or to a person once that has been done too often.
func (m *Machine) handleFeedback() {
	i, p := &m.Issue, &m.Issue.Pull
	if !slices.ContainsFunc(p.Feedback, func(f Feedback) bool { return !f.Handled }) {
		return
	}
	_, routed := m.project().Routes[i.Account]
	if !routed || !m.watches() || i.Item.State != Review || len(i.Outbox) > 0 || i.Offer != nil || i.Halted || i.Request.Activity != work.Idle {
		return
	}
	var list []string
	for n, f := range p.Feedback {
		p.Feedback[n].Handled = true
		if f.Check != "" {
			list = append(list, "- "+m.say(checkFailed, inline(f.Check)))
		} else {
			list = append(list, "- "+m.say(changesRequested, inline(f.Author)))
		}
	}
	comment, most := []string{m.notice(pullNeedsWork, p.Number), strings.Join(list, "\n")}, m.project().PullRequest.MaxFixes
	if i.Spent.Fixes >= most {
		m.handOver(m.noticeKey(), Waiting, append(comment, m.say(tooManyFixes, most))...)
		return
	}
	i.Spent.Fixes++
	i.Unvetted = false // The pinned text is used. The tracker's history would show only our own move, which proves nothing.
	m.post(m.noticeKey(), StateChange{To: Todo, Assignee: i.Account}, append(comment, m.say(fixing, i.Spent.Fixes, most))...)
	m.queued(fmt.Sprintf("sent back by its pull request (%d/%d)", i.Spent.Fixes, most))
}

// giveUpWork cancels the issue's current and pending work, because the pull request has ended.
func (m *Machine) giveUpWork() {
	i := &m.Issue
	i.Again = nil
	i.Retries = 0
	i.Ready = Ready{}
	if i.Offer != nil {
		i.Offer.Dropped = true
	}
	m.stopRun(Overruled{})
}

// merged handles the merge of the pull request. head is the commit that was merged, if the forge has said which.
func (m *Machine) merged(head string) {
	i, p := &m.Issue, &m.Issue.Pull
	i.Merged, i.Landed, i.Refusal = true, cmp.Or(head, p.Commit), ""
	*p = Pull{PullRequest: PullRequest{Number: p.Number, URL: p.URL, State: PullMerged}, Forge: p.Forge}
	for n := range i.Workspaces {
		i.Workspaces[n].Pushed = "" // The branch may be deleted, and begun anew.
	}
	m.giveUpWork()
	var move StateChange
	if !i.expectedItem().State.Closed() {
		move.To = Done
	}
	i.workspace(i.Current).Merged = i.Workspace().own()
	m.Emit(event.IssueMerged, "pull request %s was merged", p.URL)
	m.post(m.noticeKey(), move, m.notice(pullMerged, p.Number, p.URL))
}

// closed handles a pull request that was closed without a merge. An issue that a person has sent back since is left alone,
// because they want another try.
func (m *Machine) closed() {
	i, p := &m.Issue, &m.Issue.Pull
	p.State, p.Feedback = PullClosed, nil
	m.Emit(event.Warning, "pull request %s was closed without a merge", p.URL)
	if state := i.expectedItem().State; state == Review || i.Spent.Fixes > 0 && (state == Todo || state == InProgress) {
		m.giveUpWork()
		m.handOver(m.noticeKey(), Waiting, m.notice(pullClosed, p.Number, p.URL))
	}
}

// feedbackFor returns the part of the prompt with the feedback on the pull request that the turn's thread has not yet seen.
func (m *Machine) feedbackFor(turn *Turn, unseen func(digest string) bool) string {
	i, p := m.Issue, m.Issue.Pull
	if !m.watches() {
		p = Pull{}
	}
	var parts []string
	if i.Refusal != "" {
		parts = append(parts, "## Your last finished round was not delivered\n\n"+fenced(i.Refusal)+"\n\n"+
			"Put that right if you can, and finish with [review]. If a commit that is not yet pushed is the cause, change that commit: "+
			"a further one does not undo it. If only a person can put it right, say so with [blocked].")
	}
	if len(i.Ready.Advice) > 0 && i.Ready.Workspace == turn.Workspace {
		parts = append(parts, "## Deal with this first\n\n"+fenced(strings.Join(i.Ready.Advice, "\n\n")))
	}
	for _, f := range p.Feedback {
		if f.Check == "" {
			turn.Answers = append(turn.Answers, f.ID)
		}
		if unseen(digest(f.Text, p.At.String())) {
			parts = append(parts, f.Text)
		}
	}
	if p.Withheld > 0 && unseen(digest(p.URL, fmt.Sprint(p.Withheld))) {
		turn.Withheld.Comments += p.Withheld
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.TrimSpace("# Your pull request needs work\n\n"+p.URL) + "\n\n" + strings.Join(parts, "\n\n")
}
