package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A workspace records the modification times of each tree that it saves and pins, for a restore to keep their order.
// Each tree has one file in ordersDir, which holds the list of times and the list's hash. Like the stat cache
// these files are never synced, and a restore still works if one is missing or damaged.
const (
	ordersDir = "times"
	// graftSuffix ends the name of a file in ordersDir for a tree that a rollback of single paths made. The file names the tree
	// from which those paths were taken.
	graftSuffix = ".from"
	// madeFile is an empty file. It is written with the workspace's first list of times, so its time is just
	// after the sandbox was made.
	madeFile = "made"
)

// errNoTimes means that the times of a tree's files are not known.
var errNoTimes = errors.New("no times were noted")

// TimesOf returns the name under which Aliases have the tree of a checkpoint's times, when those were sent along with it.
func TimesOf(tree string) string { return hashOf([]byte("times of " + tree)).String() }

func (w Workspace) orderPath(name string) string { return filepath.Join(w.Scratch(), ordersDir, name) }

func (w Workspace) noteOrder(tree string, scanned *node) {
	if w.Policy.Off {
		return
	}
	list := scanned.timeList()
	sum := hashOf(list)
	if os.Mkdir(w.orderPath(""), ownerAll) == nil {
		_ = os.WriteFile(filepath.Join(w.Scratch(), madeFile), nil, 0o600)
	}
	_ = os.Remove(w.orderPath(tree)) // Truncating a file would make ext4 flush it.
	_ = os.WriteFile(w.orderPath(tree), append(list, sum[:]...), 0o600)
}

func (w Workspace) noteGraft(tree, from string) {
	_ = os.WriteFile(w.orderPath(tree+graftSuffix), []byte(from), 0o600)
}

// graftedFrom returns what noteGraft noted; empty if nothing.
func (w Workspace) graftedFrom(tree string) string {
	from, _ := os.ReadFile(w.orderPath(tree + graftSuffix))
	return string(from)
}

// dropOrders removes the recorded times of the trees that are not in pins.
func (w Workspace) dropOrders(pins [][]byte) {
	pinned := map[string]bool{}
	for _, pin := range pins {
		pinned[hash(pin).String()] = true
	}
	notes, _ := os.ReadDir(w.orderPath(""))
	for _, note := range notes {
		if !pinned[strings.TrimSuffix(note.Name(), graftSuffix)] {
			_ = os.Remove(w.orderPath(note.Name()))
		}
	}
}

// notedTimes returns the list of a recorded tree's times, and when the sandbox that it was saved from was made.
func (w Workspace) notedTimes(tree string, aliases Aliases) (list []int64, made time.Time, err error) {
	data, _ := os.ReadFile(w.orderPath(aliases.Of(tree)))
	if end := len(data) - len(hash{}); end >= 0 && hashOf(data[:end]) == hash(data[end:]) {
		list, err = decodeTimes(data[:end])
		return list, w.made(), err
	}
	if sent, found := aliases[TimesOf(tree)]; found {
		list, err = w.Store.readTimes(sent)
		return list, notKnown, err
	}
	return nil, notKnown, errNoTimes
}

// notKnown stands for the time at which a sandbox was made, where that is not known. Every file then counts as written since.
var notKnown = time.Unix(0, 0)

// made returns when the sandbox was made.
func (w Workspace) made() time.Time {
	if info, err := os.Stat(filepath.Join(w.Scratch(), madeFile)); err == nil {
		return info.ModTime()
	}
	return notKnown
}

// setTimes gives the tree's entries the times in a list, and returns those of its files by path.
func (t *Tree) setTimes(list []int64) (map[string]int64, error) {
	files := make(map[string]int64, len(list))
	var visit func(at string, dir *node) error
	visit = func(at string, dir *node) error {
		if err := t.load(dir); err != nil {
			return err
		}
		for _, child := range dir.children {
			if !child.hasTime() {
				continue
			}
			if len(list) == 0 {
				return errNoTimes
			}
			child.modified, list = list[0], list[1:]
			if child.kind == file {
				files[at+child.name] = child.modified
			} else if err := visit(at+child.name+"/", child); err != nil {
				return err
			}
		}
		return nil
	}
	if err := visit("", t.top); err != nil {
		return nil, err
	}
	t.timed = true
	return files, nil
}
