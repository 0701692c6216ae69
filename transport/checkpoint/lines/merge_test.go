package lines

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWhatMergesAndWhatConflicts(t *testing.T) {
	const conflict = "conflict"
	for name, tc := range map[string]struct{ base, ours, theirs, want string }{
		"distant lines":                 {"a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
		"the same line":                 {"a\nb\n", "A\nb\n", "x\nb\n", conflict},
		"neighbouring lines":            {"a\nb\n", "A\nb\n", "a\nB\n", conflict},
		"two additions at one place":    {"a\n", "a\nb\n", "a\nc\n", conflict},
		"a removal and a change":        {"a\nb\nc\n", "a\nc\n", "a\nB\nc\n", conflict},
		"an edit of both is made once":  {"a\nb\n}\n", "a\nb\n}\nf\n}\n", "A\nb\n}\nf\n}\n", "A\nb\n}\nf\n}\n"},
		"CRLF stays":                    {"a\r\nb\r\nc\r\n", "A\r\nb\r\nc\r\n", "a\r\nb\r\nC\r\n", "A\r\nb\r\nC\r\n"},
		"converted endings are changes": {"a\nb\nc\n", "a\r\nb\r\nc\r\n", "a\nb\nC\n", conflict},
		"no final newline is added":     {"a\nb\nc", "A\nb\nc", "a\nb\nC", "A\nb\nC"},
		"a final newline is an edit":    {"a\nb\nc", "A\nb\nc", "a\nb\nc\n", "A\nb\nc\n"},
		"no two lines are run together": {"a\nb\n", "a\nb", "a\nb\nc\n", conflict},
		"an empty base":                 {"", "a\n", "b\n", conflict},
		"one side empties the file":     {"a\nb\nc\n", "", "a\nb\nC\n", conflict},
	} {
		for _, sides := range [][2]string{{tc.ours, tc.theirs}, {tc.theirs, tc.ours}} {
			got, ok := Merge([]byte(tc.base), []byte(sides[0]), []byte(sides[1]))
			if !ok {
				got = []byte(conflict)
			}
			if string(got) != tc.want {
				t.Errorf("%s: got %q, want %q", name, got, tc.want)
			}
		}
	}
}

// Texts of a few distinct lines have many ways to be compared, among which git and Merge need not choose the same.
func TestTheHunksAreTheFewestEditsThatGiveTheNewText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.IntRange(0, 3), 0, 40)
		before, after := texts.Draw(t, "before"), texts.Draw(t, "after")
		var made []int
		done, edits := 0, 0
		for _, h := range compare(before, after, 4) {
			made = slices.Concat(made, before[done:h.old.start], after[h.new.start:h.new.end])
			done = h.old.end
			edits += h.old.end - h.old.start + h.new.end - h.new.start
		}
		made = append(made, before[done:]...)
		if fewest := len(before) + len(after) - 2*longestCommon(before, after); !slices.Equal(made, after) || edits != fewest {
			t.Fatalf("%d edits give %v, and %d would do", edits, made, fewest)
		}
	})
}

func longestCommon(a, b []int) int {
	row := make([]int, len(b)+1)
	for _, line := range a {
		above := slices.Clone(row)
		for y := range b {
			row[y+1] = max(row[y], above[y+1])
			if line == b[y] {
				row[y+1] = above[y] + 1
			}
		}
	}
	return row[len(b)]
}

// Without its bound, the search would take hours.
func TestAHugeShuffleStillMergesWithAnEditOutsideIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	noise := func() string {
		var text strings.Builder
		for range 1 << 19 {
			text.WriteString([]string{"a\n", "b\n", "c\n"}[random.IntN(3)])
		}
		return text.String()
	}
	was, now := noise(), noise()
	got, ok := Merge([]byte("top\nkept\n"+was), []byte("top\nkept\n"+now), []byte("TOP\nkept\n"+was))
	if !ok || string(got) != "TOP\nkept\n"+now {
		t.Errorf("merged: %t, to %d bytes", ok, len(got))
	}
}
