package readable

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

// State is a plan's phase, state and flags in a word or two.
func State(p api.Plan) string {
	switch {
	case p.Phase == plan.Action && p.State == plan.Queued:
		return "not started"
	case p.Doing != "" && p.State == plan.Processing:
		return p.Doing
	case p.Phase == plan.Strategize && p.State == plan.Complete:
		return "proposed"
	case p.Needs != "":
		return "needs " + string(p.Needs)
	case p.Interrupted:
		return "interrupted"
	case p.Paused && p.State == plan.Processing:
		return "pausing"
	case p.Paused && p.State == plan.Queued:
		return "paused"
	}
	return string(p.State)
}

// Usage describes the tokens that were used and their cost. It returns "" if no tokens were used.
func Usage(u run.Usage) string {
	if u.Tokens() == 0 {
		return ""
	}
	switch tokens := humanize.Comma(u.Tokens()); {
	case u.CostUSD == nil:
		return tokens + " tokens, cost unknown"
	case u.UnpricedTokens > 0:
		return fmt.Sprintf("%s tokens, $%.4f and the unknown cost of %s of them", tokens, *u.CostUSD, humanize.Comma(u.UnpricedTokens))
	default:
		return fmt.Sprintf("%s tokens, $%.4f", tokens, *u.CostUSD)
	}
}

// Mirror describes the status of a mirror. It returns "" if there is no mirror.
func Mirror(m *work.MirrorStatus) string {
	switch {
	case m == nil:
		return ""
	case m.Behind == 0 && len(m.LeftOut) > 0:
		return m.Terminal + ", up to date, " + work.DescribeLeftOut(m.LeftOut)
	case m.Behind == 0:
		return m.Terminal + ", up to date"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s, %s behind: %s", m.Terminal, plan.Count(m.Behind, "checkpoint"), m.Error), ": ")
}
