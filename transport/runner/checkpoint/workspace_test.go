package checkpoint_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	record "agentsctl/domain/checkpoint"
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

func TestExclusionsAgreeWithGit(t *testing.T) {
	files := []string{
		"a.log", "keep.log", ".hidden", "build/out", "build/keep.log", "src/build", "src/a.log", "src/deep/build/x", "src/deep/b.c",
		"doc/a/b/c.md", "doc/c.md", "#note", "!bang", "{a,b}", "a", "b", "space ", "a*", "[x", "1", "ab/c",
	}
	base := t.TempDir()
	f := in(t, base, "work")
	f.write("", files...)
	git := func(input string, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Stdin = f.Dir, strings.NewReader(input)
		cmd.Env = []string{"HOME=" + base, "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + filepath.Join(base, "git"), "GIT_WORK_TREE=" + f.Dir}
		out, err := cmd.Output()
		// check-ignore exits with 1 if nothing is ignored.
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
			must(t, err)
		}
		return string(out)
	}
	git("", "init", "--quiet")
	must(t, os.MkdirAll(filepath.Join(base, "git", "info"), 0o700))
	copied := in(t, base, "copy")
	for _, lines := range []string{
		"*.log", "*.log\n!keep.log", "!keep.log\n*.log", "/a.log", "build", "build/", "/build", "build/\n!build/keep.log",
		"build/*\n!build/keep.log", "src/*.log", "src/*", "src/**", "src/**/", "src/**\n!src/a.log", "**/build", "**/deep/*.c", "doc/**/c.md",
		"*", "*/", "**", "/*\n!/src", "*\n!*/\n!*.md", ".*", "?", "[ab]", "[!a]", "[^a]", "[a-b].log", "[x", "a**", "a**c",
		"#note", `\#note`, `\!bang`, "{a,b}", `a\*`, "a  ", `space\ `, `space\  `, "/", "!", "[[:digit:]]", "[![:alpha:]]",
		"[:alpha:]", "[[:punct:]]*", "[[:upper:][:digit:]b]", "*[[:space:]]", `\[x`,
	} {
		must(t, os.WriteFile(filepath.Join(base, "git", "info", "exclude"), []byte(lines+"\n"), 0o600))
		ignored := strings.Split(git(strings.Join(files, "\x00"), "check-ignore", "-z", "--stdin"), "\x00")
		f.Policy.Exclude = strings.Split(lines, "\n")
		copied.restore(f.save())
		saved := copied.look().content
		for _, name := range files {
			if _, kept := saved[name]; kept == slices.Contains(ignored, name) {
				t.Errorf("%q: git ignores %q: %t, and it is saved: %[3]t", lines, name, kept)
			}
		}
	}
}

func TestPipesAreReportedAndGoneAfterARestore(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("text", "dir/file")
	tree, want := f.save(), f.look()
	must(t, syscall.Mkfifo(f.path("dir/pipe"), 0o600))
	content, _, err := f.Save(t.Context())
	if err != nil || content.Tree != tree || content.Files != 1 || !slices.Equal(content.Skipped, []record.Path{"dir/pipe"}) {
		t.Errorf("got %+v and %v", content, err)
	}
	must(t, errors.Join(os.Chmod(f.path("dir"), 0o555), os.Mkdir(f.path("closed"), 0o644)))
	f.restore(tree)
	expectSame(t, "after Restore", f.look().content, want.content)
}

func TestAnUnreadableFileFailsSaveByName(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads every file")
	}
	f := in(t, t.TempDir(), "work")
	f.write("text", "dir/open", "dir/secret")
	must(t, os.Chmod(f.path("dir/secret"), 0))
	_, _, err := f.Save(t.Context())
	expectError(t, err, f.path("dir/secret"), "permission denied")
	if packs := f.packs(); len(packs) > 0 {
		t.Errorf("the failed Save left %q", packs)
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
