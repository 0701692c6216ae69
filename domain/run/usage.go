package run

// Usage counts what a model consumed.
type Usage struct {
	// InputTokens includes CachedTokens.
	InputTokens  int64 `json:"input_tokens"`
	CachedTokens int64 `json:"cached_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CostUSD is nil where neither the CLI nor a Price gives one.
	CostUSD *float64 `json:"cost_usd"`
	// UnpricedTokens is set in a sum whose CostUSD leaves some tokens out.
	UnpricedTokens int64 `json:"unpriced_tokens,omitempty"`
}

// Tokens is the sum of input and output.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

// KnownCost returns the cost of the tokens whose cost is known.
func (u Usage) KnownCost() float64 {
	if u.CostUSD == nil {
		return 0
	}
	return *u.CostUSD
}

func (u Usage) unpriced() int64 {
	if u.CostUSD == nil {
		return u.Tokens()
	}
	return u.UnpricedTokens
}

// Plus adds two usages. The sum's cost covers only the parts whose cost is known.
func (u Usage) Plus(other Usage) Usage {
	if u.CostUSD != nil || other.CostUSD != nil {
		u.CostUSD, u.UnpricedTokens = new(u.KnownCost()+other.KnownCost()), u.unpriced()+other.unpriced()
	}
	u.InputTokens += other.InputTokens
	u.CachedTokens += other.CachedTokens
	u.OutputTokens += other.OutputTokens
	return u
}

// Since turns a running total into one run's share. A total below the earlier
// one means that the CLI started counting again.
func (u Usage) Since(earlier Usage) Usage {
	if u.Tokens() < earlier.Tokens() || u.Tokens() == 0 && u.KnownCost() < earlier.KnownCost() {
		return u
	}
	u.InputTokens = max(0, u.InputTokens-earlier.InputTokens)
	u.CachedTokens = max(0, u.CachedTokens-earlier.CachedTokens)
	u.OutputTokens = max(0, u.OutputTokens-earlier.OutputTokens)
	if u.CostUSD != nil {
		u.CostUSD = new(max(0, u.KnownCost()-earlier.KnownCost()))
	}
	return u
}

// Plausible removes the values that no model could have used. A run's tools can write where usage is read from, and a sum
// that JSON cannot encode would make every commit of the run's result fail.
func (u Usage) Plausible() Usage {
	const mostTokens, mostDollars = 1 << 40, 1e9
	for _, count := range []*int64{&u.InputTokens, &u.CachedTokens, &u.OutputTokens} {
		*count = min(max(*count, 0), mostTokens)
	}
	if cost := u.KnownCost(); cost < 0 || cost > mostDollars {
		u.CostUSD = nil
	}
	u.UnpricedTokens = 0
	return u
}

// Price is in US dollars for a million tokens.
type Price struct {
	Input       float64 `json:"input"`
	CachedInput float64 `json:"cached_input"`
	Output      float64 `json:"output"`
}

// At returns one run's usage with its cost at a price. It changes nothing if the CLI reported a cost, or if p is nil.
func (u Usage) At(p *Price) Usage {
	const million = 1e6
	if p != nil && u.CostUSD == nil && u.Tokens() > 0 {
		fresh := max(0, u.InputTokens-u.CachedTokens)
		u.CostUSD = new((float64(fresh)*p.Input + float64(u.CachedTokens)*p.CachedInput + float64(u.OutputTokens)*p.Output) / million)
	}
	return u
}
