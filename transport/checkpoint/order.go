package checkpoint

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	record "agentsctl/domain/checkpoint"
)

// A restore gives the files that it rewrites the current time, which could make a stale build output look
// newer than its input. So a workspace records the modification times of each tree that it saves and pins.
// Each tree has one file in ordersDir, which holds the list of times and the list's hash. Like the stat cache
// these files are never synced, and a restore still works if one is missing or damaged.
const (
	ordersDir = "times"
	// madeFile is an empty file. It is written with the workspace's first list of times, so its time is just
	// after the sandbox was made.
	madeFile = "made"
	// orderStep is the gap between the new times of two files whose old times differed.
	orderStep = time.Microsecond
	// clockTick is the most by which a disk's clock lags.
	clockTick = 10 * time.Millisecond
)

// longAgo is older than any source file, and is still a time that a zip file can hold.
var longAgo = time.Date(1980, time.January, 3, 0, 0, 0, 0, time.UTC)

// Outputs tells a Restore which files a build may have made.
type Outputs struct {
	// Ignored picks the paths that git ignores.
	Ignored func([]record.Path) []record.Path
	// Tracked returns each tracked file's modification time as git last saw it. The time is zero for a file
	// that was staged or committed after since.
	Tracked func(since time.Time) map[string]time.Time
	// Untracked returns the files that git neither tracks nor ignores.
	Untracked func() []string
}

func (w Workspace) noteOrder(tree string, scanned *node) {
	if w.Policy.Off {
		return
	}
	dir, list := filepath.Join(w.Scratch(), ordersDir), scanned.timeList()
	sum := hashOf(list)
	if os.Mkdir(dir, ownerAll) == nil {
		_ = os.WriteFile(filepath.Join(w.Scratch(), madeFile), nil, 0o600)
	}
	_ = os.Remove(filepath.Join(dir, tree)) // Truncating a file would make ext4 flush it.
	_ = os.WriteFile(filepath.Join(dir, tree), append(list, sum[:]...), 0o600)
}

// dropOrders removes the recorded times of the trees that are not in pins.
func (w Workspace) dropOrders(pins [][]byte) {
	dir, pinned := filepath.Join(w.Scratch(), ordersDir), map[string]bool{}
	for _, pin := range pins {
		pinned[hash(pin).String()] = true
	}
	notes, _ := os.ReadDir(dir)
	for _, note := range notes {
		if !pinned[note.Name()] {
			_ = os.Remove(filepath.Join(dir, note.Name()))
		}
	}
}

// notedTimes returns when each file of a tree had last been changed, and fails if that is not known.
func (w Workspace) notedTimes(tree string) (map[string]int64, error) {
	if err := w.resolve(&tree); err != nil {
		return nil, err
	}
	data, _ := os.ReadFile(filepath.Join(w.Scratch(), ordersDir, tree))
	end := len(data) - len(hash{})
	if end < 0 || hashOf(data[:end]) != hash(data[end:]) {
		return nil, os.ErrNotExist
	}
	list, _ := decodeTimes(data[:end]) // The hash has been checked.
	files := make(map[string]int64, len(list))
	var visit func(at string, dir *node) error
	visit = func(at string, dir *node) error {
		children, err := w.Store.children(dir)
		for _, child := range children {
			if err != nil || !child.hasTime() || len(list) == 0 {
				continue
			}
			modified := list[0]
			list = list[1:]
			if child.kind == file {
				files[at+child.name] = modified
			} else {
				err = visit(at+child.name+"/", child)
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

// made returns when the sandbox was made. If that is not known, every file counts as written since.
func (w Workspace) made() time.Time {
	if info, err := os.Stat(filepath.Join(w.Scratch(), madeFile)); err == nil {
		return info.ModTime()
	}
	return time.Unix(0, 0)
}

// knownOrder is the input of keepOrder. It is loaded in the background while the restore waits for the disk.
type knownOrder struct {
	reading sync.WaitGroup
	noted   map[string]int64
	tracked func() map[string]time.Time
}

func (k *knownOrder) wait() { k.reading.Wait() }

func (w Workspace) lookUpOrder(tree string, d *delta) *knownOrder {
	k := &knownOrder{tracked: sync.OnceValue(func() map[string]time.Time { return w.Outputs.Tracked(w.made()) })}
	if w.Outputs == nil {
		return k
	}
	k.reading.Go(func() {
		if noted, err := w.notedTimes(tree); err == nil {
			k.noted = noted
		}
	})
	if len(d.where(func(d *delta) bool { return isGit(d.name) })) == 0 { // Otherwise the restore may change git's answer.
		k.reading.Go(func() { k.tracked() })
	}
	return k
}

// keepOrder sets modification times after a restore has made the changes in d. The rewritten files, and the files that must stay
// newer than them, get current times in their original order. If that order is unknown, keepOrder backdates the rewritten files
// that git ignores, so that they are built again.
func (w Workspace) keepOrder(root *os.Root, d *delta, known *knownOrder) error {
	var rewritten []record.Path
	var now time.Time // This is by the disk's clock, which also stamps later writes.
	d.walk("", func(at string, d *delta) bool {
		if info, err := root.Lstat(at); err == nil && info.Mode().IsRegular() && !inGitDir(at) && !d.conflict {
			rewritten = append(rewritten, record.Path(at))
			if info.ModTime().After(now) {
				now = info.ModTime()
			}
		}
		return !d.conflict
	})
	if len(rewritten) == 0 {
		return nil
	}
	began := time.Now()
	tracked := known.tracked()
	known.wait()
	// Fall back to backdating in two cases. The times may be unreadable, and a damaged listing that the restore did not need must
	// not fail it. Or a conflicting path was left alone, and so has no place in the order.
	if known.noted == nil || len(d.conflicts()) > 0 {
		return makeOld(root, w.Outputs.Ignored(rewritten))
	}
	byTime := w.Outputs.toOrder(rewritten, known.noted, tracked, w.made())
	if len(byTime) == 0 {
		return nil
	}
	for rank, was := range slices.Sorted(maps.Keys(byTime)) {
		for _, at := range byTime[was] {
			if err := touch(root, at, now.Add(time.Duration(rank)*orderStep)); err != nil {
				return err
			}
		}
	}
	time.Sleep(time.Duration(len(byTime))*orderStep + clockTick - time.Since(began)) // Whatever is written next must be newer still.
	return nil
}

// toOrder returns the files that need new times, grouped by their old times. Any file that was no older than a rewritten file may
// be that file's input. But the order among committed files comes from git's checkout and means nothing, and keeping it for a
// tracked file would touch half of a tree after one edit. So for a rewritten file that is tracked, only the files that are
// uncommitted or were written in the sandbox count.
func (o *Outputs) toOrder(rewritten []record.Path, noted map[string]int64, tracked map[string]time.Time, made time.Time) map[int64][]string {
	oldest, oldestUntracked := int64(math.MaxInt64), int64(math.MaxInt64)
	for _, at := range rewritten {
		oldest = min(oldest, noted[string(at)])
		if _, isTracked := tracked[string(at)]; !isTracked {
			oldestUntracked = min(oldestUntracked, noted[string(at)])
		}
	}
	untracked := sync.OnceValue(func() []string { return slices.Sorted(slices.Values(o.Untracked())) })
	uncommitted := func(at string, was time.Time) bool {
		if seen, isTracked := tracked[at]; isTracked {
			return !seen.Equal(was) && !seen.Equal(was.Truncate(time.Second)) // Some builds of git keep whole seconds.
		}
		_, found := slices.BinarySearch(untracked(), at)
		return found
	}
	picked := map[string]bool{}
	for at, was := range noted {
		if was >= oldestUntracked || was >= oldest && (was >= made.UnixNano() || uncommitted(at, time.Unix(0, was))) {
			picked[at] = true
		}
	}
	if len(picked) == 0 {
		return nil
	}
	for _, at := range rewritten {
		picked[string(at)] = true
	}
	byTime := map[int64][]string{}
	for at := range picked {
		byTime[noted[at]] = append(byTime[noted[at]], at)
	}
	return byTime
}

func makeOld(root *os.Root, paths []record.Path) (err error) {
	for _, at := range paths {
		err = errors.Join(err, touch(root, string(at), longAgo))
	}
	return err
}

func inGitDir(at string) bool { return strings.Contains("/"+at, "/.git/") }

// touch sets a file's modification time. It skips another user's file, and a hard link, which may share its
// file with a path elsewhere.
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
