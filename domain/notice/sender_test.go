package notice

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// play offers count notices to a receiver, for at most 200 tries. It returns what was taken or, with a minus, given up.
func play(count uint64, answer func(try int, seq uint64) *Failure) string {
	var sender Sender
	var cursor Cursor
	var outcomes []string
	owed := func(after uint64) (Logged, bool) {
		for seq := after + 1; seq <= count; seq++ {
			if n := (Logged{Seq: seq}); cursor.Owes(Receiver{}, n) {
				return n, true
			}
		}
		return Logged{}, false
	}
	for n := range 200 {
		try, found := sender.Next(owed)
		if !found {
			break
		}
		if failure := answer(n, try.Seq); failure == nil {
			sender, cursor = Sender{}, cursor.Take(try)
			outcomes = append(outcomes, fmt.Sprint(try.Seq))
		} else if sender.Failed(try, *failure, cursor, time.Second, time.Time{}) {
			sender, cursor = Sender{}, cursor.GiveUp(try.Seq, "", time.Time{})
			outcomes = append(outcomes, fmt.Sprint("-", try.Seq))
		}
	}
	return strings.Join(outcomes, " ")
}

func TestOnlyANoticeThatIsItselfAtFaultIsGivenUp(t *testing.T) {
	refusal, down := &Failure{Refused: true}, &Failure{}
	for name, tc := range map[string]struct {
		// The first `broken` tries fail with `how`. The notices in `bad` are always refused.
		broken int
		how    *Failure
		bad    []uint64
		want   string
	}{
		"a receiver that was down gets all, in order":        {broken: 100, how: down, want: "1 2 3 4"},
		"so does one that refused everything":                {broken: 100, how: refusal, want: "1 2 3 4"},
		"one that recovers just for a later one loses none":  {broken: 3, how: refusal, want: "2 1 3 4"},
		"a bad notice is given up once a later one is taken": {bad: []uint64{1}, want: "2 -1 3 4"},
		"so are several in a row":                            {bad: []uint64{1, 2, 3}, want: "4 -1 -2 -3"},
		"a good one between bad ones gets another turn":      {broken: 50, how: refusal, bad: []uint64{1, 2, 4}, want: "3 -1 -2"},
		"nothing shows that the last notice is at fault":     {bad: []uint64{4}, want: "1 2 3"},
	} {
		got := play(4, func(try int, seq uint64) *Failure {
			if try < tc.broken {
				return tc.how
			}
			if slices.Contains(tc.bad, seq) {
				return refusal
			}
			return nil
		})
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestThePauseDoublesUnlessTheReceiverAsksForMore(t *testing.T) {
	var sender Sender
	var now time.Time
	var pauses []time.Duration
	for _, asked := range []time.Duration{0, 0, 30 * time.Second, 0, 0, 0, 0, time.Hour} {
		sender.Failed(Try{}, Failure{RetryAfter: asked}, Cursor{}, 5*time.Second, now)
		pauses = append(pauses, sender.NotBefore.Sub(now))
	}
	if got, want := fmt.Sprint(pauses), "[1s 2s 30s 8s 16s 32s 1m0s 10m0s]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestANewReceiverStartsNowUnlessItReplacesOne(t *testing.T) {
	behind, level, added := Receiver{URLEnv: "BEHIND"}, Receiver{URLEnv: "LEVEL"}, Receiver{Run: "added"}
	before, waiting := []Receiver{behind, level}, map[string]Cursor{behind.ID(): {After: 3}}
	for want, after := range map[string][]Receiver{
		"[9 9 3]": {added, level, {URLEnv: "BEHIND", Format: Slack, Events: []Type{Errored}}},
		"[9 3]":   {level, added},
		"[3 9]":   {behind, added},
	} {
		var got []uint64
		for _, r := range after {
			got = append(got, Reconfigure(before, after, waiting, 9)[r.ID()].After)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%v: got %v, want %s", after, got, want)
		}
	}
}

func TestALongTextKeepsItsStartAndItsEnd(t *testing.T) {
	for limit := 40; limit < 48; limit++ {
		got := Fit("start\xff"+strings.Repeat("修", 50)+"end", limit)
		if len(got) > limit || !utf8.ValidString(got) || !strings.HasPrefix(got, "start") || !strings.HasSuffix(got, "end") {
			t.Errorf("within %d bytes: %q", limit, got)
		}
	}
}
