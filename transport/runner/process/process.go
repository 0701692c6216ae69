// Package process finds and stops the processes of a run, and no others.
package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Identity tells a process from a later one with the same pid.
type Identity struct {
	PID int
	// Birth differs between any two processes that had this pid, across reboots too.
	Birth string
}

type info struct {
	Identity
	parent, session int
	name            string
}

// Family describes the processes of one run: any that a field matches, and all
// their descendants. The calling process is never a member.
type Family struct {
	// Ancestor is a process whose descendants belong.
	Ancestor int
	// Command is the run's first process.
	Command Identity
	// Marker is a NAME=value pair that the run's processes inherit.
	Marker string
	// Session is the run's session. Since an id may be reused, it counts only while
	// a process that belongs for another reason is in it.
	Session int
}

func (f Family) members() (map[int]info, error) {
	all, err := list()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	all = slices.DeleteFunc(all, func(p info) bool { return p.PID == os.Getpid() })
	members := map[int]info{}
	for _, p := range all {
		if f.Ancestor != 0 && p.parent == f.Ancestor || p.Identity == f.Command ||
			f.Marker != "" && slices.Contains(environment(p.PID), f.Marker) {
			members[p.PID] = p
		}
	}
	for known := 0; known != len(members); {
		known = len(members)
		ourSession := false
		for _, p := range members {
			ourSession = ourSession || f.Session != 0 && p.session == f.Session
		}
		for _, p := range all {
			if _, child := members[p.parent]; child || ourSession && p.session == f.Session {
				members[p.PID] = p
			}
		}
	}
	return members, nil
}

// Stop sends TERM to the family, waits for grace, then sends KILL, and returns once
// no member is left.
func (f Family) Stop(ctx context.Context, grace time.Duration) error {
	const firstLook, slowestLook = time.Millisecond, 200 * time.Millisecond
	killAt := time.Now().Add(grace)
	told := map[Identity]bool{}
	for pause := firstLook; ; pause = min(2*pause, slowestLook) {
		members, err := f.members()
		if err != nil {
			return err
		}
		// One that lost its parent, and with it the proof that it belongs, still does.
		for id := range told {
			if p, err := inspect(id.PID); err == nil && p.Identity == id {
				members[p.PID] = p
			}
		}
		if len(members) == 0 {
			return nil
		}
		first := len(told) == 0
		for _, p := range members {
			// A newcomer with a living parent is that parent's clean-up, and gets the grace.
			_, hasParent := members[p.parent]
			if time.Now().After(killAt) {
				p.signal(syscall.SIGKILL)
			} else if !told[p.Identity] && (first || !hasParent) {
				told[p.Identity] = true
				p.signal(syscall.SIGTERM)
				p.signal(syscall.SIGCONT)
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%d of the run's processes will not end: %w", len(members), ctx.Err())
		case <-time.After(pause):
		}
	}
}

// signal takes a handle before it checks the identity, so where the system has such
// handles a reused pid cannot be hit. A failure shows as a member that stays.
func (id Identity) signal(signal syscall.Signal) {
	handle, err := os.FindProcess(id.PID)
	if err != nil {
		return
	}
	defer handle.Release() //nolint:errcheck // It only closes the handle.
	if Identify(id.PID) == id {
		_ = handle.Signal(signal)
	}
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
		short := filepath.Base(name)
		short = short[:min(len(short), longestName)]
		if slices.ContainsFunc(all, func(p info) bool { return p.name == short }) {
			return name, nil
		}
	}
	return "", nil
}
