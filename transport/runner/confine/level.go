package confine

import (
	"fmt"
	"strings"
)

// The versions of Landlock from which it can do each thing.
const (
	// leastABI is the first at which a file can be moved between directories. Before it, few tools would work.
	leastABI    = 2
	truncateABI = 3
	scopeABI    = 6
	socketABI   = 9
)

// Level is the mechanisms that work on a host.
type Level struct {
	Namespaces bool
	// Landlock is the kernel's version of it, or 0 if it cannot be used.
	Landlock int
	// Lacks says why a mechanism cannot be used.
	Lacks string
}

// Confines reports whether writes and credential files can be confined.
func (l Level) Confines() bool { return l.Namespaces || l.Landlock > 0 }

// gap is something that a confined run can still do outside its workspace.
type gap string

const (
	truncation      gap = "truncate files"
	sockets         gap = "connect to sockets, such as ssh-agent's, a container engine's or the controller's"
	newSockets      gap = "connect to sockets that are made after it starts"
	abstractSockets gap = "connect to abstract sockets"
	signals         gap = "signal this user's other processes"
	fileNames       gap = "list files' names"
	modes           gap = "change files' modes and times"
	sharedDevices   gap = "use /dev/shm and this user's TTYs"
)

func (l Level) gaps() (open []gap) {
	for _, row := range []struct {
		gap    gap
		isOpen bool
	}{
		{truncation, !l.Namespaces && l.Landlock < truncateABI},
		{sockets, !l.Namespaces && l.Landlock < socketABI},
		{newSockets, l.Namespaces && l.Landlock < socketABI},
		{abstractSockets, l.Landlock < scopeABI},
		{signals, l.Landlock < scopeABI},
		{fileNames, !l.Namespaces},
		{modes, !l.Namespaces},
		{sharedDevices, !l.Namespaces},
	} {
		if row.isOpen {
			open = append(open, row.gap)
		}
	}
	return open
}

// String describes a level that Confines.
func (l Level) String() string {
	var mechanisms []string
	if l.Namespaces {
		mechanisms = append(mechanisms, "user namespaces")
	}
	if l.Landlock > 0 {
		mechanisms = append(mechanisms, fmt.Sprint("Landlock ABI ", l.Landlock))
	}
	text := strings.Join(mechanisms, " and ")
	if l.Lacks != "" {
		text += " (" + l.Lacks + ")"
	}
	separator := ". A run can still: "
	for _, open := range l.gaps() {
		text += separator + string(open)
		separator = "; "
	}
	return text
}
