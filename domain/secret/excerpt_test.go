package secret_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"agentsctl/domain/secret"
)

func TestExcerptsOfAGrowingTextAddUpToTheMaskedText(t *testing.T) {
	const value = "walrus-tusk"
	mask := secret.NewMask([]string{value})
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text []byte
		for range 30 {
			text = append(text, []string{value, "walrus", "-", " ", "tusk "}[random.IntN(5)]...)
		}
		var shown []byte
		for written, turns := 0, 0; len(shown) < len(text) && turns < 10_000; turns++ {
			written = min(len(text), written+random.IntN(8))
			limit := 1 + random.IntN(20)
			start, end := max(0, len(shown)-mask.Reach()), min(written, len(shown)+limit+mask.Reach())
			from, to := len(shown)-start, min(written, len(shown)+limit)-start
			shown = append(shown, mask.Excerpt(text[start:end], from, to, written < len(text))...)
		}
		if want := strings.ReplaceAll(string(text), value, strings.Repeat("*", len(value))); string(shown) != want {
			t.Fatalf("seed %d: got %q, want %q", seed, shown, want)
		}
	}
}
