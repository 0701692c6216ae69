package checkpoint_test

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

type fixture struct {
	checkpoint.Workspace
	t    tester
	base string
}

// in returns the workspace called name under base. All that are there share one
// store directory, each through a Store of its own.
func in(t tester, base, name string) *fixture {
	t.Helper()
	w := checkpoint.Workspace{Store: checkpoint.NewStore(filepath.Join(base, "store")), Dir: filepath.Join(base, name), Owner: name}
	must(t, os.MkdirAll(w.Dir, 0o755))
	must(t, os.MkdirAll(w.Scratch(), 0o700))
	return &fixture{w, t, base}
}

func (f *fixture) path(name string) string { return filepath.Join(f.Dir, name) }

func (f *fixture) write(text string, names ...string) {
	f.t.Helper()
	for _, name := range names {
		must(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
		must(f.t, os.WriteFile(f.path(name), []byte(text), 0o644))
	}
}

func (f *fixture) save() string {
	f.t.Helper()
	content, _, err := f.Save(context.Background())
	must(f.t, err)
	return content.Tree
}

// rollBack returns the tree that undoes it.
func (f *fixture) rollBack(tree string, paths ...record.Path) (undo string, err error) {
	dryRun, err := f.PrepareRollback(context.Background(), record.Rewind{Tree: tree, Good: tree, Paths: paths})
	if err != nil {
		return "", err
	}
	kept, err := f.Restore(context.Background(), dryRun.TreeChange)
	if len(kept) > 0 {
		f.t.Fatalf("%q were left alone", kept)
	}
	return dryRun.Safety.Tree, err
}

func (f *fixture) restore(tree string, paths ...record.Path) (undo string) {
	f.t.Helper()
	undo, err := f.rollBack(tree, paths...)
	must(f.t, err)
	return undo
}

// reopen forgets all that is not on the disk, as a new runner would.
func (f *fixture) reopen() { f.Store = checkpoint.NewStore(filepath.Join(f.base, "store")) }

func (f *fixture) packs() []string {
	packs, _ := filepath.Glob(filepath.Join(f.base, "store", "packs", "*"))
	return packs
}

// waitForTheClock returns once every file is old enough for the stat cache to vouch for it.
func (f *fixture) waitForTheClock() {
	now := func() time.Time {
		must(f.t, os.WriteFile(filepath.Join(f.base, "clock"), []byte("tick"), 0o600))
		info, err := os.Stat(filepath.Join(f.base, "clock"))
		must(f.t, err)
		return info.ModTime()
	}
	for began := now(); !now().After(began); {
		runtime.Gosched()
	}
}

// stored returns the size of all packs.
func (f *fixture) stored() (size int64) {
	for _, pack := range f.packs() {
		info, err := os.Stat(pack)
		must(f.t, err)
		size += info.Size()
	}
	return size
}

// damage flips a byte of some content, which must be stored as it is.
func (f *fixture) damage(content string) {
	f.t.Helper()
	for _, pack := range f.packs() {
		data, err := os.ReadFile(pack)
		must(f.t, err)
		if at := bytes.Index(data, []byte(content)); at >= 0 {
			data[at] ^= 1
			must(f.t, os.WriteFile(pack, data, 0o600))
			return
		}
	}
	f.t.Fatalf("no pack holds %q", content)
}

// noise returns bytes that do not compress.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// view describes each path of the workspace, with no help from the code under test.
type view struct {
	// content is what a checkpoint keeps. identity also changes if a path is rewritten.
	content, identity map[string]string
}

func (f *fixture) look() view {
	f.t.Helper()
	v := view{map[string]string{}, map[string]string{}}
	must(f.t, filepath.Walk(f.Dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(f.Dir, path)
		name = filepath.ToSlash(name)
		text := info.Mode().String()
		switch info.Mode().Type() {
		case fs.ModeSymlink:
			text, err = os.Readlink(path)
			text = "-> " + text
		case 0:
			var data []byte
			data, err = os.ReadFile(path)
			text += fmt.Sprintf(" %d bytes %08x", len(data), crc32.ChecksumIEEE(data))
		}
		v.content[name], v.identity[name] = text, fmt.Sprint(text, " ", fileID(f.t, path, info), " ", info.ModTime().UnixNano())
		return err
	}))
	return v
}

func expectSame(t tester, what string, got, want map[string]string) {
	t.Helper()
	for _, name := range slices.AppendSeq(slices.Sorted(maps.Keys(got)), maps.Keys(want)) {
		if got[name] != want[name] {
			t.Fatalf("%s: %q is %q, want %q", what, name, got[name], want[name])
		}
	}
}
