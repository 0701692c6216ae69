package run_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"agentsctl/domain/run"
)

func TestAPriceGivesACostOnlyWhereTheCLIGivesNone(t *testing.T) {
	price := &run.Price{Input: 2, CachedInput: 0.5, Output: 10}
	used := run.Usage{InputTokens: 3e6, CachedTokens: 2e6, OutputTokens: 1e5}
	if got := used.At(price).KnownCost(); got != 2+1+1 {
		t.Errorf("it costs %v", got)
	}
	if got := used.At(nil).CostUSD; got != nil {
		t.Errorf("with no price it costs %v", *got)
	}
	used.CostUSD = new(0.25)
	if used.At(price).KnownCost() != 0.25 {
		t.Errorf("the CLI's cost became %v", used.At(price).KnownCost())
	}
}

func TestASumSaysHowManyTokensItsCostLeavesOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var halves [2]run.Usage
		var priced, unpriced int64
		for range rapid.IntRange(1, 8).Draw(t, "runs") {
			used, half := run.Usage{InputTokens: rapid.Int64Range(1, 1000).Draw(t, "tokens")}, &halves[rapid.IntRange(0, 1).Draw(t, "half")]
			if rapid.Bool().Draw(t, "priced") {
				used, priced = used.At(&run.Price{Input: 1e6}), priced+used.Tokens()
			} else {
				unpriced += used.Tokens()
			}
			*half = half.Plus(used)
		}
		sum := halves[0].Plus(halves[1])
		if (sum.CostUSD == nil) != (priced == 0) || math.Round(sum.KnownCost()) != float64(priced) || priced > 0 && sum.UnpricedTokens != unpriced {
			t.Fatalf("%d priced and %d unpriced tokens give %+v, at %v", priced, unpriced, sum, sum.KnownCost())
		}
	})
}

func TestARunsOwnTokensStandBesideItsShareOfTheThreadsCost(t *testing.T) {
	var thread run.Thread
	// The last total is lower, because the CLI has begun to count again.
	for _, step := range []struct{ total, share float64 }{{0.5, 0.5}, {0.75, 0.25}, {0.125, 0.125}} {
		var used run.Usage
		result := run.Result{Thread: "t", Totals: run.Usage{CostUSD: &step.total}, Metered: run.Usage{InputTokens: 100}}
		thread, used = thread.Follow(run.Run{Result: result})
		if used.Tokens() != 100 || used.KnownCost() != step.share {
			t.Errorf("at a total of %v, the run used %d tokens for %v", step.total, used.Tokens(), used.KnownCost())
		}
	}
}

func TestARunOnNoThreadHasAllOfItsCost(t *testing.T) {
	var thread run.Thread
	for _, cost := range []float64{0.5, 0.5, 0.75} {
		var used run.Usage
		thread, used = thread.Follow(run.Run{Result: run.Result{Totals: run.Usage{CostUSD: &cost}}})
		if used.KnownCost() != cost {
			t.Errorf("a run that cost %v counts as %v", cost, used.KnownCost())
		}
	}
}
