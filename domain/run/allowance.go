package run

// Allowance is what is left for one run of its owner's limits on spending. A zero field is no limit.
type Allowance struct {
	Tokens  int64   `json:"tokens,omitempty"`
	CostUSD float64 `json:"cost_usd,omitempty"`
}

// Within returns the allowance, lowered to what is left of a limit. A limit that is already spent still leaves the
// least amount, because zero would mean no limit.
func (a Allowance) Within(limit Allowance, tokens int64, cost float64) Allowance {
	const leastCost = 1e-6
	if left := max(limit.Tokens-tokens, 1); limit.Tokens > 0 && (a.Tokens == 0 || left < a.Tokens) {
		a.Tokens = left
	}
	if left := max(limit.CostUSD-cost, leastCost); limit.CostUSD > 0 && (a.CostUSD == 0 || left < a.CostUSD) {
		a.CostUSD = left
	}
	return a
}

// SpentBy reports whether a run has used all of the allowance.
func (a Allowance) SpentBy(used Usage) bool {
	return a.Tokens > 0 && used.Tokens() >= a.Tokens || a.CostUSD > 0 && used.KnownCost() >= a.CostUSD
}
