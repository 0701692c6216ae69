package checkpoint_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
	"pgregory.net/rapid"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

// Links have tests of their own, since not every user may make one.
var actions = []string{"file", "directory", "mode", "remove"}

// drawName has few, so that edits often meet what is there.
func drawName(t *rapid.T) string {
	return rapid.SampledFrom([]string{"a", "b", "a.b", " -%^&", "世", strings.Repeat("n", 255), ".git", "'q'"}).Draw(t, "name")
}

func fileID(t tester, path string, _ fs.FileInfo) uint64 {
	file, err := os.OpenFile(path, os.O_RDONLY|windows.O_FILE_FLAG_OPEN_REPARSE_POINT, 0)
	must(t, err)
	defer file.Close()
	var id windows.ByHandleFileInformation
	must(t, windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &id))
	return uint64(id.FileIndexHigh)<<32 | uint64(id.FileIndexLow)
}

func needsLinks(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Symlink("target", link), errorOf(os.Readlink(link))); err != nil {
		t.Skipf("no symlink can be made here, as under Wine 8: %v", err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestARenameThatChangesOnlyCaseIsUndoneAndApplied(t *testing.T) {
	source := in(t, t.TempDir(), "source")
	source.write("text", "readme", "Zebra", "dir/file")
	p := copyOf(source)
	f := p.sandbox
	before := f.look()
	for from, to := range map[string]string{"readme": "README", "Zebra": "zebra", "dir": "DIR"} {
		must(t, errors.Join(os.Rename(f.path(from), f.path("aside")), os.Rename(f.path("aside"), f.path(to))))
	}
	after := f.look()
	undo := f.restore(p.Baseline)
	expectSame(t, "after the rollback", f.look().content, before.content)
	f.restore(undo)
	expectSame(t, "after its undo", f.look().content, after.content)
	must(t, p.apply())
	expectSame(t, "the source", source.look().content, after.content)
}

func TestATreeThatWindowsCannotHaveIsRefusedBeforeAnyChange(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("mine", "file", "dir/file")
	f.Policy.Exclude = []string{"kept"}
	f.write("mine", "kept")
	want, beside := f.look(), func() []string { all, _ := filepath.Glob(f.path(`..\*`)); return all }
	outside := beside()
	for paths, why := range map[string]string{
		"a A": "one name", "new/deep/x new/deep/X": "one name", "dir/file Dir/other": "one name", "KEPT": "one name",
		"file:stream": "cannot have", `..\escaped`: "cannot have", `C:\escaped`: "cannot have", "new/NUL": "cannot have", "con/file": "cannot have",
		"file.": "cannot have", "what?": "cannot have", "\x01": "cannot have", "\xff": "cannot have",
	} {
		tree, err := f.SaveForeign(strings.Fields(paths)...)
		must(t, err)
		expectError(t, errorOf(f.rollBack(tree)), why)
		expectError(t, errorOf(f.Restore(t.Context(), record.TreeChange{From: f.save(), To: tree})), why)
		expectSame(t, "after "+paths, f.look().identity, want.identity)
	}
	if now := beside(); !slices.Equal(now, outside) {
		t.Errorf("beside the workspace there is %q", now)
	}
}

func TestATreeFromLinuxIsRestoredWithoutItsModes(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("old", "bin/tool")
	tree, err := f.SaveForeign("bin/tool")
	must(t, err)
	move := record.TreeChange{From: f.save(), To: tree}
	want := in(t, f.base, "want")
	want.write("bin/tool", "bin/tool")
	for range 2 { // The second is a try after a crash.
		if kept, err := f.Restore(t.Context(), move); err != nil || len(kept) > 0 {
			t.Fatalf("got %q and %v", kept, err)
		}
		expectSame(t, "after Restore", f.look().content, want.look().content)
	}
}

func TestANameThatProgramsCannotUseIsReportedAndLeftAlone(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("text", "file")
	tree, odd := f.save(), `\\?\`+f.Dir+`\file.`
	must(t, os.WriteFile(odd, []byte("other"), 0o600))
	defer os.Remove(odd)
	content, _, err := f.Save(t.Context())
	if err != nil || content.Tree != tree || !slices.Equal(content.Skipped, []record.Path{"file."}) {
		t.Errorf("got %+v and %v", content, err)
	}
	f.restore(tree)
	for path, want := range map[string]string{odd: "other", f.path("file"): "text"} {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s: got %q and %v", path, got, err)
		}
	}
}

func TestAReadOnlyFileIsReplacedEvenAfterACrashHalfWay(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("old", "whole", "half")
	tree, want := f.save(), f.look()
	f.write("new", "whole", "half")
	must(t, errors.Join(os.Chmod(f.path("whole"), 0o400), os.Chmod(f.path("half"), 0o400)))
	move := record.TreeChange{From: f.save(), To: tree}
	must(t, os.Remove(f.path("half")))
	if kept, err := f.Restore(t.Context(), move); err != nil || len(kept) > 0 {
		t.Errorf("got %q and %v", kept, err)
	}
	expectSame(t, "after Restore", f.look().content, want.content)
}

func TestRestoreNeverWritesThroughAHardLink(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	outside := in(t, f.base, "outside")
	outside.write("outside", "file")
	f.write("inside", "file")
	tree, want, untouched := f.save(), f.look(), outside.look()
	must(t, errors.Join(os.Remove(f.path("file")), os.Link(outside.path("file"), f.path("file"))))
	f.restore(tree)
	expectSame(t, "inside", f.look().content, want.content)
	expectSame(t, "outside", outside.look().identity, untouched.identity)
}

func TestEachKindOfLinkIsKeptAsItIsAndNotFollowed(t *testing.T) {
	needsLinks(t)
	f := in(t, t.TempDir(), "work")
	outside := in(t, f.base, "outside")
	outside.write("outside", "file")
	empty, untouched := f.save(), outside.look()
	root, err := os.OpenRoot(f.Dir)
	must(t, err)
	defer root.Close()
	links := map[string]string{"junction": `\??\` + outside.Dir, "to-dir": "../outside/", "to-file": "../outside/file"}
	for name, target := range links {
		must(t, disk.MakeLink(root, name, target))
	}
	if content, _, err := f.Save(t.Context()); err != nil || content.Files != 3 || content.Bytes != 0 {
		t.Errorf("got %+v and %v", content, err)
	}
	f.restore(f.restore(empty))
	for _, path := range []string{"junction/file", "to-dir/file", "to-file"} {
		if got, err := os.ReadFile(f.path(path)); string(got) != "outside" {
			t.Errorf("%s: got %q and %v", path, got, err)
		}
	}
	expectSame(t, "outside", outside.look().identity, untouched.identity)
}

func TestPatternsIgnoreCase(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.Policy.Exclude = []string{"*.LOG"}
	baseline := f.save()
	f.write("new", ".GitHub/ci.yml", "run.Log")
	breaches, err := f.Breaches(record.Guard{Baseline: baseline, Patterns: []string{".github/", "run.*"}}, f.save())
	if err != nil || len(breaches) != 1 || breaches[0].Path != ".GitHub/ci.yml" {
		t.Errorf("got %+v and %v", breaches, err)
	}
}

func TestAPatchIsInGitsFormHereToo(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	baseline := f.save()
	f.write("text\n", "dir/file")
	var patch bytes.Buffer
	must(t, errorOf(f.Compare(t.Context(), record.Span{From: baseline, To: f.save()}, &patch)))
	if want := "new file mode 100644\n--- /dev/null\n+++ b/dir/file\n"; !strings.Contains(patch.String(), want) {
		t.Errorf("got %s", &patch)
	}
}
