package checkpoint_test

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"agentsctl/transport/runner/disk"

	"pgregory.net/rapid"
)

const chunk = 1 << 20

var (
	// Few names, so that edits often meet what is there. One is the name that a restore writes under.
	names = []string{"a", "b", "a.b", " -\n*\\", "\x01世", strings.Repeat("n", 255), ".git", ".agentsctl-restore"}
	// The owner can always read, or Save would rightly fail for anyone but root.
	fileModes = []fs.FileMode{0o644, 0o755, 0o400, 0o600, 0o755 | fs.ModeSetuid}
	dirModes  = []fs.FileMode{0o755, 0o555, 0o500, 0o700, 0o777 | fs.ModeSticky}
)

func drawName(t *rapid.T) string {
	if runtime.GOOS == "darwin" { // Its file system takes only UTF-8.
		return rapid.SampledFrom(names).Draw(t, "name")
	}
	return rapid.SampledFrom(append(slices.Clone(names), "\xff\xfe")).Draw(t, "name")
}

func drawContent(t *rapid.T) []byte {
	sizes := []int{0, 1, 2, 300}
	if rapid.IntRange(0, 9).Draw(t, "large") == 5 {
		sizes = []int{chunk - 1, chunk, chunk + 1, 2 * chunk}
	}
	data := make([]byte, rapid.SampledFrom(sizes).Draw(t, "size"))
	// Seed 0 leaves zeros, which are stored compressed and in chunks that repeat.
	if seed := rapid.ByteMax(2).Draw(t, "seed"); seed > 0 {
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	}
	return data
}

// edit changes one entry of one directory, whatever that entry was.
func edit(t *rapid.T, f *fixture) {
	modes := map[string]fs.FileMode{}
	must(t, filepath.Walk(f.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.IsDir() {
			modes[strings.TrimPrefix(path, f.Dir)] = info.Mode()
		}
		return err
	}))
	dir := rapid.SampledFrom(slices.Sorted(maps.Keys(modes))).Draw(t, "directory")
	path := filepath.Join(f.Dir, dir, drawName(t))
	if len(path) > 900 { // The test's own calls are bound by the limit on a path.
		return
	}
	must(t, os.Chmod(f.path(dir), 0o700))
	action := rapid.SampledFrom([]string{"file", "directory", "link", "mode", "remove"}).Draw(t, "action")
	info, err := os.Lstat(path)
	isFile := err == nil && info.Mode().IsRegular()
	if action != "mode" && (action != "file" || !isFile) { // A file is overwritten in place.
		must(t, disk.RemoveAll(path))
	}
	switch {
	case action == "file":
		if isFile {
			must(t, os.Chmod(path, 0o600))
		}
		must(t, os.WriteFile(path, drawContent(t), 0o600))
		fallthrough
	case action == "mode" && isFile:
		must(t, os.Chmod(path, rapid.SampledFrom(fileModes).Draw(t, "mode")))
	case action == "directory":
		must(t, os.Mkdir(path, 0o700))
		must(t, os.Chmod(path, rapid.SampledFrom(dirModes).Draw(t, "mode")))
	case action == "link":
		must(t, os.Symlink(rapid.SampledFrom([]string{"a", ".", "../b", "no/such\n"}).Draw(t, "target"), path))
	case action == "mode":
		modes[dir] = rapid.SampledFrom(dirModes).Draw(t, "mode")
	}
	must(t, os.Chmod(f.path(dir), modes[dir]))
}

func TestRestoreGivesExactlyTheSavedTree(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		base := filepath.Join(top, "case")
		defer func() { must(t, disk.RemoveAll(base)) }()
		f := in(t, base, "work")
		var trees [2]string
		var views [2]view
		for i := range trees {
			for range rapid.IntRange(0, 15).Draw(t, "edits") {
				edit(t, f)
			}
			views[i] = f.look()
			trees[i] = f.save()
			expectSame(t, "after Save", f.look().identity, views[i].identity)
		}
		if same := maps.Equal(views[0].content, views[1].content); same != (trees[0] == trees[1]) {
			t.Fatalf("the trees are named %q, and their being equal is %t", trees, same)
		}
		for i, tree := range trees {
			f.restore(tree)
			expectSame(t, "after Restore", f.look().content, views[i].content)
		}
	})
}
