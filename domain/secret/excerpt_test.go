package secret_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"agentsctl/domain/secret"
)

func TestExcerptsOfAGrowingTextAddUpToTheMaskedText(t *testing.T) {
	const value = "walrus-tusk"
	mask := secret.Excerpts{Mask: secret.NewMask([]string{value})}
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
			shown = append(shown, mask.Of(text[start:end], from, to, written < len(text))...)
		}
		if want := strings.ReplaceAll(string(text), value, strings.Repeat("*", len(value))); string(shown) != want {
			t.Fatalf("seed %d: got %q, want %q", seed, shown, want)
		}
	}
}

func TestAShortSecretIsMaskedInAnExcerptAndLeavesEventsReadable(t *testing.T) {
	const log = `{"tokens":41234,"thread_id":"a1234","type":"text","text":"pin 1234, text"}` + "\n1234 text\n"
	mask := secret.NewMask([]string{"1234", "text"})
	for events, want := range map[bool]string{
		true:  `{"tokens":41234,"thread_id":"a1234","type":"text","text":"pin ****, ****"}` + "\n**** ****\n",
		false: `{"tokens":4****,"thread_id":"a****","type":"****","****":"pin ****, ****"}` + "\n**** ****\n",
	} {
		excerpts := secret.Excerpts{Mask: mask, Events: events}
		for cut := range len(log) {
			start := max(0, cut-excerpts.Reach())
			got := string(excerpts.Of([]byte(log), 0, cut, false)) + string(excerpts.Of([]byte(log[start:]), cut-start, len(log)-start, false))
			if got != want {
				t.Fatalf("cut at %d: got %q, want %q", cut, got, want)
			}
		}
	}
}
