package issue

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Offer is a finished round on its way to a pull request. First the workspace is pushed, and then the forge is asked to open or
// update the pull request.
type Offer struct {
	Run string    `json:"run"`
	At  time.Time `json:"at"`
	// Title is the issue's title, and Summary is the agent's final message.
	Title   string `json:"title"`
	Summary string `json:"summary,omitempty"`
	// Answers has the ids of the feedback that the round knew of.
	Answers []string `json:"answers,omitempty"`
	Pushed  bool     `json:"pushed,omitempty"`
	// Report holds paragraphs on what the push added to the agent's commits, and what it left out.
	Report []string `json:"report,omitempty"`
	// Withheld says that the push left out files which may be work.
	Withheld bool `json:"withheld,omitempty"`
	// Overruled says that the offer must not change the issue's state. Dropped says that the offer must take no further step.
	Overruled bool `json:"overruled,omitempty"`
	Dropped   bool `json:"dropped,omitempty"`
}

const (
	maxSummary = 16 << 10
	maxRefusal = 8 << 10
)

// delivers reports whether work in a workspace ends in a pull request.
func (m *Machine) delivers(w Workspace) bool { return m.project().PullRequest != nil && !w.Shared }

func (m *Machine) offer(r run.Run, turn Turn) {
	summary := withoutTag(r.Result.Message)
	m.Issue.Streak = 0
	m.Issue.Offer = &Offer{Run: r.ID(), At: m.Now, Title: turn.Title, Summary: fit(summary, maxSummary), Answers: turn.Answers}
}

// Commit returns the message and the time for the commit of what the agent has left uncommitted.
func (i Issue) Commit() (message string, at time.Time) {
	o, subject := i.Offer, "Work on "+i.Key
	if o == nil {
		return subject + "\n", time.UnixMilli(int64(i.Intent))
	}
	// With a title such as "Fix #7" in a commit, a merge would close that issue. A mention would notify that person.
	if o.Title != "" && !strings.ContainsAny(o.Title, "#!@") && !strings.Contains(o.Title, "://") {
		subject = o.Title
	}
	return subject + "\n\nWhat run " + o.Run + checkpoint.LeftUncommitted + "\n", o.At
}

// advanceOffer begins the push once the workspace is saved, or ends an offer that cannot go on. A push that has begun is always
// finished, or a commit of ours on the branch would later be mistaken for a person's.
func (m *Machine) advanceOffer() {
	switch i, o := &m.Issue, m.Issue.Offer; {
	case o == nil || i.Activity != work.Idle:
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
		m.Begin(work.Pushing)
	}
}

// sync describes a workspace and its branch, for a fetch or a push.
func (m *Machine) sync(w Workspace) work.Sync {
	i, project := m.Issue, m.project()
	sync := work.Sync{
		Workspace: m.target(w), Clone: m.clone(w), URL: config.SourceAt(project.Source).URL, Branch: i.Branch(),
		Pushed: w.Pushed, Merged: i.Merged, Landed: i.Landed, ForkPoint: i.ForkPoint, Issue: m.ownNumber(),
	}
	sync.Message, sync.At = i.Commit()
	if project.PullRequest != nil {
		sync.From = project.PullRequest.Base
	}
	return sync
}

func (m *Machine) push() work.PushBranch { return work.PushBranch{Sync: m.sync(m.Issue.Workspace())} }

func (m *Machine) pushed(pushed work.BranchPushed) {
	i, w := &m.Issue, m.Issue.workspace(m.Issue.Current)
	m.Begin(work.Idle)
	i.Refusal = ""
	w.Work = cmp.Or(pushed.Work, w.Work)
	i.Offer.Report = m.reportPush(pushed.Synced)
	i.Offer.Withheld = len(pushed.Held.Credentials) > 0
	switch {
	case pushed.Commit != "":
		i.Pull.Commit, w.Pushed, i.Offer.Pushed = pushed.Commit, pushed.Commit, true
		i.Remote = Remote{Landed: pushed.Landed, ForkPoint: pushed.ForkPoint}
		m.Emit(event.IssuePushed, "pushed %.12s to %s", pushed.Commit, i.Branch())
	case !i.Offer.Dropped:
		m.endOffer(Review, m.notice(nothingToOffer))
	}
}

func (m *Machine) notPushed(cause *fault.Error) {
	m.Begin(work.Idle)
	if !m.Issue.Offer.Dropped {
		m.refused(cause)
	}
}

func (m *Machine) reportPush(synced checkpoint.Synced) (report []string) {
	for _, part := range []struct {
		heading phrase
		lines   []string
	}{
		{addedFiles, checkpoint.Names(synced.Added)},
		{heldHookFiles, checkpoint.Names(synced.Held.FromHooks)},
		{heldCredentials, checkpoint.Names(synced.Held.Credentials)},
		{keptCommits, synced.Kept},
		{leftRefs, checkpoint.Names(synced.Elsewhere)},
	} {
		if len(part.lines) > 0 {
			report = append(report, m.say(part.heading), fenced(fit(strings.Join(part.lines, "\n"), maxRefusal)))
		}
	}
	return report
}

// refused handles a failed push. It sends the issue straight back to its agent, if the agent can deal with the reason and has
// fixes left. Otherwise the issue goes to a person.
func (m *Machine) refused(reason *fault.Error) {
	i, w := &m.Issue, m.Issue.Workspace()
	i.Refusal = fit(reason.Message, maxRefusal)
	m.Emit(event.Warning, "pushing %s failed: %v", i.Branch(), reason)
	comment := []string{m.notice(notPushed, inline(i.Branch())), fenced(reason.Message)}
	if reason.Reason == checkpoint.UnfitToPush && !i.Offer.Overruled && m.delivers(w) {
		most := m.project().PullRequest.MaxFixes
		if i.Spent.Fixes < most {
			i.Spent.Fixes++
			m.post(i.Offer.Run+":offer", StateChange{To: Todo}, append(comment, m.say(fixing, i.Spent.Fixes, most))...)
			i.Offer = nil
			return
		}
		comment = append(comment, m.say(tooManyFixes, most))
	}
	m.endOffer(Waiting, append(comment, m.say(fixPush, inline(w.Dir), w.Terminal))...)
}

// ownNumber returns the issue's number on the forge that its work goes to; zero if it is tracked elsewhere.
func (m *Machine) ownNumber() int {
	if p := m.project(); p.PullRequest != nil && p.PullRequest.Forge.URL == p.Tracker.URL && strings.EqualFold(p.PullRequest.Forge.Repo, p.Tracker.Repo) {
		return m.Issue.Item.Number
	}
	return 0
}

// endOffer tells people what became of the offer, once.
func (m *Machine) endOffer(to State, comment ...string) {
	o := *m.Issue.Offer
	m.Issue.Offer = nil
	comment = append(comment, o.Report...)
	switch {
	case o.Overruled:
		m.post(o.Run+":offer"+asideSuffix, StateChange{}, append(comment, m.say(leftAlone))...)
	case to == Waiting:
		m.handOverFailure(o.Run+":offer", comment...)
	default:
		m.handOver(o.Run+":offer", to, comment...)
	}
}

// proposal returns the request to make of the forge, or nil if none is due.
func (m *Machine) proposal() *Proposal {
	i, o := m.Issue, m.Issue.Offer
	if o == nil || !o.Pushed || o.Dropped || m.project().PullRequest == nil {
		return nil
	}
	p := Proposal{Branch: i.Branch(), Key: o.Run, Title: o.Title, Body: []string{o.Summary, m.say(pullFooter, i.Key, i.Item.URL)}}
	p.Body = slices.DeleteFunc(p.Body, func(part string) bool { return part == "" })
	if m.watches() {
		p.Number = i.Pull.Number
	}
	return &p
}

// Proposed handles a forge's answer to a Proposal: a pull request, or why there can be none.
func (m *Machine) Proposed(key string, forge config.Tracker, found PullRequest, refusal *fault.Error) {
	i, p := &m.Issue, &m.Issue.Pull
	if m.proposal() == nil || i.Offer.Run != key || forge != m.project().PullRequest.Forge {
		return
	}
	defer m.Settle()
	if refusal != nil {
		i.Refusal = fit("The branch was pushed, but no pull request could be opened: "+refusal.Message, maxRefusal)
		m.endOffer(Waiting, m.notice(notOpened, inline(i.Branch())), fenced(refusal.Message))
		return
	}
	news := pullUpdated
	if !m.watches() || p.Number != found.Number {
		*p, news = Pull{Commit: p.Commit, Forge: forge.String()}, pullOpened
	}
	p.PullRequest, p.At = found, m.Now
	switch found.State {
	case PullMerged: // The merge may have come before the push.
		m.merged("")
	case PullClosed:
		m.endOffer(Waiting, m.notice(pullClosed, found.Number, found.URL))
	default:
		p.answer(i.Offer.Answers)
		i.workspace(i.Current).Unoffered = i.Offer.Withheld
		m.Emit(event.IssueOffered, "pull request %s is at %.12s", found.URL, p.Commit)
		m.endOffer(Review, m.notice(news, found.Number, p.Commit, found.URL))
	}
}
