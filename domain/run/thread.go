package run

import "cmp"

// Thread is the conversation that an agent's runs continue.
type Thread struct {
	// ID is empty once the thread is lost: the next run starts one with a summary.
	ID string `json:"id,omitempty"`
	// Tier is fixed when a thread is created.
	Tier   string `json:"tier,omitempty"`
	Totals Usage  `json:"totals,omitzero"`
	// LastRun is the number of a plan's last run on the thread.
	LastRun int `json:"last_run,omitempty"`
}

// Follow returns the thread as it stands after a run, and that run's share of its totals.
func (t Thread) Follow(r Run) (Thread, Usage) {
	result := r.Result
	used := result.Totals
	if t.ID == "" || result.Thread != "" && result.Thread != t.ID { // Without an id, each run has a thread of its own.
		t.ID, t.Totals = result.Thread, Usage{}
	}
	if used.Tokens() > 0 || used.KnownCost() > 0 {
		used, t.Totals = used.Since(t.Totals), used
	}
	if result.Totals.Tokens() == 0 && result.Metered.Tokens() > 0 {
		cost := cmp.Or(used.CostUSD, result.Metered.CostUSD) // An ACP agent may give a running total of its cost alone.
		used = result.Metered
		used.CostUSD = cost
	}
	if result.Class == ThreadLost {
		t.ID = ""
	}
	return t, used.At(r.Price)
}
