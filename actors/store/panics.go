package store

import (
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
)

// RulePanicked is the reason of the error that Guard returns.
const RulePanicked = "internal_error"

// panics holds what is known of the owners whose rules have panicked in this term.
type panics struct {
	log *slog.Logger

	mu      sync.Mutex
	reasons map[string]string
	// unparked has the owners that are to be parked once the transaction is over.
	unparked []parking
}

type parking struct{ owner, reason string }

// Guard calls use, which works on one owner. If use panics, Guard takes back what it wrote and
// returns an error, so the transaction can go on with other owners. The owner is then parked.
// Every use of an owner's rules must be within Guard.
func (s Store) Guard(tx *cluster.Tx, id string, use func()) error {
	reason, stack := try(tx, use)
	if reason == "" {
		return nil
	}
	s.panics.note(id, reason, stack)
	return &fault.Error{Code: fault.Failed, Reason: RulePanicked, Message: id + ": " + reason}
}

// try returns no reason unless use panics.
func try(tx *cluster.Tx, use func()) (reason, stack string) {
	rollBack := tx.Savepoint()
	defer func() {
		if value := recover(); value != nil {
			rollBack()
			reason = fmt.Sprintf("it was parked after an internal error; a run that it has started goes on. Please report this: %v", value)
			stack = string(debug.Stack())
		}
	}()
	use()
	return "", ""
}

func (p *panics) note(id, reason, stack string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reasons[id] != reason {
		p.log.Error("a rule panicked", "owner", id, "reason", reason, "stack", stack)
		p.reasons[id] = reason
		p.unparked = append(p.unparked, parking{id, reason})
	}
}

func (p *panics) forget(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.reasons, id)
}

func (p *panics) takeUnparked() []parking {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.unparked
	p.unparked = nil
	return taken
}

func (s Store) parkPanicked() {
	for _, due := range s.panics.takeUnparked() {
		s.Park(due.owner, due.reason)
	}
}

// Park stops an owner after an internal error, and has Panics show that until the owner goes on.
func (s Store) Park(id, reason string) {
	s.panics.mu.Lock()
	s.panics.reasons[id] = reason
	s.panics.mu.Unlock()
	s.commitParking(id, reason)
}

// commitParking uses the owner's own rule for that if it can, since this also tells people.
func (s Store) commitParking(id, reason string) {
	err := s.Leader.Update(func(tx *cluster.Tx) error {
		if o := s.Load(tx, id); !o.Exists() || o.Parked() {
			return nil
		}
		failure, _ := try(tx, func() {
			o := s.Load(tx, id)
			o.Park(reason)
			s.write(tx, o)
		})
		if failure != "" {
			s.markParked(tx, id, reason)
		}
		return nil
	})
	if err != nil {
		s.panics.log.Error("parking failed", "owner", id, "error", err)
	}
}

// markParked writes only the owner's own records, and runs no rule that could panic.
func (s Store) markParked(tx *cluster.Tx, id, reason string) {
	o := s.Load(tx, id)
	o.MarkParked(reason)
	s.NoteProgress(tx, id, o.Core().Request())
	if r := o.Core().Run; r != nil {
		PutRun(tx, *r, nil)
	}
	if m, isIssue := o.(*issue.Machine); isIssue {
		s.putIssueRecord(tx, id, m.Issue)
		digest, _ := LiveIssues.Get(tx, id)
		LiveIssues.Put(tx, id, digest.Park(m.Issue))
	} else {
		Plans.Put(tx, id, o.(*plan.Machine).Plan)
	}
}

// Panics describes the plans that have met an internal error in this term, and that have not gone on
// since. An issue is not among them, because its own record keeps that problem for the status.
func (s Store) Panics() (descriptions []string) {
	s.panics.mu.Lock()
	defer s.panics.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.panics.reasons)) {
		if !issue.IsKey(id) {
			descriptions = append(descriptions, "plan "+id+": "+s.panics.reasons[id])
		}
	}
	return descriptions
}
