//go:build unix

package checkpoint_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
)

var (
	// Few names, so that edits often meet what is there.
	names   = []string{"a", "b", "a.b", " -\n*\\", "\x01世", strings.Repeat("n", 255), ".git", `"q"`}
	actions = []string{"file", "directory", "link", "mode", "remove"}
)

func drawName(t *rapid.T) string {
	if runtime.GOOS == "darwin" { // Its file system takes only UTF-8.
		return rapid.SampledFrom(names).Draw(t, "name")
	}
	return rapid.SampledFrom(append(slices.Clone(names), "\xff\xfe")).Draw(t, "name")
}

func fileID(_ tester, _ string, info fs.FileInfo) uint64 {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Ino
}

func needsLinks(*testing.T) {}

func TestAnAppliedFileKeepsItsOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	source := in(t, t.TempDir(), "source")
	source.write("old", "file")
	must(t, os.Chown(source.path("file"), 1234, 2345))
	p := copyOf(source)
	p.sandbox.write("new", "file")
	must(t, p.apply())
	var stat syscall.Stat_t
	if err := syscall.Stat(source.path("file"), &stat); err != nil || stat.Uid != 1234 || stat.Gid != 2345 {
		t.Errorf("got %d:%d and %v", stat.Uid, stat.Gid, err)
	}
}

func TestThePatchIsOneThatGitApplies(t *testing.T) {
	for name, policy := range map[string]record.Policy{"from the store": {}, "with checkpoints off": {Off: true}} {
		t.Run(name, func(t *testing.T) {
			base := t.TempDir()
			source, sandbox := in(t, base, "source"), in(t, base, "sandbox")
			odd := []string{"with space", "new\nline", `"quoted"`, "世界", "--- a"}
			for _, f := range []*fixture{source, sandbox} {
				f.write("one\r\ntwo\r\nno end", append(odd, "crlf", "gone", "mode", "to-link", "to-dir", "emptied", "dir/to-file")...)
			}
			sandbox.Policy = policy
			p := pair{source, sandbox, checkpoint.Delivery{Guard: record.Guard{Baseline: sandbox.save()}, Source: source.Dir}}
			for _, name := range []string{"gone", "to-link", "to-dir", "dir"} {
				must(t, os.RemoveAll(sandbox.path(name)))
			}
			sandbox.write("one\r\n\xff\x1b[31m\r\n", append(odd, "crlf", "to-dir/file", "dir")...)
			sandbox.write("", "emptied", "empty")
			must(t, errors.Join(os.Chmod(sandbox.path("mode"), 0o755), os.Symlink("crlf", sandbox.path("to-link"))))

			var patch bytes.Buffer
			_, err := sandbox.Preview(t.Context(), p.Delivery, &patch)
			must(t, err)
			patched := in(t, base, "patched")
			must(t, os.CopyFS(patched.Dir, os.DirFS(source.Dir)))
			git := exec.Command("sh", "-c", "umask 022; git apply")
			git.Dir, git.Stdin = patched.Dir, bytes.NewReader(patch.Bytes())
			git.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + base, "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(patched.Dir)}
			if said, err := git.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s\n%s", err, said, &patch)
			}
			must(t, p.apply())
			expectSame(t, "the source", source.look().content, sandbox.look().content)
			expectSame(t, "what git made of the patch", patched.look().content, sandbox.look().content)
		})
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

// Stored trees are compared with files that a later version hashes.
func TestHashesDoNotChange(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write(noise(1, 10<<20), "dir/large")
	f.write("small", "small")
	must(t, os.Symlink("small", f.path("link")))
	for name, mode := range map[string]os.FileMode{".": 0o755, "dir": 0o750, "dir/large": 0o644, "small": 0o700} {
		must(t, os.Chmod(f.path(name), mode))
	}
	if tree := f.save(); tree != "6b3ef21e68461f41ac4ffc67061c54cbca7168dedef3b0a9d609ae6274677a28" {
		t.Errorf("got %s", tree)
	}
}
