package issue

import (
	"slices"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// Offer is a finished round on its way to a pull request: its workspace is pushed, and then its forge is asked.
type Offer struct {
	Run string    `json:"run"`
	At  time.Time `json:"at"`
	// Title is the item's, and Summary the agent's final message.
	Title   string `json:"title"`
	Summary string `json:"summary,omitempty"`
	// Answers has the ids of the feedback that the round knew of.
	Answers []string `json:"answers,omitempty"`
	Pushed  bool     `json:"pushed,omitempty"`
	// Overruled says that it is to move nothing, and Dropped that it is to go no further than it has.
	Overruled bool `json:"overruled,omitempty"`
	Dropped   bool `json:"dropped,omitempty"`
}

const maxSummary = 16 << 10

// delivers reports whether work in a workspace ends in a pull request.
func (m *Machine) delivers(w Workspace) bool { return m.project().PullRequest != nil && !w.Shared }

func (m *Machine) offer(r run.Run, turn Turn) {
	summary := strings.TrimLeft(tagPattern.ReplaceAllString(r.Result.Message, ""), "*_`:")
	m.Issue.Streak = 0
	m.Issue.Offer = &Offer{Run: r.ID(), At: m.Now, Title: turn.Title, Summary: fit(summary, maxSummary), Answers: turn.Answers}
}

// Commit returns the message and the time of a commit of what the agent has left uncommitted.
func (i Issue) Commit() (message string, at time.Time) {
	o, subject := i.Offer, "Work on "+i.Key
	if o == nil {
		return subject + "\n", time.UnixMilli(int64(i.Intent))
	}
	// A merge would close the issue that a title such as "Fix #7" names, and tell whoever it mentions.
	if o.Title != "" && !strings.ContainsAny(o.Title, "#!@") && !strings.Contains(o.Title, "://") {
		subject = o.Title
	}
	return subject + "\n\nWhat run " + o.Run + " left uncommitted.\n", o.At
}

// pursueOffer has the workspace pushed once it is saved. A push that has begun is seen through,
// or a commit of ours on the branch would be taken for a person's.
func (m *Machine) pursueOffer() {
	switch i, o := &m.Issue, m.Issue.Offer; {
	case o == nil || i.Activity != Idle:
	case o.Dropped || i.Item.State.Closed():
		i.Offer = nil
	case !m.delivers(i.Workspace()) && o.Pushed:
		m.endOffer(Review, m.notice(onlyPushed, inline(i.Branch())))
	case !m.delivers(i.Workspace()):
		m.endOffer(Review, m.notice(nothingToOffer))
	case o.Pushed:
	case i.Workspace().Abandoned:
		m.endOffer(Waiting, m.notice(lostUnpushed, i.Workspace().Terminal))
	default:
		m.begin(Pushing)
	}
}

func (m *Machine) pushed(outcome checkpoint.Outcome) {
	i, commit := &m.Issue, outcome.Synced.Commit
	if m.begin(Idle); commit != "" && outcome.Error == nil {
		i.Pull.Commit, i.workspace(i.Current).Pushed, i.Offer.Pushed = commit, commit, true
		m.emit(event.IssuePushed, "pushed %.12s to %s", commit, i.Branch())
	}
	switch w := i.Workspace(); {
	case i.Offer.Dropped:
	case outcome.Error != nil:
		m.emit(event.Warning, "pushing %s failed: %v", i.Branch(), outcome.Error)
		next := m.say(mendPush, inline(w.Dir), w.Terminal)
		if outcome.Error.Reason == "conflict" {
			next += m.say(mergesNext)
		}
		m.endOffer(Waiting, m.notice(notPushed, inline(i.Branch())), fenced(outcome.Error.Message), next)
	case commit == "":
		m.endOffer(Review, m.notice(nothingToOffer))
	}
}

// endOffer tells people what became of the offer, once.
func (m *Machine) endOffer(to State, comment ...string) {
	o := *m.Issue.Offer
	if m.Issue.Offer = nil; o.Overruled {
		m.post(o.Run+":offer"+asideSuffix, Move{}, append(comment, m.say(leftAlone))...)
	} else {
		m.handOver(o.Run+":offer", to, comment...)
	}
}

// proposal is nil unless the forge is to be asked now.
func (m *Machine) proposal() *Proposal {
	i, o := m.Issue, m.Issue.Offer
	if o == nil || !o.Pushed || o.Dropped || m.project().PullRequest == nil {
		return nil
	}
	p := Proposal{Branch: i.Branch(), Key: o.Run, Title: o.Title, Body: []string{o.Summary, m.say(pullFooter, i.Key, i.Item.URL)}}
	if p.Body = slices.DeleteFunc(p.Body, func(part string) bool { return part == "" }); m.watches() {
		p.Number = i.Pull.Number
	}
	return &p
}

// Proposed takes in a forge's answer to a Proposal: a pull request, or why there can be none.
func (m *Machine) Proposed(key string, forge config.Tracker, found PullRequest, refusal *fault.Error) {
	i, p := &m.Issue, &m.Issue.Pull
	if m.proposal() == nil || i.Offer.Run != key || forge != m.project().PullRequest.Forge {
		return
	}
	defer m.Settle()
	if refusal != nil {
		m.endOffer(Waiting, m.notice(notOpened, inline(i.Branch())), fenced(refusal.Message))
		return
	}
	news := pullUpdated
	if !m.watches() || p.Number != found.Number {
		*p, news = Pull{Commit: p.Commit, Forge: forge.String()}, pullOpened
	}
	switch p.PullRequest, p.At = found, m.Now; found.State {
	case PullMerged: // Perhaps before the push.
		m.merged()
	case PullClosed:
		m.endOffer(Waiting, m.notice(pullClosed, found.Number, found.URL))
	default:
		p.answer(i.Offer.Answers)
		i.workspace(i.Current).Unoffered = false
		m.emit(event.IssueOffered, "pull request %s is at %.12s", found.URL, p.Commit)
		m.endOffer(Review, m.notice(news, found.Number, p.Commit, found.URL))
	}
}
