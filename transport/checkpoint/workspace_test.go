package checkpoint_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("one", "file")
	info, err := os.Stat(f.path("file"))
	must(t, err)
	f.waitForTheClock()
	tree, want := f.save(), f.look()
	f.write("two", "file")
	must(t, os.Chtimes(f.path("file"), info.ModTime(), info.ModTime()))
	if f.save() == tree {
		t.Error("the edit was missed")
	}
	f.restore(tree)
	expectSame(t, "after Restore", f.look().content, want.content)
}

func TestExcludedPathsAreNeitherSavedNorTouched(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.Policy.Exclude = []string{"cache/", "*.log"}
	f.write("old", "src/main", "cache/object", "src/old.log")
	tree := f.save()
	f.write("new", "cache/object", "src/new.log")
	must(t, os.Remove(f.path("src/old.log")))
	if f.save() != tree {
		t.Error("excluded paths changed the checkpoint")
	}
	f.write("new", "later/kept.log")
	want := f.look()
	f.write("new", "src/main", "later/stray")
	f.restore(tree)
	got := f.look()
	expectSame(t, "after Restore", got.content, want.content)
	for _, name := range []string{"cache/object", "src/new.log", "later/kept.log"} {
		if got.identity[name] != want.identity[name] {
			t.Errorf("%s was rewritten", name)
		}
	}
}

func TestADamagedPackIsReportedBeforeAnyChange(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("first", "a")
	f.write("second", "dir/z")
	tree, pack := f.save(), f.packs()[0]
	f.write("edited", "a", "dir/z", "stray")
	want := f.look()
	sound, err := os.ReadFile(pack)
	must(t, err)
	// Every byte after the header's line and format: content, listings, index and footer.
	for at := bytes.IndexByte(sound, '\n') + 2; at < len(sound); at++ {
		damaged := slices.Clone(sound)
		damaged[at] ^= 0xff
		must(t, os.WriteFile(pack, damaged, 0o600))
		f.reopen()
		_, err = f.rollBack(tree)
		expectError(t, err, "damaged")
		expectSame(t, "after the failed Restore", f.look().identity, want.identity)
	}
}

func TestRestoreNeverWritesThroughALink(t *testing.T) {
	needsLinks(t)
	base := t.TempDir()
	f, outside := in(t, base, "work"), in(t, base, "outside")
	f.write("inside", "soft", "hard", "mode", "dir/file")
	outside.write("outside", "soft", "hard", "dir/file")
	outside.write("inside", "mode") // It differs only in its mode, which a chmod in place would change.
	must(t, os.Chmod(outside.path("mode"), 0o400))
	tree, want, untouched := f.save(), f.look(), outside.look()
	for name, link := range map[string]func(from, to string) error{"soft": os.Symlink, "dir": os.Symlink, "hard": os.Link, "mode": os.Link} {
		must(t, os.RemoveAll(f.path(name)))
		must(t, link(outside.path(name), f.path(name)))
	}
	must(t, os.Symlink(outside.Dir, f.path("stray")))
	f.restore(tree)
	expectSame(t, "inside", f.look().content, want.content)
	expectSame(t, "outside", outside.look().identity, untouched.identity)
}

func TestOnlyNewContentAddsAPack(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	for _, c := range []struct {
		text  string
		packs int
	}{{"one", 1}, {"one", 1}, {"two", 2}, {"one", 2}} {
		f.write(c.text, "dir/file")
		f.save()
		f.save()
		if packs := f.packs(); len(packs) != c.packs {
			t.Errorf("after %q: got %d packs, want %d", c.text, len(packs), c.packs)
		}
	}
}

func TestStoresOnOneDirectoryShareTheirPacks(t *testing.T) {
	base := t.TempDir()
	first, openedBefore := in(t, base, "first"), in(t, base, "before")
	first.write("text", "dir/file")
	tree := first.save()
	for _, second := range []*fixture{openedBefore, in(t, base, "after")} {
		second.restore(tree)
		expectSame(t, second.Dir, second.look().content, first.look().content)
	}
}

func TestANewerPackIsRefused(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.save()
	data, err := os.ReadFile(f.packs()[0])
	must(t, err)
	data[bytes.IndexByte(data, '\n')+1]++
	// With the name still that of its index, this is only a flipped bit.
	must(t, os.WriteFile(f.packs()[0], data, 0o600))
	f.reopen()
	f.save()
	must(t, os.Rename(f.packs()[0], filepath.Join(filepath.Dir(f.packs()[0]), "later.pack")))
	f.reopen()
	_, _, err = f.Save(t.Context())
	expectError(t, err, "has format 2", "upgrade agentsctl")
}
