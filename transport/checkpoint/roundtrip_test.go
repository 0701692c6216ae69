package checkpoint_test

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"

	"pgregory.net/rapid"
)

// chunk is the size past which content is stored in pieces.
const chunk = 64 << 10

var (
	// The owner can always read, or Save would rightly fail for anyone but root.
	fileModes = []fs.FileMode{0o644, 0o755, 0o400, 0o600, 0o755 | fs.ModeSetuid}
	dirModes  = []fs.FileMode{0o755, 0o555, 0o500, 0o700, 0o777 | fs.ModeSticky}
)

func drawContent(t *rapid.T) []byte {
	sizes := []int{0, 1, 2, 300}
	if rapid.IntRange(0, 9).Draw(t, "large") == 5 {
		sizes = []int{chunk - 1, chunk, chunk + 1, 5 * chunk}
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
	action := rapid.SampledFrom(actions).Draw(t, "action")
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

func editSome(t *rapid.T, f *fixture) {
	for range rapid.IntRange(0, 12).Draw(t, "edits") {
		edit(t, f)
	}
}

// eachCase gives each of a property's cases an empty directory.
func eachCase(t *testing.T, property func(t *rapid.T, base string)) {
	t.Helper()
	base := filepath.Join(t.TempDir(), "case")
	rapid.Check(t, func(t *rapid.T) {
		defer func() { must(t, disk.RemoveAll(base)) }()
		property(t, base)
	})
}

func TestACheckpointARollbackAndItsUndoEachGiveBackExactlyTheTree(t *testing.T) {
	eachCase(t, func(t *rapid.T, base string) {
		f := in(t, base, "work")
		var trees [3]string
		var views [3]view
		for i := range trees {
			editSome(t, f)
			views[i] = f.look()
			trees[i] = f.save()
			expectSame(t, "after Save", f.look().identity, views[i].identity)
		}
		if same := maps.Equal(views[0].content, views[1].content); same != (trees[0] == trees[1]) {
			t.Fatalf("the trees are named %q, and their being equal is %t", trees, same)
		}
		for _, i := range rapid.Permutation([]int{0, 1, 2}).Draw(t, "order") {
			editSome(t, f) // No checkpoint has these but the rollback's own.
			before := f.look()
			undo := f.restore(trees[i])
			after := f.look()
			expectSame(t, "after the rollback", after.content, views[i].content)
			for name, content := range before.content {
				if content == after.content[name] && content[0] != 'd' && before.identity[name] != after.identity[name] {
					t.Fatalf("%q was written, though it did not differ", name)
				}
			}
			f.reopen()
			f.restore(undo)
			expectSame(t, "after its undo", f.look().content, before.content)
		}
	})
}

func isUnder(name, dir string) bool {
	return name == dir || dir == "." || strings.HasPrefix(name, dir+"/")
}

func TestARollbackOfAPathRestoresThatPathAlone(t *testing.T) {
	eachCase(t, func(t *rapid.T, base string) {
		f := in(t, base, "work")
		editSome(t, f)
		tree, saved := f.save(), f.look().content
		editSome(t, f)
		before := f.look().content
		known := slices.AppendSeq(slices.Sorted(maps.Keys(saved)), slices.Values(slices.Sorted(maps.Keys(before))))
		chosen := rapid.SampledFrom(known).Draw(t, "path")

		want := maps.Clone(before)
		for _, name := range known {
			neededAbove := saved[chosen] != "" && isUnder(chosen, name) && !strings.HasPrefix(before[name], "d")
			if isUnder(name, chosen) || neededAbove {
				want[name] = saved[name]
			}
		}
		undo := f.restore(tree, record.Path(chosen))
		expectSame(t, "after the rollback", f.look().content, want)
		f.restore(undo)
		expectSame(t, "after its undo", f.look().content, before)
	})
}
