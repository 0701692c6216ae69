package issue_test

import (
	"fmt"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/work"
)

// delivering gives the world's project pull requests.
var delivering = []string{"source: https://example.com/app.git", "pull_request: {forge: {kind: github, repo: team/app, token_env: HUB}}"}

// forge is the world's repository. Its pull requests are numbered from 1.
type forge struct {
	pulls []*pull
	// tips holds the commit of each branch.
	tips map[string]string
	// conflict says that a person has pushed commits that cannot be merged.
	conflict     bool
	forgeDown    bool
	forgeRefuses *fault.Error
}

type pull struct {
	issue.Inspection
	proposal issue.Proposal
	keys     []string
}

func (w *world) sync(number int, due work.Activity) (checkpoint.Synced, *fault.Error) {
	switch edits := w.items[number].edits; {
	case due == issue.Fetching:
		if w.conflict {
			return checkpoint.Synced{Advice: []string{"origin/agents/" + key(number) + " has to be merged"}}, nil
		}
		return checkpoint.Synced{}, nil
	case w.conflict:
		return checkpoint.Synced{}, fault.Refusal("conflict", "main.go conflicts")
	case edits == 0:
		return checkpoint.Synced{}, nil
	default:
		if w.tips == nil {
			w.tips = map[string]string{}
		}
		w.tips["agents/"+key(number)] = fmt.Sprint("commit-", edits)
		return checkpoint.Synced{Commit: fmt.Sprint("commit-", edits)}, nil
	}
}

// propose changes the forge, and commits nothing.
func (w *world) propose(proposal issue.Proposal) issue.PullRequest {
	if w.forgeRefuses != nil {
		return issue.PullRequest{}
	}
	n := slices.IndexFunc(w.pulls, func(p *pull) bool {
		return p.proposal.Branch == proposal.Branch && (p.State == issue.PullOpen || p.Number == proposal.Number || slices.Contains(p.keys, proposal.Key))
	})
	if n < 0 {
		n, w.pulls = len(w.pulls), append(w.pulls, &pull{})
		w.pulls[n].PullRequest = issue.PullRequest{Number: n + 1, URL: fmt.Sprint("https://example.com/pulls/", n+1), State: issue.PullOpen}
	}
	p := w.pulls[n]
	if tip := w.tips[proposal.Branch]; tip != p.Head {
		p.Head, p.Failed = tip, nil
	}
	p.proposal, p.keys = proposal, append(p.keys, proposal.Key)
	return p.PullRequest
}

func (w *world) watch(number int) bool {
	if w.load(number).Issue.Pull.State != issue.PullOpen || w.forgeDown {
		return false
	}
	digest, _ := w.load(number).Digest()
	return digest.Watch.Number != 0 && w.commit(number, func(m *issue.Machine) { m.Inspected(w.pulls[digest.Watch.Number-1].Inspection) })
}

func (w *world) onPull(number int, change func(*pull)) {
	w.t.Helper()
	if p := w.pulls[number-1]; p.State == issue.PullOpen {
		change(p)
	}
	w.settle()
}

func (w *world) failCheck(number int) {
	w.t.Helper()
	w.onPull(number, func(p *pull) {
		p.Failed = []issue.Check{{Name: "ci/test", Detail: "TestPaint failed", URL: "https://ci.example.com/7"}}
	})
}

func (w *world) requestChanges(number int, author, body string, remarks ...issue.Remark) {
	w.t.Helper()
	w.onPull(number, func(p *pull) {
		p.Requests = append(p.Requests, issue.ChangeRequest{ID: fmt.Sprint(len(p.Requests)), Author: author, Trusted: author != "outsider", Body: body, Remarks: remarks})
	})
}

func (w *world) merge(number int) {
	w.t.Helper()
	w.onPull(number, func(p *pull) { p.State = issue.PullMerged })
}

func (w *world) closePull(number int) {
	w.t.Helper()
	w.onPull(number, func(p *pull) { p.State = issue.PullClosed })
}

func (w *world) wantPulls(states string) {
	w.t.Helper()
	var got []issue.PullState
	for _, p := range w.pulls {
		got = append(got, p.State)
	}
	w.equal("pull requests", fmt.Sprint(got), "["+states+"]")
}
