package checkpoint_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	record "agentsctl/domain/checkpoint"
)

func TestARestoreKeepsWhichFileIsNewer(t *testing.T) {
	f := in(t, t.TempDir(), "box")
	f.Outputs = func(rewritten []record.Path) []record.Path {
		return slices.DeleteFunc(slices.Clone(rewritten), func(at record.Path) bool { return filepath.Ext(string(at)) != ".out" })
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
	if !modified("src/a.in").Equal(input) || modified("z.out").Before(began) {
		t.Error("without times, just the rewritten file should get the current one")
	}
}
