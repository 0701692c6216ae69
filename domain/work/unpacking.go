package work

import (
	"slices"
	"time"
)

// A patch that was made between two installs has a pause on either side, in which nothing was written to any package. These are
// the least that those pauses take. An installer can pause as long, and then a workspace is kept that need not be.
const (
	// timeToExit passes from an installer's last write to a package until the next command can write.
	timeToExit = 10 * time.Millisecond
	// timeToStart passes from an installer's start until it unpacks a package or writes its record.
	timeToStart = 50 * time.Millisecond
)

// Unpacking is the order in which the files of a node_modules were written. It is all the evidence that there is for a package
// of which the installer has kept no original.
type Unpacking struct {
	// began has the first write to each package.
	began map[string]time.Time
	// installing has moments at which an installer was at work, and resumed has the first write after each pause. Both are sorted.
	installing, resumed []time.Time
}

// UnpackingOf takes the times of each package's files, and the end of the last install.
func UnpackingOf(writes map[string][]time.Time, last time.Time) Unpacking {
	u := Unpacking{began: map[string]time.Time{}, installing: []time.Time{last}}
	var all []time.Time
	for name, times := range writes {
		u.began[name] = slices.MinFunc(times, time.Time.Compare)
		u.installing = append(u.installing, u.began[name])
		all = append(all, times...)
	}
	slices.SortFunc(u.installing, time.Time.Compare)
	slices.SortFunc(all, time.Time.Compare)
	for i := 1; i < len(all); i++ {
		if all[i].Sub(all[i-1]) >= timeToExit {
			u.resumed = append(u.resumed, all[i])
		}
	}
	return u
}

// MayBePatch reports whether a file of a package can have been written after one install had ended, and before the next began.
func (u Unpacking) MayBePatch(nodePackage string, written time.Time) bool {
	pausesBefore, _ := slices.BinarySearchFunc(u.resumed, written.Add(time.Nanosecond), time.Time.Compare)
	followsPause := pausesBefore > 0 && u.resumed[pausesBefore-1].After(u.began[nodePackage])
	next, _ := slices.BinarySearchFunc(u.installing, written, time.Time.Compare)
	wasInstalling := next < len(u.installing) && u.installing[next].Sub(written) < timeToStart
	return followsPause && !wasInstalling
}
