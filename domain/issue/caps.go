package issue

import (
	"slices"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Cap names a limit by its setting.
type Cap string

// The caps.
const (
	capRuns      Cap = "caps.runs"
	capTokens    Cap = "caps.tokens"
	capCost      Cap = "caps.cost"
	capUnchanged Cap = "caps.unchanged_rounds"
	capDayTokens Cap = "caps.day.tokens"
	capDayCost   Cap = "caps.day.cost"
)

// Spent is what an issue has used of each cap since a person last granted more.
type Spent struct {
	Runs      int     `json:"runs,omitempty"`
	Tokens    int64   `json:"tokens,omitempty"`
	Cost      float64 `json:"cost,omitempty"`
	Unchanged int     `json:"unchanged,omitempty"`
	// Fixes counts the times that the issue was sent back to its agent because of its pull request.
	Fixes int `json:"fixes,omitempty"`
	// Reached lists the caps that a person has been told about, and so can lift. ReachedOn is the day on which they were told.
	Reached   []Cap  `json:"reached,omitempty"`
	ReachedOn string `json:"reached_on,omitempty"`
	// Excused is a day on which a person has let the issue exceed the project's daily caps.
	Excused string `json:"excused,omitempty"`
}

// Day is the usage of a project on one date. It counts the runs that ended on that date.
type Day struct {
	Date  string    `json:"date"`
	Runs  int       `json:"runs"`
	Usage run.Usage `json:"usage"`
}

// DateOf names the day that a time is in.
func DateOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// spend counts a run of the agent against the caps, whatever started the run and however it ended.
func (m *Machine) spend(used run.Usage) {
	i, day := &m.Issue, m.today()
	i.Usage = i.Usage.Plus(used)
	i.Spent.Runs++
	i.Spent.Tokens += used.Tokens()
	i.Spent.Cost += used.KnownCost()
	m.Changes.Day = &Day{Date: DateOf(m.Now), Runs: day.Runs + 1, Usage: day.Usage.Plus(used)}
}

func (m *Machine) today() Day {
	if m.Changes.Day != nil {
		return *m.Changes.Day
	}
	return m.Stored.Day(m.Issue.Project, DateOf(m.Now))
}

// enforceCaps hands the issue to a person if it would start, but has reached a cap. Every kind of start passes through here.
func (m *Machine) enforceCaps() {
	i := &m.Issue
	if i.Turn != nil || i.Activity != work.Idle {
		return
	}
	choice, wait := m.nextChoice()
	if wait != nil {
		return
	}
	agent := m.Stored.Config().Agents[choice.Agent]
	if m.project().Caps.OnCost() && agent.Unpriced(choice.Model) {
		m.handOver(m.noticeKey(), Waiting, m.notice(noPrice, inline(choice.Model), choice.Agent))
		return
	}
	if reached, reasons := m.reached(); len(reached) > 0 {
		m.park(m.noticeKey(), reached, slices.Concat([]string{m.notice(capped)}, reasons))
	}
}

func (m *Machine) park(key string, reached []Cap, comment []string) {
	m.Issue.Spent.Reached, m.Issue.Spent.ReachedOn = reached, DateOf(m.Now)
	m.handOver(key, Waiting, comment...)
}

// allowance is what the issue's next run may use before it reaches a cap.
func (m *Machine) allowance() (left run.Allowance) {
	limits, spent := m.project().Caps, m.Issue.Spent
	left = left.Within(run.Allowance{Tokens: limits.Tokens, CostUSD: limits.Cost}, spent.Tokens, spent.Cost)
	if limits.Day != (config.Spending{}) && spent.Excused != DateOf(m.Now) {
		used := m.today().Usage
		left = left.Within(run.Allowance{Tokens: limits.Day.Tokens, CostUSD: limits.Day.Cost}, used.Tokens(), used.KnownCost())
	}
	return left
}

// stoppedAtCap handles a run that spent its allowance. The cap may have been raised since it began, or the day may be over.
func (m *Machine) stoppedAtCap(r run.Run) {
	reached, reasons := m.reached()
	if len(reached) > 0 {
		m.park(resultKey(r), reached, m.failure(r, slices.Concat([]string{m.say(capped)}, reasons)...))
		return
	}
	m.Issue.Again = &Again{CutOff: run.Capped}
	m.post(resultKey(r), StateChange{}, m.failure(r, m.say(capLifted))...)
}

// reached returns the caps that the issue has reached, and a message for each.
func (m *Machine) reached() (caps []Cap, reasons []string) {
	limits, spent := m.project().Caps, m.Issue.Spent
	note := func(c Cap, reason string) {
		caps = append(caps, c)
		reasons = append(reasons, inline(string(c))+": "+reason)
	}
	noteSpending := func(limit config.Spending, tokens int64, cost float64, onTokens, onCost Cap, grant phrase) {
		if limit.Tokens > 0 && tokens >= limit.Tokens {
			note(onTokens, m.say(spentTokens, tokens, limit.Tokens)+m.say(grant))
		}
		if limit.Cost > 0 && cost >= limit.Cost {
			note(onCost, m.say(spentCost, cost, limit.Cost)+m.say(grant))
		}
	}
	if spent.Runs >= limits.Runs {
		note(capRuns, m.say(spentRuns, spent.Runs)+m.say(grantsAgain))
	}
	if spent.Unchanged >= limits.UnchangedRounds {
		note(capUnchanged, m.say(spentUnchanged, spent.Unchanged)+m.say(grantsAgain))
	}
	noteSpending(limits.Spending, spent.Tokens, spent.Cost, capTokens, capCost, grantsAgain)
	// The daily caps apply only once the issue has a reservation. Before then, it may not get to start until tomorrow.
	if m.Issue.Reservation != "" && limits.Day != (config.Spending{}) && spent.Excused != DateOf(m.Now) {
		used := m.today().Usage
		noteSpending(limits.Day, used.Tokens(), used.KnownCost(), capDayTokens, capDayCost, grantsToday)
	}
	return caps, reasons
}

// renewCaps resets the caps that an issue has reached, when a person sends it back. The caps on runs, tokens and cost are reset
// only if they were reached, so answering a question renews none of them.
func (m *Machine) renewCaps() {
	spent := &m.Issue.Spent
	for _, c := range spent.Reached {
		switch c {
		case capRuns:
			spent.Runs = 0
		case capTokens:
			spent.Tokens = 0
		case capCost:
			spent.Cost = 0
		case capDayTokens, capDayCost:
			spent.Excused = spent.ReachedOn
		default:
		}
	}
	m.Issue.Streak = 0
	spent.Unchanged = 0
	spent.Fixes = 0
	spent.Reached = nil
}
