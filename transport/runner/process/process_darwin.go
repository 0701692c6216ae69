package process

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// longestName is how much of a program's name the kernel keeps.
	longestName = 16
	zombie      = 5 // SZOMB
)

// AdoptOrphans reports false: macOS gives every orphan to launchd.
func AdoptOrphans() bool { return false }

// BlocksWrittenByChildren returns -1 for unknown, since macOS does not count the writes that are still in its cache.
func BlocksWrittenByChildren() int64 { return -1 }

func list() ([]info, error) {
	procs, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	var all []info
	for i := range procs {
		if p, err := describe(&procs[i]); err == nil {
			all = append(all, p)
		}
	}
	return all, nil
}

func inspect(pid int) (info, error) {
	proc, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return info{}, err
	}
	return describe(proc)
}

func describe(kinfo *unix.KinfoProc) (info, error) {
	proc := &kinfo.Proc
	if proc.P_stat == zombie || proc.P_pid == 0 {
		return info{}, os.ErrProcessDone
	}
	id := Identity{PID: int(proc.P_pid), Birth: fmt.Sprintf("%d.%06d", proc.P_starttime.Sec, proc.P_starttime.Usec)}
	session, _ := unix.Getsid(id.PID)
	return info{Identity: id, parent: int(kinfo.Eproc.Ppid), session: session, name: unix.ByteSliceToString(proc.P_comm[:])}, nil
}

// environment is empty for another user's process, and may be for one of the system's own programs.
func environment(pid int) []string {
	block, _ := unix.SysctlRaw("kern.procargs2", pid)
	return afterArguments(block)
}

// DisownOrphans has no AdoptOrphans to undo.
func DisownOrphans() {}

// Imprint does nothing, since macOS has no inherited number that one process can read of another.
func Imprint(string) {}

func hasImprint(int, string) bool { return false }
