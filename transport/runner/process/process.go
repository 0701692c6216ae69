// Package process starts programs detached from their parent. It also finds and stops a run's processes,
// without touching any others.
package process

import (
	"fmt"
	"slices"
	"strings"
)

// Identity tells a process from a later one with the same pid.
type Identity struct {
	PID int
	// Birth differs between any two processes that had this pid, across reboots too.
	Birth string
}

// Family describes the processes of one run: any that a field matches, and all
// their descendants. The calling process is never a member.
type Family struct {
	// Ancestor is a process whose descendants are members.
	Ancestor int
	// Command is the run's first process.
	Command Identity
	// Marker is a NAME=value pair that the run's processes inherit: in their environment, and as an Imprint.
	Marker string
	// Session is the run's session id. An id may be reused, so it counts only while the caller is the session leader, or while
	// the session has a process that is a member for another reason.
	Session int
}

// Identify returns the identity of a running process. Birth is empty if it has ended.
func Identify(pid int) Identity {
	p, _ := inspect(pid)
	return Identity{PID: pid, Birth: p.Birth}
}

// FirstRunning returns the first of names that some process has, or "".
func FirstRunning(names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	all, err := list()
	if err != nil {
		return "", fmt.Errorf("listing processes: %w", err)
	}
	for _, name := range names {
		short := listedAs(name)
		if slices.ContainsFunc(all, func(p info) bool { return p.name == short }) {
			return name, nil
		}
	}
	return "", nil
}

// Variable returns a value from NAME=value pairs; "" if there is none.
func Variable(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if key, value, _ := strings.Cut(pair, "="); VariableKey(key) == VariableKey(name) {
			return value
		}
	}
	return ""
}
