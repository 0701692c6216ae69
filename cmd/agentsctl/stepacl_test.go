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

func TestAFileThatIsMadeAnewIsNotOpenedToItsGroup(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	const closed, rights = "600\n600\n600\n700\n600\n", "getfacl -cn private edited new dir denied"
	b.Shell("app", beforeLists)
	plan := b.Write("plan.yaml", "source: app\nterminal: one\nsteps: [{run: '"+setsLists+"'}, {run: 'false'}]")
	for name, harm := range map[string]string{"removed": "rm -r private edited new dir denied", "stripped": "setfacl -b *; chmod 400 *"} {
		p := b.Plan("run", plan)
		before := b.Shell(p.Sandbox, rights)
		b.Shell(p.Sandbox, harm)
		b.RollBack(p.ID, "c2")
		equal(t, "the lists that were "+name, b.Shell(p.Sandbox, rights), before)
	}

	p := b.Plan("run", plan)
	b.Run("plan", "move", p.ID, "--to", "two")
	p = b.Show(p.ID)
	equal(t, "the terminal", p.Terminal, "two")
	equal(t, "after a move", b.Shell(p.Sandbox, listedModes), closed)
	b.RollBack(p.ID, "c1")
	b.RollBack(p.ID, "c2")
	equal(t, "after a rollback there", b.Shell(p.Sandbox, listedModes), closed)
	b.Must("plan", "apply", p.ID, "--yes", "--partial")
	equal(t, "in the source", b.Shell("app", listedModes), closed)
}

func TestAListThatEveryFileInheritsChangesNoModeInAMove(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	b.Shell("app", "echo a > a; chmod 664 a")
	b.Must("run", b.Write("first.yaml", "steps: [{run: 'true'}]"))
	b.Shell(b.Home, "setfacl -d -m g::-,u:12345:r local/workspaces")
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'echo new > a'}]"))
	b.Must("plan", "move", p.ID, "--to", "two")
	b.Must("plan", "apply", p.ID, "--yes", "--to", "app")
	equal(t, "the file", b.Shell("app", "stat -c %a a; cat a"), "664\nnew\n")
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
