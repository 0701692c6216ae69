package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestWhatAPlanMadeThatExistsNowhereElseIsShownAndKept(t *testing.T) {
	b := newBed(t)
	// The source has a branch and a stash of its own, which are no work of a plan's.
	b.Shell("app", "git init -q; printf '%s\\n' dist/ node_modules/ '*.pyc' > .gitignore; git add -A; "+commits("file")+"git clone -q --bare . ../remote.git; git checkout -qb mine; "+
		commits("mine")+"git checkout -q main; echo more >> file; git stash -q")
	const side, built = "git checkout -qb side; echo > s; git add s; git commit -qm s; git checkout -q main; ", "mkdir dist; echo > dist/app; "
	const cached = "mkdir -p node_modules/x lib; echo > node_modules/x/y; echo > lib/a.pyc; "
	url := "file://" + b.Path("remote.git")
	reasons, gone := map[string]string{}, []string{}
	for _, c := range []struct {
		source, script string
		apply          bool
		branch         string
		// says is in the output of the diff and of the apply, and byHand is run after that.
		says, byHand, reason string
	}{
		{source: "app", script: "git status"},
		{source: url, script: "git status"},
		{source: "app", script: commits("a") + cached, apply: true},
		{source: url, script: commits("a") + cached, apply: true},
		{source: url, script: cached},
		{source: url + "\ncheckpoint: {exclude: [dist/]}", script: built},
		{source: "app", script: commits("f") + built, apply: true, says: "git ignores", reason: "never applied, such as dist/"},
		{source: url, script: commits("f") + built, apply: true, says: "git ignores", reason: "never applied, such as dist/"},
		{source: "app\ncheckpoint: false", script: "echo > g", apply: true},
		{source: url + "\ncheckpoint: false", script: "echo > g", apply: true},
		{source: "app\ncheckpoint: false", script: "echo > h", apply: true, byHand: "echo > later", reason: "never applied, as to later"},
		{source: url + "\ncheckpoint: false", script: "echo > h", apply: true, byHand: "echo > later", reason: "never applied, as to later"},
		{source: "app", script: side, says: "side (", reason: "work that exists nowhere else: side ("},
		{source: url, script: side + "echo > b", apply: true, says: "side (", reason: "side ("},
		{source: "app", script: "echo > c; git stash -qu", apply: true, says: "stash@{0}", reason: "stash@{0}"},
		{source: "app", script: built, says: "git ignores", reason: "never applied, such as dist/"},
		{source: url, script: built, apply: true, says: "git ignores", reason: "never applied, such as dist/"},
		{source: url, script: "echo KEY=1 > .env; echo > d", apply: true, says: "held back:\n  .env", reason: "credentials, such as .env"},
		{source: "app", script: commits("i") + cached, apply: true, branch: "whole"},
		{source: "app", script: "echo KEY=1 > .env; echo > j", apply: true, branch: "part", reason: "credentials, such as .env"},
		{source: "app", script: "echo > e", apply: true, byHand: "echo > later", reason: "never applied, as to later"},
	} {
		p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: %s\nsteps: [{run: %q}]", c.source, c.script)))
		equal(t, c.script, p.State, "complete")
		diff := b.Must("plan", "diff", p.ID)
		contains(t, diff.Stderr, c.says)
		equal(t, c.script+" shows a ref of the source's", strings.Contains(diff.Stderr, "mine") || strings.Contains(diff.Stderr, "stash@{1}"), false)
		if c.apply {
			contains(t, b.Must("plan", "apply", p.ID, "--yes", "--branch", c.branch).Stdout, c.says)
		}
		b.Shell(p.Sandbox, c.byHand)
		if c.reason == "" {
			gone = append(gone, p.Sandbox)
		} else {
			reasons[p.ID] = c.reason
		}
	}

	b.Configure("tick: 50ms\nretention: 100ms\n")
	b.Server()
	b.Until("each plan is removed or kept", func() bool {
		return len(kept(b)) == len(testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json")))
	})
	equal(t, "plans that are kept", len(kept(b)), len(reasons))
	for _, f := range kept(b) {
		contains(t, f.Reason, reasons[f.Owner])
		equal(t, f.Reason+": it should be kept, and is", reasons[f.Owner] != "" && b.Exists(f.Workspace), true)
	}
	for _, sandbox := range gone {
		equal(t, sandbox+" exists", b.Exists(sandbox), false)
	}
}
