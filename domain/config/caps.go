package config

import (
	"maps"
	"math"
	"slices"

	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

// Caps limit what a project's issues may spend without a person's approval.
type Caps struct {
	// Runs counts every start of an issue's agent.
	Runs int `json:"runs"`
	// UnchangedRounds counts the rounds in a row that change no file.
	UnchangedRounds int `json:"unchanged_rounds"`
	Spending
	// Day is for all issues together, from midnight UTC.
	Day Spending `json:"day,omitzero"`
}

// Spending limits tokens and cost. A zero field is no limit.
type Spending struct {
	Tokens int64 `json:"tokens,omitempty"`
	// Cost is in US dollars.
	Cost float64 `json:"cost,omitempty"`
}

var defaultCaps = Caps{Runs: 20, UnchangedRounds: 5}

// OnCost reports whether any of the caps needs to know what a run costs.
func (c Caps) OnCost() bool { return c.Cost > 0 || c.Day.Cost > 0 }

func (c *Caps) read(v document.Value) {
	fields := c.fields()
	fields["runs"] = func(v document.Value) { c.Runs = v.Int(1, maxCount) }
	fields["unchanged_rounds"] = func(v document.Value) { c.UnchangedRounds = v.Int(1, maxCount) }
	fields["day"] = func(v document.Value) { v.Read(c.Day.fields()) }
	v.Read(fields)
}

func (s *Spending) fields() document.Fields {
	return document.Fields{
		"tokens": func(v document.Value) { s.Tokens = int64(v.Int(1, math.MaxInt)) },
		"cost": func(v document.Value) {
			s.Cost = v.Dollars()
			if s.Cost == 0 && v.Valid() {
				v.Failf("a `cost` of 0 would let nothing run; give more, or remove it to have no limit")
			}
		},
	}
}

// anyModel is the entry of an agent's prices for the models that have none of their own.
const anyModel = "default"

// PriceOf returns a model's price, or nil if it has none. model is the full name, or empty for the CLI's default model.
func (a Agent) PriceOf(model string) *run.Price {
	names := []string{model}
	for _, short := range slices.Sorted(maps.Keys(a.Models)) {
		if model != "" && a.Models[short].Name == model {
			names = append(names, short)
		}
	}
	for _, name := range append(names, anyModel) {
		if price, has := a.Prices[name]; has {
			return &price
		}
	}
	return nil
}

// Unpriced reports whether a model would use tokens whose cost is unknown.
func (a Agent) Unpriced(model string) bool { return a.Driver().NeedsPrices && a.PriceOf(model) == nil }

func readPrices(v document.Value) map[string]run.Price {
	prices := map[string]run.Price{}
	for _, entry := range v.Entries() {
		var input, cached, output *float64
		entry.Value.Read(document.Fields{
			"input":        func(v document.Value) { input = new(v.Dollars()) },
			"cached_input": func(v document.Value) { cached = new(v.Dollars()) },
			"output":       func(v document.Value) { output = new(v.Dollars()) },
		})
		if input == nil || output == nil {
			if entry.Key.Valid() {
				entry.Key.Failf("a price needs `input` and `output`, in US dollars for a million tokens")
			}
			continue
		}
		if cached == nil {
			cached = input
		}
		prices[entry.Key.NonBlankText()] = run.Price{Input: *input, CachedInput: *cached, Output: *output}
	}
	return prices
}
