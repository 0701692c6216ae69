package confine

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// mostShown bounds the cost of a crowded /tmp. Each entry that is shown takes a mount.
const mostShown = 256

// tmpEntry is a directory, a file or a link in the host's /tmp.
type tmpEntry struct {
	// Name need not be UTF-8, which JSON would require of a string.
	Name []byte
	// Type is unix.S_IFDIR, S_IFREG or S_IFLNK.
	Type uint32
}

// entriesToShow returns the newest entries of a directory, and any other whose path is in one of the texts.
func entriesToShow(dir string, texts []string) (shown []tmpEntry) {
	var named []string
	for _, text := range texts {
		named = append(named, strings.Split(text, dir+"/")[1:]...)
	}
	slices.Sort(named)
	all := statEntries(dir)
	slices.SortFunc(all, func(a, b entryStat) int { return cmp.Compare(b.modified, a.modified) })
	for _, entry := range all {
		if entry.kind != unix.S_IFDIR && entry.kind != unix.S_IFREG && entry.kind != unix.S_IFLNK {
			continue
		}
		// In sorted order, whatever begins with a name comes right after it.
		next, _ := slices.BinarySearch(named, entry.name)
		if len(shown) < mostShown || next < len(named) && strings.HasPrefix(named[next], entry.name) {
			shown = append(shown, tmpEntry{[]byte(entry.name), entry.kind})
		}
	}
	return shown
}

// entryStat has no kind if the entry could not be examined.
type entryStat struct {
	name     string
	kind     uint32
	modified int64
}

// statEntries examines a batch of names while it reads the next, since a launch waits for it and there may be thousands.
func statEntries(dir string) []entryStat {
	const batchSize, mostThreads = 512, 4
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	fd := int(file.Fd())
	var batches [][]entryStat
	var examining sync.WaitGroup
	for {
		names, _ := file.Readdirnames(batchSize) // What cannot be listed is not shown.
		if len(names) == 0 {
			break
		}
		if len(names) == batchSize && runtime.GOMAXPROCS(0) == 1 { // A shim starts with one, which is enough for all else that it does.
			runtime.GOMAXPROCS(min(runtime.NumCPU(), mostThreads))
		}
		batch := make([]entryStat, len(names))
		batches = append(batches, batch)
		examining.Go(func() {
			for i, name := range names {
				var stat unix.Stat_t
				if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
					batch[i] = entryStat{name, stat.Mode & unix.S_IFMT, stat.Mtim.Nano()}
				}
			}
		})
	}
	examining.Wait()
	return slices.Concat(batches...)
}
