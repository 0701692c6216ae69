package tracker_test

import (
	"context"
	"fmt"
	"strings"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

type call struct {
	name   string
	writes bool
	make   func(context.Context) error
}

// calls has each method that returns an error. The writes come last.
func calls(adapter tracker.Tracker, item issue.Item, commentID string) []call {
	return []call{
		{"List", false, func(ctx context.Context) error { return errorOf(adapter.List(ctx, everything)) }},
		{"List since", false, func(ctx context.Context) error { return errorOf(adapter.List(ctx, everything.AddDate(2020, 0, 0))) }},
		{"Item", false, func(ctx context.Context) error { _, _, err := adapter.Item(ctx, item.Ref); return err }},
		{"Item by number", false, func(ctx context.Context) error {
			_, _, err := adapter.Item(ctx, issue.Ref{Number: item.Number})
			return err
		}},
		{"Comments", false, func(ctx context.Context) error { return errorOf(adapter.Comments(ctx, item.Ref)) }},
		{"Blockers", false, func(ctx context.Context) error { return errorOf(adapter.Blockers(ctx, item.Ref)) }},
		{"Queueing", false, func(ctx context.Context) error { return errorOf(adapter.Queueing(ctx, item.Ref)) }},
		{"Post", true, func(ctx context.Context) error {
			return errorOf(adapter.Post(ctx, item.Ref, "result", []string{"Done."}))
		}},
		{"DeleteComment", true, func(ctx context.Context) error { return adapter.DeleteComment(ctx, item.Ref, commentID) }},
		{"Move", true, func(ctx context.Context) error {
			return errorOf(adapter.Move(ctx, item, issue.StateChange{To: issue.Review}))
		}},
	}
}

func errorOf[T any](_ T, err error) error { return err }

// subject is an issue with a comment of ours, and an adapter that has read both.
type subject struct {
	adapter   tracker.Tracker
	item      issue.Item
	commentID string
}

func (r *rig) newSubject() subject {
	r.Helper()
	adapter := r.ready()
	item := r.item(adapter, r.queue(testbed.Maintainer))
	r.post(adapter, item.Ref, "started", "Started.")
	r.list(adapter, everything)
	return subject{adapter, item, r.comments(adapter, item.Ref)[0].ID}
}

// expectPassing wants an error that says the call is worth repeating, and that holds no token.
func (r *rig) expectPassing(what string, err error) {
	r.Helper()
	switch {
	case err == nil:
		r.Errorf("%s: no error", what)
	case fault.Is(err, fault.Refused):
		r.Errorf("%s: refused for good: %v", what, err)
	case r.holdsToken(fmt.Sprintf("%+v", err)):
		r.Errorf("%s: the error holds the token: %v", what, err)
	}
}

func (r *rig) holdsToken(text string) bool {
	return strings.Contains(text, r.server.Token()) || strings.Contains(text, wrongToken)
}

// expectAllFail tries an adapter that has worked before, and one that has not.
func (r *rig) expectAllFail(when string, s subject, fresh tracker.Tracker) {
	r.Helper()
	for age, adapter := range map[string]tracker.Tracker{"used": s.adapter, "new": fresh} {
		for _, call := range calls(adapter, s.item, s.commentID) {
			r.expectPassing(fmt.Sprintf("%s, %s of the %s adapter", when, call.name, age), call.make(r.Context()))
		}
		if findings := adapter.Setup(r.Context()); len(withOutcome(findings, tracker.Failed)) == 0 || r.holdsToken(fmt.Sprint(findings)) {
			r.Errorf("%s, Setup of the %s adapter: %+v", when, age, findings)
		}
	}
}

// expectRecovery wants nothing of the failure to have been remembered.
func (r *rig) expectRecovery(s subject) {
	r.Helper()
	for _, call := range calls(s.adapter, s.item, s.commentID) {
		if err := call.make(r.Context()); err != nil {
			r.Errorf("afterwards, %s: %v", call.name, err)
		}
	}
	r.expectAt(r.item(s.adapter, s.item.Number), issue.Review, testbed.Bot)
	expect(r, "keys afterwards", keys(r.comments(s.adapter, s.item.Ref)), []string{"result"})
}

func hiddenProjectIsAnError(r *rig) {
	s := r.newSubject()
	r.server.hide()
	r.expectAllFail("hidden", s, r.connect())
}

func badTokenIsAnError(r *rig) {
	s, fresh, file := r.newSubject(), r.connect(), r.project().Tracker.TokenFile
	r.bed.Write(file, wrongToken)
	r.expectAllFail("with a bad token", s, fresh)
	r.bed.Write(file, r.server.Token())
	r.expectRecovery(s)
}

func outageIsAnError(r *rig) {
	s := r.newSubject()
	r.proxy.Down()
	r.expectAllFail("down", s, r.connect())
	r.proxy.Pass()
	r.expectRecovery(s)
}

func nonsenseIsAnError(r *rig) {
	s := r.newSubject()
	for _, nonsense := range testbed.AllNonsense {
		r.proxy.Answer(nonsense)
		r.expectAllFail("given "+nonsense.Name, s, r.connect())
	}
	r.proxy.Nonsense()
	r.expectAllFail("given each in turn", s, r.connect())
	r.proxy.Pass()
	r.expectRecovery(s)
}

// nonsenseForWriteIsAnError lets through the reads before a write, whose failure would hide how it is checked.
func nonsenseForWriteIsAnError(r *rig) {
	s := r.newSubject()
	for _, nonsense := range testbed.AllNonsense {
		r.proxy.Answer(nonsense, testbed.AnyWrite)
		for _, call := range calls(s.adapter, s.item, s.commentID) {
			if call.writes {
				r.expectPassing(fmt.Sprintf("given %s, %s", nonsense.Name, call.name), call.make(r.Context()))
			}
		}
	}
	r.proxy.Pass()
	r.expectRecovery(s)
}

func hangEndsWithContext(r *rig) {
	s := r.newSubject()
	r.proxy.Hang()
	for _, call := range calls(s.adapter, s.item, s.commentID) {
		ctx, cancel := context.WithCancel(r.Context())
		before, ended := len(r.proxy.Requests()), make(chan error, 1)
		go func() { ended <- call.make(ctx) }()
		r.bed.Until(call.name+" makes a request", func() bool { return len(r.proxy.Requests()) > before })
		cancel()
		err := <-ended
		r.expectPassing(call.name, err)
		if err != nil && !strings.Contains(err.Error(), context.Canceled.Error()) {
			r.Errorf("%s ended for another reason: %v", call.name, err)
		}
	}
}
