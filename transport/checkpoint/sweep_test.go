package checkpoint_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func (f *fixture) keepOnly(trees ...string) {
	f.t.Helper()
	f.Era++
	must(f.t, f.Release(trees))
	must(f.t, f.Store.Sweep())
}

// Each workspace has a Store of its own, as the runners of two leaders would.
func TestNoSweepHarmsATreeThatIsKept(t *testing.T) {
	eachCase(t, func(t *rapid.T, base string) {
		fixtures := []*fixture{in(t, base, "first"), in(t, base, "second")}
		kept := map[*fixture]map[string]view{fixtures[0]: {}, fixtures[1]: {}}
		for range 8 {
			f := fixtures[rapid.IntRange(0, 1).Draw(t, "workspace")]
			if trees := slices.Sorted(maps.Keys(kept[f])); len(trees) > 0 && rapid.Bool().Draw(t, "delete") {
				delete(kept[f], rapid.SampledFrom(trees).Draw(t, "tree"))
				f.keepOnly(slices.Collect(maps.Keys(kept[f]))...)
				continue
			}
			editSome(t, f)
			kept[f][f.save()] = f.look()
		}
		for _, f := range fixtures {
			for _, tree := range slices.Sorted(maps.Keys(kept[f])) {
				fresh := in(t, base, "copy of "+f.Owner)
				fresh.restore(tree)
				expectSame(t, tree, fresh.look().content, kept[f][tree].content)
			}
		}
	})
}

func TestASweepFreesWhatOnlyDeletedTreesHeld(t *testing.T) {
	const size = 300_000
	f := in(t, t.TempDir(), "work")
	f.write(noise(1, size), "stays")
	f.write(noise(2, size), "goes")
	f.save()
	must(t, os.Remove(f.path("goes")))
	f.keepOnly(f.save())
	if f.stored() < size || f.stored() > size*11/10 {
		t.Errorf("the store holds %d bytes", f.stored())
	}
	f.keepOnly()
	if len(f.packs()) > 0 {
		t.Errorf("%q are left", f.packs())
	}
}

func TestATreeSavedSinceTheListWasMadeIsKept(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.Era = 1
	f.write("no record names this yet", "file")
	tree, want := f.save(), f.look()
	must(t, f.Release(nil))
	must(t, f.Store.Sweep())
	fresh := in(t, f.base, "fresh")
	fresh.restore(tree)
	expectSame(t, "after the sweep", fresh.look().content, want.content)
}

func TestAListOfChunksThatOutlastsThemIsNotTrusted(t *testing.T) {
	f, other := in(t, t.TempDir(), "work"), noise(2, 3<<20)
	shared := noise(1, 200_000)
	f.write(shared, "file")
	f.save()
	f.write(shared+"more", "file") // Its list goes into a pack that is not worth rewriting.
	f.write(other, "other")
	f.waitForTheClock()
	f.save()
	objectSink := in(t, f.base, "keeper")
	objectSink.write(other, "other")
	objectSink.save()
	f.keepOnly()
	fresh := in(t, f.base, "fresh")
	fresh.restore(f.save())
	expectSame(t, "after the sweep", fresh.look().content, f.look().content)
}

func TestASweepRemovesNothingIfATreeCannotBeRead(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("text", "dir/the-name")
	f.save()
	f.damage("the-name")
	before := f.stored()
	expectError(t, f.Store.Sweep(), "damaged", "work")
	if f.stored() != before {
		t.Errorf("%d bytes are left of %d", f.stored(), before)
	}
}

func TestADamagedPinCostsNoTreeThatIsKept(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("text", "file")
	tree, pins := f.save(), filepath.Join(f.Scratch(), "pins")
	data, err := os.ReadFile(pins)
	must(t, err)
	data[0] ^= 1
	must(t, os.WriteFile(pins, data, 0o600))
	expectError(t, f.Store.Sweep(), "damaged")
	f.keepOnly(tree)
	fresh := in(t, f.base, "fresh")
	fresh.restore(tree)
	expectSame(t, "after the sweep", fresh.look().content, f.look().content)
}
