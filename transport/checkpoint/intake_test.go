package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	record "agentsctl/domain/checkpoint"
)

// receiver returns a workspace whose directory has a neighbour, outside.
func receiver(t *testing.T) Workspace {
	t.Helper()
	base := t.TempDir()
	w := Workspace{Store: NewStore(t.TempDir()), Dir: filepath.Join(base, "target"), Owner: "target"}
	writeFile(t, base, "outside/file", "theirs")
	writeFile(t, w.Dir, ".git/config", "mine")
	if err := os.MkdirAll(w.Scratch(), 0o700); err != nil {
		t.Fatal(err)
	}
	return w
}

func writeFile(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func outside(w Workspace) string { return filepath.Join(filepath.Dir(w.Dir), "outside") }

// surroundings describes the workspace's directory and all beside it, but for one path.
func surroundings(t *testing.T, w Workspace, except string) map[string]string {
	t.Helper()
	found := map[string]string{}
	if err := filepath.Walk(filepath.Dir(w.Dir), func(path string, info fs.FileInfo, err error) error {
		if err == nil && (except == "" || !strings.HasPrefix(path, except)) {
			data, _ := os.ReadFile(path)
			found[path] = fmt.Sprint(info.Mode(), " ", string(data))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

func expectUntouched(t *testing.T, w Workspace, except string) {
	t.Helper()
	before := surroundings(t, w, except)
	t.Cleanup(func() {
		if after := surroundings(t, w, except); !maps.Equal(after, before) {
			t.Errorf("got %q, want %q", after, before)
		}
	})
}

// forgery is another machine's objects. It makes trees that no scan would.
type forgery map[hash][]byte

func (f forgery) object(data []byte) hash {
	f[hashOf(data)] = data
	return hashOf(data)
}

func (f forgery) file(name, text string) entry {
	return entry{name: name, kind: file, mode: 0o644, size: int64(len(text)), hash: f.object([]byte(text))}
}

func (f forgery) dir(name string, children ...entry) entry {
	var listing []byte
	for _, child := range children {
		listing = child.append(listing)
	}
	return entry{name: name, kind: directory, mode: 0o755, size: int64(len(listing)), hash: f.object(listing)}
}

func (f forgery) tree(children ...entry) string {
	return f.object(f.dir(rootName, children...).append(nil)).String()
}

func linkEntry(name, target string) entry { return entry{name: name, kind: symlink, target: target} }

func sized(e entry, size int64) entry {
	e.size = size
	return e
}

// doubling has two of the level below on each level.
func (f forgery) doubling(levels int, leaf entry) entry {
	for range levels {
		a, b := leaf, leaf
		a.name, b.name = "a", "b"
		leaf = f.dir("dir", a, b)
	}
	return leaf
}

// push gives a workspace every object, asked for or not.
func (f forgery) push(t *testing.T, w Workspace) {
	t.Helper()
	var objects []byte
	for _, data := range f {
		objects = mustPack(t, data).append(objects)
	}
	if err := cmp.Or(w.Take(objects), w.Flush()); err != nil {
		t.Fatal(err)
	}
}

func (f forgery) send(w Workspace, trees ...string) error {
	return Copier{
		Lacks: func(context.Context) (Wanted, error) { return w.Lacks(trees, false) },
		Take:  func(_ context.Context, objects []byte) error { return w.Take(objects) },
		Supply: func(_ context.Context, list []byte) (objects []byte, err error) {
			wants, err := readWants(list)
			for _, w := range wants {
				objects = object{w.name, f[w.name], uint32(len(f[w.name]))}.append(objects)
			}
			return objects, err
		},
	}.Copy(context.Background())
}

// apply takes the steps of an apply at a client.
func (f forgery) apply(w Workspace, from, to string) error {
	if err := f.send(w, from, to); err != nil {
		return err
	}
	staged, c, err := w.StageExported(context.Background(), record.TreeChange{From: from, To: to}, Delivery{Source: w.Dir})
	if err = cmp.Or(err, c.Obstacle()); err != nil || staged.TreeChange == (record.TreeChange{}) {
		return err
	}
	return w.Apply(context.Background(), w.Dir, staged.TreeChange, 1)
}

func expectRefused(t *testing.T, w Workspace, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "the tree that was sent is refused") {
		t.Errorf("got %v", err)
	}
	if pins, _ := readPins(w.pinsPath()); len(pins) > 0 {
		t.Error("the tree is pinned")
	}
	if err := cmp.Or(w.Flush(), w.Store.Sweep()); err != nil {
		t.Errorf("a later sweep: %v", err)
	}
}

func TestANameThatLeadsOutIsRefusedOnArrivalAndAgainAtUse(t *testing.T) {
	for name, entries := range map[string]func(f forgery, outside string) []entry{
		"the parent": func(f forgery, _ string) []entry { return []entry{f.dir("..", f.file("new", "x"))} },
		"itself":     func(f forgery, _ string) []entry { return []entry{f.dir(".", f.file("new", "x"))} },
		"empty":      func(f forgery, _ string) []entry { return []entry{f.dir("", f.file("new", "x"))} },
		"a slash":    func(f forgery, _ string) []entry { return []entry{f.dir("a"), f.file("a/b", "x")} },
		"a way up":   func(f forgery, _ string) []entry { return []entry{f.file("../outside/file", "x")} },
		"a zero":     func(f forgery, _ string) []entry { return []entry{f.file("a\x00b", "x")} },
		"absolute": func(f forgery, outside string) []entry {
			return []entry{f.file(filepath.ToSlash(outside)+"/file", "x")}
		},
		"a link and a directory of one name": func(f forgery, outside string) []entry {
			return []entry{linkEntry("a", outside), f.dir("a", f.file("file", "x"))}
		},
		"those two, apart": func(f forgery, outside string) []entry {
			return []entry{linkEntry("a", outside), f.file("b", "x"), f.dir("a", f.file("file", "x"))}
		},
		"a device": func(forgery, string) []entry { return []entry{{name: "a", kind: special}} },
	} {
		for _, where := range []string{"at the top", "below"} {
			t.Run(name+" "+where, func(t *testing.T) {
				w, f := receiver(t), forgery{}
				children, sandbox := entries(f, outside(w)), filepath.Join(filepath.Dir(w.Dir), "sandbox")
				if where == "below" {
					children = []entry{f.dir("dir", children...)}
				}
				move := record.TreeChange{From: f.tree(), To: f.tree(children...)}
				expectUntouched(t, w, sandbox)
				expectRefused(t, w, f.send(w, move.To))

				f.push(t, w)
				_, errRestore := w.Restore(t.Context(), move)
				_, _, errWeigh := w.StageExported(t.Context(), move, Delivery{Source: w.Dir})
				for use, err := range map[string]error{
					"CheckOut": w.Store.CheckOut(t.Context(), move.To, sandbox), "Restore": errRestore, "Weigh": errWeigh, "Apply": w.Apply(t.Context(), w.Dir, move, 1),
				} {
					if err == nil || !strings.Contains(err.Error(), "malformed") {
						t.Errorf("%s: got %v", use, err)
					}
				}
			})
		}
	}
}

func TestATreeThatBeliesItsSizeIsRefused(t *testing.T) {
	chunked := func(f forgery, times int, size int64) entry {
		piece := f.object(make([]byte, smallChunk))
		return sized(f.file("a", string(bytes.Repeat(piece[:], times))), size)
	}
	for name, forge := range map[string]func(forgery) string{
		"a file that is longer":   func(f forgery) string { return f.tree(sized(f.file("a", "long"), 1)) },
		"a negative size":         func(f forgery) string { return f.tree(sized(f.file("a", "x"), -1)) },
		"more chunks than fit":    func(f forgery) string { return f.tree(chunked(f, 1000, 2*smallChunk)) },
		"no chunks":               func(f forgery) string { return f.tree(chunked(f, 0, 2*smallChunk)) },
		"half of a chunk's name":  func(f forgery) string { return f.tree(sized(f.file("a", "half"), 2*smallChunk)) },
		"a listing said to be 0":  func(f forgery) string { return f.tree(sized(f.dir("a", f.file("b", "x")), 0)) },
		"a top that is a file":    func(f forgery) string { return f.object(f.file(rootName, "x").append(nil)).String() },
		"a top that is a link":    func(f forgery) string { return f.object(linkEntry(rootName, "..").append(nil)).String() },
		"a trillion of one file":  func(f forgery) string { return f.tree(f.doubling(40, f.file("a", "x"))) },
		"a trillion, with a hole": func(f forgery) string { return f.tree(f.doubling(40, entry{kind: file, size: 1})) },
	} {
		t.Run(name, func(t *testing.T) {
			w, f := receiver(t), forgery{}
			expectRefused(t, w, f.send(w, forge(f)))
		})
	}
}

func TestATreeThatIsTooDeepIsRefused(t *testing.T) {
	nest := func(f forgery, name string, levels int, inner entry) entry {
		for range levels {
			inner = f.dir(name, inner)
		}
		return inner
	}
	for name, forge := range map[string]func(forgery) string{
		"at once": func(f forgery) string { return f.tree(nest(f, "a", maxDepth+1, f.file("a", "x"))) },
		"by way of a part that is known": func(f forgery) string {
			known := nest(f, "a", maxDepth/2+1, f.file("a", "x"))
			return f.tree(known, nest(f, "b", maxDepth/2, known))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, f := receiver(t), forgery{}
			tree := forge(f)
			f.push(t, w)
			expectRefused(t, w, f.send(w, tree))
		})
	}
}

func TestAnotherMachineCannotChangeGitsFiles(t *testing.T) {
	w, f := receiver(t), forgery{}
	writeFile(t, w.Dir, "nested/.git/config", "mine")
	expectUntouched(t, w, filepath.Join(w.Dir, "lawful"))
	mine, hook := f.dir(".git", f.file("config", "mine")), f.dir("hooks", f.file("pre-commit", "x"))
	if err := f.apply(w, f.tree(mine, f.dir("nested", mine)), f.tree(
		f.dir(".GIT", hook), f.dir(".git", f.file("config", "x"), hook), f.file("lawful", "x"), f.dir("nested"),
		f.dir("new", f.file(".git", "gitdir: ../../outside")), f.dir("other", linkEntry(".git", "../../outside")),
	)); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(w.Dir, "lawful")); err != nil {
		t.Error(err)
	}
}
