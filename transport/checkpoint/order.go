package checkpoint

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	record "agentsctl/domain/checkpoint"
)

// A restore gives the files that it rewrites the current time, which could make a stale build output look
// newer than its input. So it then puts them, and some others, in the order that was noted for the tree.
const (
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

// knownOrder is the input of keepOrder. It is loaded in the background while the restore waits for the disk.
type knownOrder struct {
	reading sync.WaitGroup
	// noted has the times of the checkpoint's files, and made is when the sandbox that they were in was made.
	noted map[string]int64
	made  time.Time
	// differing has the files that still differ from the checkpoint after a rollback of single paths.
	differing []record.Path
	tracked   func() map[string]time.Time
}

func (k *knownOrder) wait() { k.reading.Wait() }

func (w Workspace) lookUpOrder(tree string, d *delta) *knownOrder {
	k := &knownOrder{tracked: sync.OnceValue(func() map[string]time.Time { return w.Outputs.Tracked(w.made()) })}
	if w.Outputs == nil {
		return k
	}
	k.reading.Go(func() { _ = k.load(w, tree) })                         // keepOrder can do without.
	if len(d.where(func(d *delta) bool { return isGit(d.name) })) == 0 { // Otherwise the restore may change git's answer.
		k.reading.Go(func() { k.tracked() })
	}
	return k
}

// load leaves noted nil if it fails.
func (k *knownOrder) load(w Workspace, tree string) error {
	aliases, err := w.Aliases()
	if err != nil {
		return err
	}
	list, made, err := w.notedTimes(tree, aliases)
	if from := w.graftedFrom(tree); errors.Is(err, errNoTimes) && from != "" {
		k.differing, err = w.filesThatDiffer(from, tree)
		if err != nil {
			return err
		}
		tree = from
		list, made, err = w.notedTimes(tree, aliases)
	}
	if err != nil {
		return err
	}
	stored, err := w.Store.open(aliases.Of(tree))
	if err != nil {
		return err
	}
	k.made = made
	k.noted, err = stored.setTimes(list)
	return err
}

func (w Workspace) filesThatDiffer(from, to string) (paths []record.Path, err error) {
	d, err := w.compareTrees(from, to)
	for _, l := range d.leaves() {
		if !l.isDir() && !inGitDir(l.at) {
			paths = append(paths, l.path())
		}
	}
	return paths, err
}

// limitToRestored is for a sandbox that is only in part as it was at the checkpoint. It backdates the rewritten files that git
// ignores, whose inputs may have changed since, and returns the other rewritten files. If a file that may be an input has changed,
// only those files keep their order: a new time for any other could make it look as if it was built from that change.
func (k *knownOrder) limitToRestored(root *os.Root, o *Outputs, rewritten []record.Path) ([]record.Path, error) {
	ignored := map[record.Path]bool{}
	for _, at := range o.Ignored(slices.Concat(rewritten, k.differing)) {
		ignored[at] = true
		delete(k.noted, string(at))
	}
	var outputs, others []record.Path
	timesOfOthers := map[string]int64{}
	for _, at := range rewritten {
		if ignored[at] {
			outputs = append(outputs, at)
		} else {
			others = append(others, at)
			timesOfOthers[string(at)] = k.noted[string(at)]
		}
	}
	if slices.ContainsFunc(k.differing, func(at record.Path) bool { return !ignored[at] }) {
		k.noted = timesOfOthers
	}
	return others, makeOld(root, outputs)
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
	if len(known.differing) > 0 {
		var err error
		rewritten, err = known.limitToRestored(root, w.Outputs, rewritten)
		if err != nil {
			return err
		}
	}
	byTime := w.Outputs.toOrder(rewritten, known.noted, tracked, known.made)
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
