package checkpoint_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
)

func TestARestoreKeepsWhichFileIsNewer(t *testing.T) {
	f := in(t, t.TempDir(), "box")
	committed := map[string]time.Time{}
	f.Outputs = &checkpoint.Outputs{
		Ignored: func(rewritten []record.Path) []record.Path {
			return slices.DeleteFunc(slices.Clone(rewritten), func(at record.Path) bool { return filepath.Ext(string(at)) != ".out" })
		},
		Tracked:   func(time.Time) map[string]time.Time { return committed },
		Untracked: func() []string { return nil },
	}
	oldestFirst := []string{"untouched", "z.out", "src/a.in", "b.out", "a.last"}
	began := time.Now().Add(-time.Minute)
	for i, name := range oldestFirst {
		f.write("old", name)
		must(t, os.Chtimes(f.path(name), time.Time{}, began.Add(time.Duration(i-10)*time.Hour)))
	}
	modified := func(name string) time.Time {
		info, err := os.Stat(f.path(name))
		must(t, err)
		return info.ModTime()
	}
	tree, untouched := f.save(), modified("untouched")
	f.write("rebuilt", "z.out", "b.out")
	f.restore(tree)
	f.write("next", "next")
	for i, name := range append(oldestFirst[1:], "next") {
		if at := modified(name); !at.After(modified(oldestFirst[i])) || at.Before(began) {
			t.Errorf("%s has the time %v, and %s has %v", name, at, oldestFirst[i], modified(oldestFirst[i]))
		}
	}
	if !modified("untouched").Equal(untouched) {
		t.Error("a file that was older than all that changed has a new time")
	}

	for i, name := range oldestFirst {
		committed[name] = began.Add(time.Duration(i-10) * time.Hour)
	}
	last := modified("a.last")
	f.write("edited", "src/a.in")
	f.restore(tree)
	if !modified("a.last").Equal(last) {
		t.Error("the restore of a source has touched another file")
	}

	must(t, os.WriteFile(filepath.Join(f.Scratch(), "times", tree), []byte("damaged"), 0o600))
	f.write("rebuilt", "z.out")
	input := modified("src/a.in")
	f.restore(tree)
	if !modified("src/a.in").Equal(input) || !modified("z.out").Before(untouched) {
		t.Error("without times, just the rewritten output should get a time, older than all others")
	}
}

func TestTheTimesOfATreeGoWithItsPin(t *testing.T) {
	f := in(t, t.TempDir(), "box")
	f.write("one", "a")
	kept := f.save()
	f.write("two", "a")
	f.save()
	f.Era++
	must(t, f.Release([]string{kept}))
	if notes, _ := os.ReadDir(filepath.Join(f.Scratch(), "times")); len(notes) != 1 || notes[0].Name() != kept {
		t.Errorf("the notes are %v, and only %s is pinned", notes, kept)
	}
}
