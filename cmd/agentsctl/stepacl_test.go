//go:build integration

package main

import "testing"

const (
	beforeLists = "for name in private edited denied; do echo $name > $name; done; chmod 600 private edited; chmod 644 denied; mkdir -m 700 dir"
	setsLists   = "echo new > new; chmod 600 new; echo more >> edited; setfacl -m u:12345:rw private edited new; setfacl -m u:12345:rwx dir; echo more >> denied; setfacl -m u:12345:- denied"
	listedModes = "stat -c %a private edited new dir denied"
)

func TestAListThatAStepSetsOpensNoFileInTheSource(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	for _, terminal := range []string{"local", "one"} {
		for _, way := range []string{"apply", "rollback"} {
			app := terminal + "-" + way
			b.Shell(app, beforeLists)
			p := b.Plan("run", b.Write("plan.yaml", "source: "+app+"\nterminal: "+terminal+"\nsteps: [{run: '"+setsLists+"'}]"))
			if way == "rollback" {
				b.Shell(p.Sandbox, "echo again | tee -a private edited new denied")
				b.RollBack(p.ID, "c2")
			}
			b.Must("plan", "apply", p.ID, "--yes", "--to", app)
			equal(t, app, b.Shell(app, listedModes+"; cat edited"), "600\n600\n600\n700\n600\nedited\nmore\n")
		}
	}
}

func TestListsInTheSourceAndAboveTheSandboxMakeNoFalseChange(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "echo a | tee a b c; chmod 640 a b; chmod 664 c; setfacl -m u:12345:rw,u:12346:- a b")
	before := b.Shell("app", "getfacl -cn a b c")
	b.Must("run", b.Write("first.yaml", "steps: [{run: 'true'}]"))
	b.Shell(b.Home, "setfacl -d -m g::-,u:12345:r local/workspaces")
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'echo new | tee a c; setfacl -m u:12347:rw a b'}]"))
	equal(t, "the diff", b.Must("plan", "diff", p.ID, "--name-status").Stdout, "modified a\nmodified c\n")
	b.Must("plan", "apply", p.ID, "--yes")
	equal(t, "the rights", b.Shell("app", "getfacl -cn a b c"), before)
}
