//go:build integration && release

package main

import (
	"strings"
	"testing"
)

// generates has z.out built from a.in, and up to date. A restore writes it after its input.
const generates = `printf 'z.out: a.in\n\tcp $< $@\n' > Makefile; echo one | tee a.in z.out; touch -d '2 hours ago' a.in; touch -d '1 hour ago' z.out; `

const (
	commitAll = "git init -q; git add -A; git commit -qm first; "
	// tick lets the disk's clock move on.
	tick = "; sleep 0.02; "
)

func TestMakeRebuildsAfterAnUndoAnOutputThatGitDoesNotIgnore(t *testing.T) {
	for name, c := range map[string]struct{ source, first string }{
		"with no git":                     {"", "echo two > a.in"},
		"untracked":                       {"git init -q; git add a.in; git commit -qm a", "echo two > a.in"},
		"tracked":                         {commitAll, "echo two > a.in"},
		"after a step's commit":           {commitAll, "echo two > a.in; git commit -qam two"},
		"uncommitted in the source":       {commitAll + "echo two > a.in", "'true'"},
		"with a new input in the source":  {"git init -q; git add z.out; git commit -qm z; echo two > a.in", "'true'"},
		"stale in the source":             {commitAll + "echo two > a.in", "git commit -qam two"},
		"behind a stamp that stays empty": {`printf 'stamp: a.in\n\tcp a.in z.out; touch stamp\n' > Makefile; touch -r z.out stamp; ` + commitAll, "echo two > a.in"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Shell("app", generates+c.source)
			p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n  - run: "+c.first+
				"\n  - retries: 1\n    run: make; test -e $BED/once || { touch $BED/once; false; }\n"))
			equal(t, "the output", b.Read(p.Sandbox+"/z.out"), "two\n")
		})
	}
}

func TestARollbackInACleanRepositoryTouchesOnlyWhatItRewrites(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	b.Shell("app", "mkdir deps; echo deps > .gitignore; for n in $(seq 200); do touch -d \"$n minutes ago\" f$n deps/$n; done; "+commitAll)
	for _, terminal := range []string{"local", "one"} {
		p := b.Plan("run", b.Write("plan.yaml", "source: app\nterminal: "+terminal+"\nsteps: [{run: 'echo edited | tee f100 f200'}]"))
		touched := func() string {
			return b.Shell(b.Show(p.ID).Sandbox, "find f* deps -type f -newermt '50 seconds ago' 2>/dev/null | sort")
		}
		b.RollBack(p.ID, "c1")
		equal(t, "after a rollback", touched(), "f100\nf200\n")
		b.RollBack(p.ID, "c2")
		b.RollBack(p.ID, "c1", "--path", "f200")
		equal(t, "after --path", touched(), "f100\nf200\n")
	}
}

func TestTheOrderOfAnOldCheckpointOutlastsASweep(t *testing.T) {
	b := newBed(t)
	b.Shell("app", generates+"touch ignored; echo ignored > .gitignore; "+commitAll)
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n  - run: echo two > a.in\n  - run: make\n"+strings.Repeat("  - run: echo >> log\n", 101)))
	b.Must("checkpoint", "delete", p.ID, "c5", "--yes")
	b.RollBack(p.ID, "c2")
	equal(t, "the output", b.Shell(p.Sandbox, "make -s; cat z.out"), "two\n")
}

func TestAnIgnoredOutputIsBuiltAgainWhereItsCheckpointHasNoTimes(t *testing.T) {
	b := newBed(t)
	b.Shell("app", generates+"echo z.out > .gitignore; "+commitAll)
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'echo two > a.in'}, {run: make}]"))
	b.Shell(b.Home, "rm -r $(find local -type d -name times | grep .)") // An earlier version noted none.
	b.RollBack(p.ID, "c2")
	equal(t, "the output", b.Shell(p.Sandbox, "make -s; cat z.out"), "two\n")
}

func TestMakeIsRightAfterSomePathsAreRestored(t *testing.T) {
	const ignored, edit = "echo z.out > .gitignore; " + commitAll, "echo two > a.in" + tick
	for name, c := range map[string]struct{ source, first, second, path, want string }{
		"an ignored output that was stale":          {ignored, edit, "make", "z.out", "two"},
		"an ignored output whose input has changed": {ignored, "true", edit + "make" + tick + "echo three > a.in", "z.out", "three"},
		"the input of an ignored output":            {ignored, "true", edit + "make" + tick + "echo three > a.in", "a.in", "one"},
		"the input of a tracked output":             {commitAll, "true", edit + "make", "a.in", "one"},
		"an input with no git":                      {"", "true", edit + "make" + tick + "echo three > a.in", "a.in", "one"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Shell("app", generates+c.source)
			p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: '"+c.first+"'}, {run: '"+c.second+"'}]"))
			b.RollBack(p.ID, "c2", "--path", c.path)
			equal(t, "the output", b.Shell(p.Sandbox, "make -s; cat z.out"), c.want+"\n")
		})
	}
}

func TestRestoringSomePathsKeepsTheirOrder(t *testing.T) {
	for name, c := range map[string]struct{ second, paths string }{
		"an output and its input":                 {"echo three > a.in; make; echo > other", "--path a.in --path z.out"},
		"an output, beside a new file of a cache": {"make; echo > ignored", "--path z.out"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Shell("app", generates+"echo ignored > .gitignore; "+commitAll)
			p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'echo two > a.in'}, {run: '"+c.second+"'}]"))
			b.RollBack(p.ID, append([]string{"c2"}, strings.Fields(c.paths)...)...)
			equal(t, "the output", b.Shell(p.Sandbox, "make -s; cat z.out"), "two\n")
		})
	}
}

func TestTheOrderOfACheckpointGoesWithAMove(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	b.Shell("app", generates+"echo ignored > .gitignore; "+commitAll)
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'touch ignored; echo two > a.in; git commit -qam two'}, {run: make}, {run: 'echo > log'}]"))
	b.Must("plan", "move", p.ID, "--to", "one")
	b.Must("checkpoint", "delete", p.ID, "c3", "--yes")
	b.Must("plan", "move", p.ID, "--to", "two")
	b.RollBack(p.ID, "c2")
	equal(t, "the output", b.Shell(b.Show(p.ID).Sandbox, "make -s; cat z.out"), "two\n")
}

func TestTheOrderOfACheckpointGoesToItsMirror(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	b.Shell("app", generates)
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nterminal: one\nmirror: two\nsteps: [{run: 'echo two > a.in'}, {run: 'test -e $BED/go; make'}]"))
	b.Until("the mirror has each checkpoint", func() bool { return strings.Count(b.Must("checkpoint", "list", p.ID, "--json").Stdout, `"two"`) == 3 })
	b.Must("terminal", "abandon", "one", "--yes")
	b.Write("go", "")
	b.Must("plan", "resume", p.ID)
	equal(t, "the output", b.Read(b.Show(p.ID).Sandbox+"/z.out"), "two\n")
}
