package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"agentsctl/transport/checkpoint"
)

type supplier = func(ctx context.Context, list []byte) ([]byte, error)

// fromFiles supplies the directory as an upload does.
func (f *fixture) fromFiles() (tree string, supply supplier) {
	f.t.Helper()
	found, err := f.Scan(context.Background())
	must(f.t, err)
	return found.Tree, found.Supply
}

// fromStore supplies the directory as a move or a mirror does.
func (f *fixture) fromStore() (tree string, supply supplier) {
	f.t.Helper()
	return f.save(), func(_ context.Context, list []byte) ([]byte, error) { return f.Store.Supply(list) }
}

var origins = map[string]func(*fixture) (string, supplier){"files": (*fixture).fromFiles, "a store": (*fixture).fromStore}

// apart returns two workspaces that share no store.
func apart(t tester, base string) (from, to *fixture) {
	t.Helper()
	return in(t, filepath.Join(base, "here"), "from"), in(t, filepath.Join(base, "there"), "to")
}

var errCut = errors.New("the link is cut")

// link leads to a workspace, and records what has reached it.
type link struct {
	to *fixture

	mu sync.Mutex
	// moments counts down to a cut, if it is above zero. Each call has two: before its effect, and after.
	moments int
	cut     bool
	arrived map[string]bool
	// sent counts bytes, and repeated the objects that had already arrived.
	sent, repeated int
}

func linkTo(to *fixture) *link { return &link{to: to, arrived: map[string]bool{}} }

func (l *link) pass() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.moments--
	if l.moments == 0 || l.cut {
		l.cut = true
		return errCut
	}
	return nil
}

func (l *link) call(effect func() error) error {
	if err := l.pass(); err != nil {
		return err
	}
	if err := effect(); err != nil {
		return err
	}
	return l.pass()
}

func (l *link) take(objects []byte) error {
	if err := l.to.Take(objects); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent += len(objects)
	for _, name := range checkpoint.NamesIn(objects) {
		if l.arrived[name] {
			l.repeated++
		}
		l.arrived[name] = true
	}
	return nil
}

func (l *link) carry(tree string, supply supplier) error {
	l.cut, l.sent, l.repeated = false, 0, 0
	return checkpoint.Copier{
		Lacks: func(context.Context) (wanted checkpoint.Wanted, err error) {
			err = l.call(func() (err error) { wanted, err = l.to.Lacks([]string{tree}, false); return err })
			return wanted, err
		},
		Supply: func(ctx context.Context, list []byte) (objects []byte, err error) {
			err = l.call(func() (err error) { objects, err = supply(ctx, list); return err })
			return objects, err
		},
		Take: func(_ context.Context, objects []byte) error { return l.call(func() error { return l.take(objects) }) },
	}.Copy(context.Background())
}

// expectTree checks out a tree as a new runner would, after a sweep: it must be durable and pinned.
func (f *fixture) expectTree(tree string, want view) {
	f.t.Helper()
	f.reopen()
	must(f.t, f.Store.Sweep())
	out := *f
	out.Dir = f.path(fmt.Sprintf("%.8s", tree))
	must(f.t, f.Store.CheckOut(context.Background(), tree, out.Dir))
	expectSame(f.t, "what arrived", out.look().content, want.content)
}

func TestATransferThatIsCutAnywhereGoesOnFromThere(t *testing.T) {
	eachCase(t, func(t *rapid.T, base string) {
		from, to := apart(t, base)
		if rapid.Bool().Draw(t, "several batches at once") {
			from.write(noise(3, 10*chunk), "x/y/large")
		}
		editSome(t, from)
		origin, l := origins[rapid.SampledFrom([]string{"files", "a store"}).Draw(t, "origin")], linkTo(to)
		for _, moment := range append(rapid.SliceOfN(rapid.IntRange(1, 40), 1, 3).Draw(t, "cuts"), 0) {
			from.reopen()
			l.moments = moment
			tree, supply := origin(from)
			err := l.carry(tree, supply)
			if l.repeated > 0 {
				t.Fatalf("%d objects were sent again", l.repeated)
			}
			if !l.cut {
				must(t, err)
				to.expectTree(tree, from.look())
				return
			}
			if !errors.Is(err, errCut) {
				t.Fatalf("a cut transfer returned %v", err)
			}
			durable := rapid.Bool().Draw(t, "written to a pack")
			if durable {
				must(t, to.Flush())
			}
			if rapid.Bool().Draw(t, "new runner") {
				to.reopen()
				if !durable {
					l.arrived = to.Store.Names()
				}
			}
			if rapid.Bool().Draw(t, "sweep") {
				must(t, to.Store.Sweep())
			}
		}
	})
}

func TestARunnerThatDiesLosesOnlyTheLastFewMegabytes(t *testing.T) {
	const size, cutAfter, mostLost = 20 << 20, 12 << 20, 4 << 20
	from, to := apart(t, t.TempDir())
	from.write(noise(1, size), "file")
	tree, supply := from.fromFiles()
	l, supplied := linkTo(to), new(atomic.Int64)
	err := l.carry(tree, func(ctx context.Context, list []byte) ([]byte, error) {
		objects, err := supply(ctx, list)
		if supplied.Add(int64(len(objects))) > cutAfter {
			return nil, errCut
		}
		return objects, err
	})
	if !errors.Is(err, errCut) {
		t.Fatalf("got %v", err)
	}
	first := l.sent
	to.reopen()
	must(t, to.Store.Sweep())
	must(t, l.carry(from.fromFiles()))
	if first+l.sent > size*101/100+mostLost {
		t.Errorf("%d bytes were sent and then %d, for a file of %d", first, l.sent, size)
	}
	to.expectTree(tree, from.look())
}

func TestWhatASweepTakesDuringATransferIsSentAfterAll(t *testing.T) {
	from, to := apart(t, t.TempDir())
	other := in(t, to.base, "other")
	other.Store = to.Store
	for _, f := range []*fixture{from, other} {
		f.write(noise(1, 1000), "shared/file")
	}
	from.write("new", "x/y/z/file")
	other.save()
	tree, supply := from.fromFiles()
	l := linkTo(to)
	l.moments = 14 // By then it has found that shared is all there.
	if err := l.carry(tree, supply); !errors.Is(err, errCut) {
		t.Fatalf("got %v", err)
	}
	other.keepOnly()
	must(t, l.carry(tree, supply))
	to.expectTree(tree, from.look())
}

func TestAfterAnEditLittleIsSent(t *testing.T) {
	for name, origin := range origins {
		t.Run("from "+name, func(t *testing.T) {
			from, to := apart(t, t.TempDir())
			for i := range byte(20) {
				from.write(noise(i, 5000), fmt.Sprintf("dir%d/file%d", i%5, i))
			}
			large, l := noise(200, 2<<20), linkTo(to)
			from.write(large, "large")
			must(t, l.carry(origin(from)))
			for _, c := range []struct {
				what string
				edit func()
				most int
			}{
				{"no edit", func() {}, 0},
				{"a small file", func() { from.write("new", "dir3/file3") }, 2000},
				{"a rename", func() { must(t, os.Rename(from.path("dir4"), from.path("moved"))) }, 1000},
				{"an insertion in a large file", func() { from.write(large[:1<<20]+"new"+large[1<<20:], "large") }, 2 * chunk},
			} {
				c.edit()
				tree, supply := origin(from)
				must(t, l.carry(tree, supply))
				if l.sent > c.most {
					t.Errorf("%s sent %d bytes, want at most %d", c.what, l.sent, c.most)
				}
				to.expectTree(tree, from.look())
			}
		})
	}
}

func TestAFileThatChangesAfterTheScanIsNotSent(t *testing.T) {
	for _, size := range []int{10, 3 * chunk} {
		from, to := apart(t, t.TempDir())
		from.write(noise(1, size), "file")
		tree, supply := from.fromFiles()
		from.write(noise(2, size), "file")
		if err := linkTo(to).carry(tree, supply); !errors.Is(err, checkpoint.ErrChanged) {
			t.Errorf("with %d bytes: got %v", size, err)
		}
	}
}

func TestADamagedBatchLeavesNothingThatIsTrusted(t *testing.T) {
	eachCase(t, func(t *rapid.T, base string) {
		from, to := apart(t, base)
		from.write(noise(1, 100), "plain")
		from.write(string(slices.Repeat([]byte("compressed "), 50)), "text")
		tree, supply := from.fromFiles()
		l, refused := linkTo(to), false
		for !refused {
			wanted, err := to.Lacks([]string{tree}, false)
			must(t, err)
			if len(wanted.List) == 0 {
				break
			}
			objects, err := supply(context.Background(), wanted.List)
			must(t, err)
			at := rapid.IntRange(1, len(objects)-1).Draw(t, "offset")
			switch rapid.SampledFrom([]string{"none", "flip", "truncate"}).Draw(t, "damage") {
			case "flip":
				objects[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
			case "truncate":
				objects = objects[:at]
			}
			// One that is cut between objects is sound, as is one with a bit flipped that zstd does not read.
			refused = l.take(objects) != nil
			if refused {
				must(t, to.Flush())
				if still, err := to.Lacks([]string{tree}, false); err != nil || !slices.Equal(still.List, wanted.List) {
					t.Fatalf("a part of a refused batch was kept (%v)", err)
				}
			}
		}
		must(t, l.carry(tree, supply))
		to.expectTree(tree, from.look())
	})
}

func TestAStoreSuppliesNothingDamaged(t *testing.T) {
	from, to := apart(t, t.TempDir())
	from.write("the content", "file")
	tree, supply := from.fromStore()
	from.damage("the content")
	expectError(t, linkTo(to).carry(tree, supply), "the checkpoint store is damaged")
}

func TestAnEndThatKeepsNothingIsGivenUp(t *testing.T) {
	from, to := apart(t, t.TempDir())
	tree, _ := from.fromFiles()
	expectError(t, linkTo(to).carry(tree, func(context.Context, []byte) ([]byte, error) { return nil, nil }), "keeps asking")
}
