//go:build unix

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

type info struct {
	Identity
	parent, session int
	name            string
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
			f.Marker != "" && (hasImprint(p.PID, f.Marker) || slices.Contains(environment(p.PID), f.Marker)) {
			members[p.PID] = p
		}
	}
	for known := -1; known != len(members); {
		known = len(members)
		ourSession := f.Session == os.Getpid()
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
	var killAt time.Time
	told := map[Identity]bool{}
	for pause := firstLook; ; pause = min(2*pause, slowestLook) {
		members, err := f.members()
		if err != nil {
			return err
		}
		// A process that was signalled stays a member, even if it has since lost the parent that identified it.
		for id := range told {
			if p, err := inspect(id.PID); err == nil && p.Identity == id {
				members[p.PID] = p
			}
		}
		if len(members) == 0 {
			return nil
		}
		if killAt.IsZero() { // The grace begins with the first TERM, since a listing can take long.
			killAt = time.Now().Add(grace)
		}
		first := len(told) == 0
		for _, p := range members {
			// A new process with a living parent is taken to be that parent's clean-up. It gets no TERM, and
			// may run until the grace period ends.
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

// signal takes a process handle before it checks the identity. On systems that have such handles, it therefore cannot signal
// another process that reused the pid. It ignores errors, since Stop notices a member that remains.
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

// listedAs returns the name under which a program appears in the process list.
func listedAs(program string) string {
	name := filepath.Base(program)
	return name[:min(len(name), longestName)]
}
