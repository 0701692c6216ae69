//go:build unix

package lines

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var seeds = flag.Uint64("merge.seeds", 300, "how many random merges to compare with git's")

// writer makes texts of distinct lines. With repeats, blank lines and braces come between them, as in code.
type writer struct {
	*rand.Rand
	ending  string
	repeats bool
}

func (w writer) lines(count int) (lines []string) {
	for range count {
		line := fmt.Sprint(w.Uint32())
		if w.repeats && w.IntN(3) == 0 {
			line = []string{"", "}"}[w.IntN(2)]
		}
		lines = append(lines, line+w.ending)
	}
	return lines
}

func (w writer) edited(lines []string, edits int) []string {
	for range edits {
		start := w.IntN(len(lines) + 1)
		lines = slices.Concat(lines[:start], w.lines(w.IntN(4)), lines[min(start+w.IntN(3), len(lines)):])
	}
	return lines
}

// Where lines repeat, an edit can have several shortest descriptions, and git may choose another than ours. That is allowed in one
// case in a hundred. With distinct lines there is no choice, and every case must agree.
func TestAMergeIsTheSameAsGits(t *testing.T) {
	dir, merges := t.TempDir(), uint64(0)
	var chosenOtherwise []uint64
	for seed := range *seeds {
		w := writer{rand.New(rand.NewPCG(seed, 0)), []string{"\n", "\r\n"}[seed%2], seed%4 < 2}
		base := w.lines(w.IntN(60))
		both := w.edited(base, w.IntN(2))
		texts, unended := map[string][]byte{}, w.IntN(4) == 0
		for i, lines := range [][]string{base, w.edited(both, 1+w.IntN(3)), w.edited(both, 1+w.IntN(3))} {
			name, text := []string{"base", "ours", "theirs"}[i], strings.Join(lines, "")
			if unended != (w.IntN(10) == 0) {
				text = strings.TrimSuffix(text, w.ending)
			}
			texts[name] = []byte(text)
			if err := os.WriteFile(filepath.Join(dir, name), texts[name], 0o600); err != nil {
				t.Fatal(err)
			}
		}
		git := exec.Command("git", "merge-file", "--stdout", "ours", "base", "theirs")
		git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		want, err := git.Output()
		// Its exit code is the number of conflicts, up to 127.
		if exit, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || exit.ExitCode() > 127) {
			t.Fatal(err)
		}
		got, ok := Merge(texts["base"], texts["ours"], texts["theirs"])
		switch same := ok == (err == nil) && (!ok || string(got) == string(want)); {
		case same:
		case w.repeats:
			chosenOtherwise = append(chosenOtherwise, seed)
		default:
			t.Errorf("seed %d: merged: %t, by git: %t\n%q\ngot %q\ngit %q", seed, ok, err == nil, texts, got, want)
		}
		if ok {
			merges++
		}
	}
	if uint64(len(chosenOtherwise)) > *seeds/2/100 {
		t.Errorf("with repeated lines, these seeds differ from git: %v", chosenOtherwise)
	}
	if merges < *seeds/4 || merges > *seeds*9/10 {
		t.Errorf("%d of %d merged, so one outcome is hardly tested", merges, *seeds)
	}
}
