package checkpoint_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	record "agentsctl/domain/checkpoint"
)

func TestRewrittenFilesGetTheCurrentTime(t *testing.T) {
	f, longAgo := in(t, t.TempDir(), "work"), time.Now().AddDate(-1, 0, 0)
	f.write("old", "file")
	must(t, os.Chtimes(f.path("file"), longAgo, longAgo))
	tree := f.save()
	f.write("new", "file")
	edited, err := os.Stat(f.path("file"))
	must(t, err)
	f.restore(tree)
	if info, err := os.Stat(f.path("file")); err != nil || info.ModTime().Before(edited.ModTime()) {
		t.Errorf("got %v and %v", info, err)
	}
}

func TestAPathThatMatchesNeitherTreeIsReportedAndLeftAlone(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("old", "edited", "other")
	tree := f.save()
	f.write("new", "edited", "other", "added/file")
	dryRun, err := f.PrepareRollback(t.Context(), record.Rewind{Tree: tree})
	must(t, err)
	f.write("by hand", "edited", "added/mine")
	kept, err := f.Restore(t.Context(), dryRun.TreeChange)
	if err != nil || !slices.Equal(kept, []record.Path{"edited"}) {
		t.Errorf("got %q and %v", kept, err)
	}
	want := in(t, f.base, "want")
	want.write("by hand", "edited", "added/mine")
	want.write("old", "other")
	expectSame(t, "after Restore", f.look().content, want.look().content)
}

func TestAnExcludedPathInTheWayStopsARollbackBeforeAnyChange(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.Policy.Exclude = []string{"*.log"}
	f.write("old", "a", "out")
	tree := f.save()
	must(t, os.Remove(f.path("out")))
	f.write("new", "a", "out/deep/run.log")
	want := f.look()
	_, err := f.rollBack(tree)
	expectError(t, err, "out is a directory", "move it away")
	expectSame(t, "after the refusal", f.look().identity, want.identity)
}

func TestARollbackRepairsTheOnlyCopyOfWhatItDestroys(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	tree := f.save()
	f.write("precious", "dir/the-name")
	f.save()
	want := f.look()
	f.damage("precious")
	f.damage("the-name")
	undo := f.restore(tree)
	f.reopen()
	must(t, f.Store.Sweep())
	f.restore(undo)
	expectSame(t, "after the undo", f.look().content, want.content)
}

func TestANewWorkspaceLeansOnNoDamagedObject(t *testing.T) {
	first := in(t, t.TempDir(), "first")
	second := in(t, first.base, "second")
	first.write("precious", "dir/the-name")
	second.write("precious", "dir/the-name")
	first.save()
	first.damage("precious")
	first.damage("the-name")
	fresh := in(t, first.base, "fresh")
	fresh.restore(second.save())
	expectSame(t, "the copy", fresh.look().content, second.look().content)
}

func TestAChangeToOneFileAddsLittleToTheStore(t *testing.T) {
	const limit = 100_000
	f, large := in(t, t.TempDir(), "work"), noise(1, 5<<20)
	f.write(large, "large")
	for i := range 4000 {
		f.write(fmt.Sprint(i), fmt.Sprint("wide/file-", i))
	}
	tree, want := f.save(), f.look()
	for name, change := range map[string]func(){
		"one of thousands in a directory": func() { f.write("edited", "wide/file-2000") },
		"an insertion into a large one":   func() { f.write(large[:1000]+"inserted"+large[1000:], "large") },
	} {
		before := f.stored()
		change()
		f.save()
		if f.stored()-before > limit {
			t.Errorf("%s added %d bytes", name, f.stored()-before)
		}
	}
	f.restore(tree)
	expectSame(t, "after Restore", f.look().content, want.content)
}
