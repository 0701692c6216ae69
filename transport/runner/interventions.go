package runner

import (
	"os"
	"strings"
	"time"

	"agentsctl/domain/work"
	"agentsctl/transport/runner/disk"
)

// interventionFile holds when a person last did that to an owner. Each kind has a file of its own, so that they may arrive in any order.
func (r *root) interventionFile(owner string, kind work.InterventionKind) string {
	return r.path(runsDir, owner+"."+string(kind))
}

func (s *Service) noteIntervention(_ Call, note work.NoteIntervention) (work.Done, error) {
	if err := s.root.authorize(); err != nil {
		return work.Done{}, err
	}
	owner, _, _ := strings.Cut(note.Name, ".")
	path := s.root.interventionFile(owner, note.Kind)
	if s.checkNotDeleted(note.Name) != nil || !note.At.After(timeIn(path)) {
		return work.Done{}, nil //nolint:nilerr // The terminal already knows better.
	}
	return work.Done{}, s.root.withReserve(func() error { return disk.Replace(path, []byte(note.At.Format(time.RFC3339Nano))) })
}

// interventionsOf returns when an owner was paused, unless it was resumed since, and when it was cancelled. Each is otherwise zero.
func (r *root) interventionsOf(owner string) (paused, cancelled time.Time) {
	if at := timeIn(r.interventionFile(owner, work.Paused)); at.After(timeIn(r.interventionFile(owner, work.Resumed))) {
		paused = at
	}
	return paused, timeIn(r.interventionFile(owner, work.Cancelled))
}

func (r *root) forgetInterventions(owner string) {
	for _, kind := range []work.InterventionKind{work.Paused, work.Resumed, work.Cancelled} {
		_ = os.Remove(r.interventionFile(owner, kind)) // The owner's tombstone outranks them.
	}
}

func timeIn(path string) time.Time {
	text, _ := os.ReadFile(path)
	at, _ := time.Parse(time.RFC3339Nano, string(text))
	return at
}
