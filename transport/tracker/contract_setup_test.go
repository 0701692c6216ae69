package tracker_test

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

const wrongToken = "0123456789abcdef0123456789abcdef01234567"

func withOutcome(findings []tracker.Finding, outcome tracker.Outcome) []tracker.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f tracker.Finding) bool { return f.Outcome != outcome })
}

func subjects(findings []tracker.Finding, outcome tracker.Outcome) []string {
	return pluck(withOutcome(findings, outcome), func(f tracker.Finding) string { return f.Subject })
}

func setupCreatesOnce(r *rig) {
	r.queue(testbed.Maintainer) // Todo now exists everywhere.
	names := r.project().States
	first := r.connect().Setup(r.Context())
	expect(r, "failures", withOutcome(first, tracker.Failed), []tracker.Finding{})
	for subject, outcome := range map[string]tracker.Outcome{
		"token": tracker.OK, "account " + testbed.Bot: tracker.OK, "state " + names.Todo: tracker.OK,
		"state " + names.Review: tracker.Created, "state " + names.Waiting: tracker.Created,
	} {
		if !slices.Contains(subjects(first, outcome), subject) {
			r.Errorf("%s is not %s in %+v", subject, outcome, first)
		}
	}

	second := r.connect().Setup(r.Context())
	expect(r, "the second time", withOutcome(second, tracker.OK), second)
	expect(r, "findings the second time", len(second), len(first))
}

func setupNamesBadToken(r *rig) {
	adapter := r.connect()
	r.bed.Write(r.project().Tracker.TokenFile, wrongToken)
	findings := adapter.Setup(r.Context())
	failed := withOutcome(findings, tracker.Failed)
	if len(failed) == 0 || failed[0].Subject != "token" || failed[0].Detail == "" || strings.Contains(fmt.Sprint(findings), wrongToken) {
		r.Errorf("got %+v", findings)
	}
}

func setupNamesStranger(r *rig) {
	findings := r.connect("owner: "+testbed.Stranger, "reviewer: no-such-account").Setup(r.Context())
	expect(r, "failures", slices.Sorted(slices.Values(subjects(findings, tracker.Failed))), []string{"account no-such-account", "account " + testbed.Stranger})
	for _, failed := range withOutcome(findings, tracker.Failed) {
		if failed.Detail == "" {
			r.Errorf("nothing says what to do about %s", failed.Subject)
		}
	}
}

func statesCanBeRenamed(r *rig) {
	const renamed = "states: {todo: Ready, in_progress: agent/doing, review: Needs review, waiting: 等待}"
	adapter, names := r.ready(renamed), r.project(renamed).States
	number := r.queue(testbed.Maintainer)
	expect(r, "the state that is no longer Todo", r.item(adapter, number).State, issue.Backlog)

	for _, state := range issue.Workflow {
		r.move(adapter, number, issue.StateChange{To: state})
		_, listed := r.list(r.connect(renamed), everything)
		expect(r, "state", listed[number].State, state)
		expect(r, "its name", listed[number].StateName, issue.Named(names, state))
	}
	otherCase := r.connect("states: {review: NEEDS REVIEW}")
	expect(r, "state named in another case", r.item(otherCase, number).State, issue.Review)
}
