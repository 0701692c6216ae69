package service

import (
	"context"
	"errors"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

// requestWait is how long a call waits for the end of its request, before it tells the client to ask again.
const requestWait = time.Second

// errNotNow aborts a transaction that is to be tried again later.
var errNotNow = errors.New("not now")

// named returns the service for a request that a client repeats until it is done. Such a request has its id in its body.
func (s Service) named(request api.Intent) (Service, error) {
	if len(request.Request) != api.IDLength || !idPattern.MatchString(request.Request) {
		return s, fault.New(fault.Invalid, "`request` must be %d random lower-case letters and digits", api.IDLength)
	}
	s.Request = request.Request
	return s, nil
}

// requestStatus says how far a work.Request has got.
type requestStatus struct {
	api.Pending
	store.Receipt
	begun bool
	// occupied says that the owner has a request in progress, which may be a different one.
	occupied bool
}

// runRequest commits begin, unless this request is already committed. It then waits up to a
// second for the request's end. If that has not come, the client asks again.
func runRequest[O work.Owner](ctx context.Context, s Service, request api.Intent, begin func(O) error) (now requestStatus, err error) {
	if s, err = s.named(request); err != nil {
		return now, err
	}
	for timeout := time.After(requestWait); ; {
		commit := s.store().NextCommit()
		switch now, err = statusOfRequest[O](s, request.ID); {
		case err != nil:
			return now, err
		case now.Done && now.Progress.Failure != nil:
			return now, now.Progress.Failure
		case now.Done:
			return now, nil
		case !now.begun && !now.occupied:
			if err := beginRequest(ctx, s, request.ID, begin); err != nil {
				return now, err
			}
		}
		select {
		case <-commit:
		case <-timeout:
			return now, nil
		case <-ctx.Done():
			return now, nil
		}
	}
}

func statusOfRequest[O work.Owner](s Service, written string) (requestStatus, error) {
	return view(s, func(tx *cluster.Tx) (now requestStatus, err error) {
		now.Receipt, now.begun = s.receipt(tx)
		now.Done = now.begun && !now.Progress.InProgress()
		if now.Done { // The request may be the one that deleted its owner.
			return now, nil
		}
		return with(s, written, func(tx *cluster.Tx, o O) (requestStatus, error) {
			now.occupied = o.Core().Request().InProgress()
			if now.occupied {
				now.Waiting = s.describe(tx).holdUp(o)
			}
			return now, nil
		})(tx)
	})
}

// beginRequest refuses a request for a terminal that is down, which would otherwise be carried out
// at some later time, with nobody watching. It does nothing if another request has come first.
func beginRequest[O work.Owner](ctx context.Context, s Service, written string, begin func(O) error) error {
	if err := s.System.Superseded(); err != nil {
		return err
	}
	needs, err := view(s, with(s, written, func(_ *cluster.Tx, o O) (terminal string, err error) {
		if err := begin(o); err != nil || !o.Core().Request().InProgress() {
			return "", err
		}
		if due := o.Due(); due != nil {
			return due.Target().Terminal, nil
		}
		return o.Workspace().Terminal, nil
	}))
	if err == nil && needs != "" {
		err = s.checkReachable(ctx, needs)
	}
	if err != nil {
		return err
	}
	err = changeOnce(s, written, func(_ *cluster.Tx, o O) error {
		if o.Core().Request().InProgress() {
			return errNotNow
		}
		return begin(o)
	})
	if errors.Is(err, errNotNow) {
		return nil
	}
	return err
}

// changeOnce commits a transition of an owner, unless an earlier copy of this request did.
func changeOnce[O work.Owner](s Service, written string, transition func(*cluster.Tx, O) error) error {
	return s.commitOnce(func(tx *cluster.Tx) error { return changeOwner(s, tx, written, transition) })
}

func changeOwner[O work.Owner](s Service, tx *cluster.Tx, written string, transition func(*cluster.Tx, O) error) error {
	_, err := with(s, written, func(tx *cluster.Tx, o O) (api.None, error) {
		err := transition(tx, o)
		if err == nil {
			s.store().Save(tx, o)
		}
		return api.None{}, err
	})(tx)
	return err
}
