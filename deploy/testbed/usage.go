package testbed

import (
	"fmt"
	"os"
	"strings"
)

// ID is the process's.
func (p *Process) ID() int { return p.cmd.Process.Pid }

// PeakMemory returns the most that a process has had resident, in bytes.
func (b *Bed) PeakMemory(pid int) int64 { return b.memory(pid, "status", "VmHWM:") }

// PrivateMemory returns the bytes that a process has resident, and shares with no other.
func (b *Bed) PrivateMemory(pid int) int64 {
	return b.memory(pid, "smaps_rollup", "Private_Clean:") + b.memory(pid, "smaps_rollup", "Private_Dirty:")
}

func (b *Bed) memory(pid int, file, field string) int64 {
	b.t.Helper()
	var kibibytes int64
	_, figure, _ := strings.Cut(b.Read(fmt.Sprintf("/proc/%d/%s", pid, file)), field)
	_, err := fmt.Sscan(figure, &kibibytes)
	b.check(err)
	return kibibytes << 10
}

// Descriptors counts a process's open files.
func (b *Bed) Descriptors(pid int) int {
	b.t.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	b.check(err)
	return len(open)
}
