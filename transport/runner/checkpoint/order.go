package checkpoint

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	record "agentsctl/domain/checkpoint"
)

// A restore gives what it rewrites the current time, which would make an output that was stale look newer than its
// input. So a workspace notes the times of the trees that it saved last, in a file each: the list, and its hash.
// Like the stat cache they are never synced, and a restore does without one that is missing or damaged.
const (
	ordersDir = "times"
	// ordersKept is the least number of those files that stay.
	ordersKept = 50
	// orderStep sets apart two times that differed.
	orderStep = time.Microsecond
	// clockTick is the most by which a disk's clock lags.
	clockTick = 10 * time.Millisecond
)

func (w Workspace) noteOrder(tree string, scanned *node) {
	if w.Policy.Off {
		return
	}
	dir, list := filepath.Join(w.Scratch(), ordersDir), scanned.timeList()
	sum := hashOf(list)
	_ = os.Mkdir(dir, ownerAll)
	_ = os.Remove(filepath.Join(dir, tree)) // Truncating a file would make ext4 flush it.
	_ = os.WriteFile(filepath.Join(dir, tree), append(list, sum[:]...), 0o600)

	entries, _ := os.ReadDir(dir)
	if len(entries) < 2*ordersKept {
		return
	}
	var notes []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			notes = append(notes, info)
		}
	}
	slices.SortFunc(notes, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range notes[min(len(notes), ordersKept):] {
		_ = os.Remove(filepath.Join(dir, old.Name()))
	}
}

// notedTimes returns when each file of a tree had last been changed; nothing if that is not known.
func (w Workspace) notedTimes(tree string) (map[string]int64, error) {
	if err := w.resolve(&tree); err != nil {
		return nil, err
	}
	files := map[string]int64{}
	data, _ := os.ReadFile(filepath.Join(w.Scratch(), ordersDir, tree))
	end := len(data) - len(hash{})
	if end < 0 || hashOf(data[:end]) != hash(data[end:]) {
		return files, nil
	}
	list, _ := decodeTimes(data[:end]) // Its hash vouches for it.
	var visit func(at string, dir *node) error
	visit = func(at string, dir *node) error {
		children, err := w.Store.children(dir)
		for _, child := range children {
			if err != nil || !child.hasTime() || len(list) == 0 {
				continue
			}
			modified := list[0]
			if list = list[1:]; child.kind == file {
				files[path.Join(at, child.name)] = modified
			} else {
				err = visit(path.Join(at, child.name), child)
			}
		}
		return err
	}
	top, err := w.Store.root(tree)
	if err == nil {
		err = visit("", top)
	}
	return files, err
}

// keepOrder follows a restore of tree by d. If that rewrote an output, it gives current times, in the order
// that they had, to the files that were rewritten and to those that were no older than such an output.
// Doing so for any file would touch half of a tree after a change to one source, and have it all read again.
func (w Workspace) keepOrder(root *os.Root, tree string, d *delta) error {
	var rewritten []record.Path
	var now time.Time // By the disk's clock, which is the one that later writes get.
	d.walk("", func(at string, _ *delta) bool {
		if info, err := root.Lstat(at); err == nil && info.Mode().IsRegular() && !inGitDir(at) {
			rewritten = append(rewritten, record.Path(at))
			if info.ModTime().After(now) {
				now = info.ModTime()
			}
		}
		return true
	})
	if len(rewritten) == 0 {
		return nil
	}
	outputs := w.Outputs(rewritten)
	if len(outputs) == 0 {
		return nil
	}
	noted, err := w.notedTimes(tree)
	if err != nil || len(noted) == 0 {
		return nil //nolint:nilerr // A damaged listing that the restore did not need must not fail it.
	}
	oldest := int64(math.MaxInt64)
	for _, at := range outputs {
		oldest = min(oldest, noted[string(at)])
	}
	slices.Sort(rewritten)
	byTime := map[int64][]string{}
	for at, was := range noted {
		if _, isRewritten := slices.BinarySearch(rewritten, record.Path(at)); isRewritten || was >= oldest && !inGitDir(at) {
			byTime[was] = append(byTime[was], at)
		}
	}
	if len(byTime) == 1 && len(byTime[oldest]) == 1 {
		return nil
	}
	for rank, was := range slices.Sorted(maps.Keys(byTime)) {
		for _, at := range byTime[was] {
			if err := touch(root, at, now.Add(time.Duration(rank)*orderStep)); err != nil {
				return err
			}
		}
	}
	time.Sleep(time.Duration(len(byTime))*orderStep + clockTick) // Whatever is written next must be newer still.
	return nil
}

func inGitDir(at string) bool { return strings.Contains("/"+at, "/.git/") }

// touch leaves alone a hard link, which may be to a file elsewhere, and a file that is another user's.
func touch(root *os.Root, at string, to time.Time) error {
	info, err := root.Lstat(at)
	if err == nil && info.Mode().IsRegular() && !hasOtherNames(info) {
		err = root.Chtimes(at, time.Time{}, to)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
