package process

import (
	"fmt"
	"hash/fnv"
	"os"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// longestName is how much of a program's name the kernel keeps.
const longestName = 15

// AdoptOrphans makes the calling process the parent of every orphaned descendant, and reports whether that succeeded.
func AdoptOrphans() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

// DisownOrphans undoes AdoptOrphans.
func DisownOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) }

// BlocksWrittenByChildren counts what reaped descendants have written to files, synced
// or not. It is negative if that is not known.
func BlocksWrittenByChildren() int64 {
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_CHILDREN, &usage) != nil {
		return -1
	}
	return usage.Oublock
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, start times alone decide.
	return strings.TrimSpace(string(id))
})

func list() ([]info, error) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	var all []info
	for _, proc := range procs {
		if p, err := describe(proc); err == nil {
			all = append(all, p)
		}
	}
	return all, nil
}

func inspect(pid int) (info, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return info{}, err
	}
	return describe(proc)
}

func describe(proc procfs.Proc) (info, error) {
	stat, err := proc.Stat()
	if err != nil {
		return info{}, err
	}
	if stat.State == "Z" && stat.NumThreads <= 1 {
		return info{}, os.ErrProcessDone
	}
	id := Identity{PID: stat.PID, Birth: fmt.Sprintf("%s/%d", bootID(), stat.Starttime)}
	return info{Identity: id, parent: stat.PPID, session: stat.Session, name: stat.Comm}, nil
}

// Imprint has the calling process, and all that it starts, bear a marker where clearing the environment does not remove it: as their
// limit on file locks, which Linux does not enforce. Under a hard limit that fails, and the environment alone bears the marker.
func Imprint(marker string) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = imprintOf(marker)
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
	}
}

// imprintOf is far above any limit that a person would set, and below "unlimited".
func imprintOf(marker string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(marker))
	return 1<<62 | hash.Sum64()>>2
}

func hasImprint(pid int, marker string) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == imprintOf(marker)
}

// environment is empty for a process that has ended or is another user's.
func environment(pid int) []string {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	env, _ := proc.Environ()
	return env
}
