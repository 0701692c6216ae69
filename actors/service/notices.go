package service

import (
	"context"
	"fmt"
	"sync"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/notice"
	"agentsctl/domain/plan"
	"agentsctl/domain/preflight"
	"agentsctl/transport/api"
)

// TryReceivers implements api.Service.
func (s Service) TryReceivers(ctx context.Context, request api.Trial) ([]preflight.Finding, error) {
	current, err := s.ShowConfig(ctx, api.None{})
	if err != nil {
		return nil, err
	}
	if len(current.Notify) == 0 {
		return nil, fault.New(fault.Refused, "the config has no receiver; add one under `notify`, and then: agentsctl config apply -f FILE")
	}
	s.System.Envs.OfferToReceivers(current, request.Env)
	findings, now := make([]preflight.Finding, len(current.Notify)), time.Now().UTC()
	var trying sync.WaitGroup
	for i, r := range current.Notify {
		trying.Go(func() {
			if failure := s.System.Notify(ctx, current, r, notice.Trial(r, now)); failure != nil {
				findings[i] = preflight.Failure(r.String(), failure.Reason, "")
				return
			}
			findings[i] = preflight.Passed(r.String(), "it took the notice")
			s.System.Status.RetryReceiver(r.ID())
		})
	}
	trying.Wait()
	return findings, nil
}

// receiverErrors describes the receivers that fail, and the notices that were recently given up.
func (s Service) receiverErrors(tx *cluster.Tx) (problems []string) {
	for _, r := range s.store().Config(tx).Notify {
		if problem := s.System.Status.Receiver(r.ID()).Describe(r); problem != "" {
			problems = append(problems, problem)
		}
		if cursor, _ := store.Cursors.Get(tx, r.ID()); cursor.Loss.Recent(time.Now()) {
			problems = append(problems, fmt.Sprintf("%s. That makes %s lately; `agentsctl events` lists each, and applying the config clears this",
				cursor.Loss.Reason, plan.Count(cursor.Loss.Count, "notice")))
		}
	}
	return problems
}

// notifying reports whether a notice is still to be tried. A receiver that keeps failing gets one more try after each new notice,
// and its notices then wait for the next controller.
func (s Service) notifying(tx *cluster.Tx) bool {
	for _, r := range s.store().Config(tx).Notify {
		if _, owed := store.Backlog(tx, r)(s.System.Status.Receiver(r.ID()).TriedUpTo); owed {
			return true
		}
	}
	return false
}
