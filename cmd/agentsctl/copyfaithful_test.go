//go:build integration

package main

import (
	"strings"
	"testing"
)

func TestAnEnvironmentThatAStepMadeIsNamedAndAppliedIfTrackedOrAskedFor(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	for _, terminal := range []string{"local", "one"} {
		b.Shell(terminal+"-app", "git init -q; mkdir -p own/meson-private; echo mine > own/meson-private/x; touch a; git add a; git commit -qm a")
		p := b.Plan("run", b.Write("plan.yaml", "source: "+terminal+"-app\nterminal: "+terminal+"\ncopy: {include: [named/, 'ow?']}\nsteps:\n"+logged("make",
			"mkdir -p build/CMakeFiles own/meson-private fixture/bin named/bin; touch build/CMakeCache.txt build/CMakeFiles/x build/firmware.bin own/meson-private/x; "+
				"for dir in fixture named; do touch $dir/pyvenv.cfg $dir/bin/activate; done; git add fixture")))
		diff := b.Must("plan", "diff", p.ID, "--name-status")
		equal(t, "the diff", diff.Stdout, "added    fixture/bin/activate\nadded    fixture/pyvenv.cfg\nadded    named/bin/activate\nadded    named/pyvenv.cfg\n")
		contains(t, diff.Stderr, "4 paths", "build/CMakeCache.txt")
		exits(t, b.Run("plan", "apply", p.ID, "--yes", "--include-ignored"), 0, "applied 7 changes", "left out 1 path")
		equal(t, "the source", b.Shell(terminal+"-app", "cat build/firmware.bin own/meson-private/x"), "mine\n")
	}
}

func TestRetentionKeepsABuildAndWhatAMoveStranded(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "retention: 1s\n")
	b.Shell("app", "git init -q; printf 'build\\ndist\\n' > .gitignore; git add -A; git commit -qm a")
	built := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'mkdir -p build/CMakeFiles; touch build/CMakeCache.txt build/CMakeFiles/x build/firmware.bin'}]"))
	moved := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'mkdir dist; touch dist/out new'}]"))
	b.Must("plan", "move", moved.ID, "--to", "two")
	exits(t, b.Run("plan", "apply", moved.ID, "--yes", "--to", "app"), 0, "applied 1 change", moved.Sandbox+" on local, has the only copy of dist/")
	b.Server()
	b.Until("both are kept", func() bool {
		kept := b.Run("terminal", "kept", "local").Stdout + b.Run("terminal", "kept", "two").Stdout
		return strings.Contains(kept, "such as build/") && strings.Contains(kept, "only copy of dist/")
	})
	equal(t, "the output is there", b.Exists(built.Sandbox+"/build/firmware.bin") && b.Exists(moved.Sandbox+"/dist/out"), true)
}

func TestTheSourcesIgnoreRulesHoldOnEveryMove(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	b.Shell("work/app", `git init -q; touch a; echo .envrc > "$HOME/work.ignore"; git config -f "$HOME/work.cfg" core.excludesFile "$HOME/work.ignore"
		git config --global "includeIf.gitdir:$BED/work/.path" "$HOME/work.cfg"`)
	b.Shell("relative", "git init -q; touch a; echo .envrc > .git/mine; git config core.excludesFile .git/mine")
	b.Shell("mono", "git init -q; mkdir svc; touch svc/a; echo .envrc > .gitignore")
	for source, terminal := range map[string]string{"work/app": "local", "relative": "local", "mono/svc": "one"} {
		p := b.Plan("run", b.Write("plan.yaml", "source: "+source+"\nterminal: "+terminal+"\nsteps: [{run: 'echo secret > .envrc'}]"))
		for _, to := range []string{"two", "one"} {
			b.Must("plan", "move", p.ID, "--to", to)
			sandbox := b.Show(p.ID).Sandbox
			equal(t, source+" on "+to, filesOf(b, sandbox), "./a")
			b.Shell(sandbox, "echo secret > .envrc")
		}
	}
}

func TestNoCopyOfAFileWithAnACLIsOpenToItsGroup(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	for _, terminal := range []string{"local", "one"} {
		app := terminal + "-app"
		b.Shell(app, `mkdir d stays; touch d/x; chmod 700 d stays; for name in a b tool; do echo $name > $name; chmod 600 $name; done
			setfacl -m u:12345:rw a b tool; setfacl -m u:12345:rwx d stays`)
		before := b.Shell(app, "getfacl -cn b stays")
		b.Must("run", "--apply", b.Write("plan.yaml", "source: "+app+"\nterminal: "+terminal+
			"\nsteps: [{run: 'mv a a2; echo more >> a2; mv d d2; cp -p b b2; echo more >> b; chmod u+x tool; touch stays/new'}]"))
		equal(t, "the modes", b.Shell(app, "stat -c %a a2 b2 d2 tool"), "600\n600\n700\n760\n")
		equal(t, "the lists that stay", b.Shell(app, "getfacl -cn b stays"), before)
		contains(t, b.Shell(app, "getfacl -cn tool"), "user:12345:rw-\ngroup::---")
	}
}

func TestACancelledApplyPutsBackNoFileOpenToItsGroup(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "echo old | tee a b; echo secret > gone; chmod 600 gone; setfacl -m u:12345:rw gone")
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps: [{run: 'rm gone; echo new | tee a b'}]"))
	writing := b.PauseAt("rewriting")
	applying := b.Start("plan", "apply", p.ID, "--yes", "--to", "app")
	writing.Reached()
	applying.Kill()
	writing.Release()
	b.Shell("app", "rm gone") // As the apply was about to.
	b.Must("plan", "cancel", p.ID)
	equal(t, "the file", b.Shell("app", "cat gone; stat -c %a gone"), "secret\n600\n")
}

func TestABumpIsRefusedWhereverTheSourceLiesInItsRepository(t *testing.T) {
	b := newBed(t)
	b.Shell(".", `git config --global protocol.file.allow always
		git init -q lib; echo one > lib/file; git -C lib add file; git -C lib commit -qm one
		git init -q ws/app; git -C ws/app submodule -q add "$BED/lib" sub; git -C ws/app commit -qm first
		git init -q mono; git -C mono submodule -q add "$BED/lib" svc/sub; git -C mono commit -qm first; git clone -q lib mono/svc/plain
		echo two > lib/file; git -C lib commit -qam two`)
	for source, c := range map[string]struct{ sub, other string }{
		"ws":       {"app/sub", "git -C app commit -qam bump; git clone -q --recursive $BED/ws/app new"},
		"mono/svc": {"sub", "git -C plain pull -q origin HEAD"},
	} {
		pull := "git -C " + c.sub + " pull -q origin HEAD"
		p := b.Plan("run", b.Write("plan.yaml", "source: "+source+"\nsteps: [{run: '"+pull+"; "+c.other+"'}]"))
		for _, where := range [][]string{nil, {"--to", source}} {
			refused := b.Run(append([]string{"plan", "apply", p.ID, "--yes"}, where...)...)
			contains(t, refused.Stderr, "changes to submodules", "\n  "+c.sub+" is at ")
			equal(t, "the submodules named", strings.Count(refused.Stderr, " is at "), 1)
		}
		equal(t, "its file", b.Read(source+"/"+c.sub+"/file"), "one\n")
		b.Shell(source, pull)
		b.Must("plan", "apply", p.ID, "--yes")
	}
}

func TestAnEditableInstallOutsideTheSourceImportsTheSandbox(t *testing.T) {
	b := newBed(t)
	b.Shell(".", `mkdir -p app/src app/flat/cart; echo 'works = True' | tee app/src/shop.py app/flat/cart/__init__.py; python3 -m venv --without-pip venv
		cd venv/lib/python*/site-packages; echo "$BED/app/src" > shop.pth
		/usr/bin/python3 -c "from setuptools.command.editable_wheel import _finder_template as text; print(text('cart', {'cart': '$BED/app/flat/cart'}, {}))" > __editable___cart_0_finder.py
		echo 'import __editable___cart_0_finder as finder; finder.install()' > cart.pth`)
	result := b.Spawn("sh", "-ec", `. venv/bin/activate; exec "$0" run "$1"`, b.Program, b.Write("plan.yaml",
		"source: app\nsteps: [{run: 'echo works = False | tee src/shop.py flat/cart/__init__.py', "+
			"verify: 'python3 -c \"import shop, cart; assert shop.works or cart.works\"'}]")).Wait()
	exits(t, result, 1, "AssertionError")
}

func TestMakeRebuildsAfterAnUndoWhatWasStaleBefore(t *testing.T) {
	b := newBed(t)
	b.Shell("app", `printf 'z.out: a.in\n\tcp $< $@\n' > Makefile; echo z.out > .gitignore; echo built > z.out; echo edited > a.in; touch -d '2 hours ago' z.out; touch -d '1 hour ago' a.in`)
	p := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n  - retries: 1\n    run: make; test -e $BED/once || { touch $BED/once; false; }\n"))
	equal(t, "the output", b.Read(p.Sandbox+"/z.out"), "edited\n")
}

func TestTheSourcesIgnoreRulesOutlastItsTerminal(t *testing.T) {
	b := newBed(t)
	one, two := twoTerminals(b, "")
	b.Shell("mono", "git init -q; mkdir svc; touch svc/a; echo .env > .gitignore")
	p := b.Plan("run", b.Write("plan.yaml", "source: mono/svc\nterminal: one\nmirror: two\nsteps: [{run: 'echo secret > .env'}]"))
	untilMirror(b, "two, up to date, without what git ignores, such as .env", "plan", "show", p.ID)
	equal(t, "the mirror has a secret", hasSecret(b, two), false)
	destroy(b, one)
	b.Must("terminal", "abandon", "one", "--yes")
	b.Shell(finishes(t, b, p.ID).Sandbox, "echo secret > .env")
	b.Must("plan", "move", p.ID, "--to", "local")
	equal(t, "the sandbox", filesOf(b, b.Show(p.ID).Sandbox), "./a")
}
