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

// Open lists what a confined run can still do outside its workspace.
func (l Level) Open() (open []string) {
	for _, gap := range []struct {
		isOpen bool
		what   string
	}{
		{!l.Namespaces && l.Landlock < truncateABI, "truncate files"},
		{!l.Namespaces && l.Landlock < socketABI, "connect to sockets, such as ssh-agent's, a container engine's or the controller's"},
		{l.Namespaces && l.Landlock < socketABI, "connect to sockets that are made after it starts"},
		{l.Landlock < scopeABI, "connect to abstract sockets"},
		{l.Landlock < scopeABI, "signal this user's other processes"},
		{!l.Namespaces, "list files' names"},
		{!l.Namespaces, "change files' modes and times"},
		{!l.Namespaces, "use /dev/shm and this user's TTYs"},
	} {
		if gap.isOpen {
			open = append(open, gap.what)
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
	if open := l.Open(); len(open) > 0 {
		text += ". A run can still: " + strings.Join(open, "; ")
	}
	return text
}
