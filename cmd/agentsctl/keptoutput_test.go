package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// makes is a script that writes each of the files, with its directories.
func makes(files string) string {
	return "for f in " + files + `; do mkdir -p "$(dirname $f)"; echo "$f" >> $f; done; `
}

// keptAtMerge merges the pull request, and returns the files for which the workspace is kept; empty if it is removed.
func (d *delivery) keptAtMerge() string {
	d.t.Helper()
	d.ends("review")
	workspace := d.workspace()
	d.forge.Merge(d.forge.Pulls()[0].Number)
	d.bed.Until("the workspace is removed or kept", func() bool {
		return !d.bed.Exists(workspace) || strings.Contains(d.lastComment(d.number), "is kept")
	})
	if !d.bed.Exists(workspace) {
		return ""
	}
	comment := d.lastComment(d.number)
	return strings.Trim(comment[strings.LastIndex(comment, ": ")+1:], " `\n")
}

func TestOnlyADirectoryThatGitIgnoresIsTakenForABuildOrACache(t *testing.T) {
	d := onGitHub(t)
	d.round("printf '%s\\n' '*.csv' results/ 'obj/*' target/ 'node_modules/*' env/ > .gitignore; " +
		makes("tools/_build/a.csv results/obj/b obj/c target/d web/target/bin/e node_modules/x/f env/pyvenv.cfg env/lib/g .pytest_cache/v/h") +
		"echo '*' > .pytest_cache/.gitignore")
	equal(t, "the files that keep it", d.keptAtMerge(), "obj/c, results/obj/b, tools/_build/a.csv")
}

func TestAnIssuesIgnoredOutputKeepsAMergedWorkspace(t *testing.T) {
	d := onGitHub(t)
	d.round("printf '%s\\n' bin/ dist/ .next/ > .gitignore; " + makes("bin/tool.sh dist/report.pdf .next/a"))
	equal(t, "the files that keep it", d.keptAtMerge(), "bin/tool.sh, dist/report.pdf")
}

func TestAChangeToAnInstalledPackageKeepsASandbox(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; printf '%s\\n' node_modules/ py/ > .gitignore; git add -A; "+commits("file")+"git clone -q --bare . ../remote.git")
	const site = "py/lib/python3/site-packages/"
	npm := makes("node_modules/x/a node_modules/x/b node_modules/.package-lock.json") + "find node_modules -exec touch -d 2020-01-01 {} +; "
	pip := makes("py/pyvenv.cfg "+site+"x/a.py "+site+"x/b.py "+site+"x-1.dist-info/RECORD") + "find py -exec touch -d 2020-01-01 {} +; "
	expectRetained(t, b,
		retained{source: "app", script: npm + makes("node_modules/x/a"), want: "node_modules/x/a"},
		retained{source: "file://" + b.Path("remote.git"), script: npm + makes("node_modules/x/b"), want: "node_modules/x/b"},
		retained{source: "app", script: npm + makes("node_modules/.cache/a node_modules/.vite/b node_modules/x/c.o")},
		retained{source: "app", script: makes("node_modules/.env node_modules/.old/a node_modules/notes") + npm, want: "node_modules/.env, node_modules/.old/a, node_modules/notes"},
		retained{source: "app", script: pip + makes(site+"x/a.py"), want: site + "x/a.py"},
		retained{source: "app", script: pip + makes(site+"x/__pycache__/a.nbi")},
	)
}

func TestAPatchToAPackageKeepsTheSandboxThoughAnotherInstallFollowed(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; printf '%s\\n' node_modules/ py/ > .gitignore; git add -A; "+commits("file"))
	at := func(clock, files string) string { return "touch -d '2020-01-01 " + clock + "' " + files + "; " }
	const site, pnpm = "py/lib/python3/site-packages/", "node_modules/.pnpm/x@1/node_modules/x"
	// The package is unpacked without a pause. Another is installed an hour later.
	node := func(dir, manifest string) string {
		return makes(dir+"/a "+dir+"/b node_modules/y/a node_modules/.package-lock.json") + "echo '" + manifest + "' > " + dir + "/package.json; " +
			at("10:00:00", dir+"/*") + at("10:00:00.004", dir+"/b") + at("11:00:00", "node_modules/y/a node_modules/.package-lock.json")
	}
	scripted, binary := node("node_modules/x", `{"scripts": {"postinstall": "build"}}`), `printf '\177ELF' > node_modules/x/a; `
	gyp := makes("node_modules/x/binding.gyp node_modules/x/build/config.gypi") + node("node_modules/x", "{}") + at("10:01:00", "node_modules/x/build/*")
	linked := node(pnpm, "{}") + at("09:00:00", pnpm+"/package.json") + at("10:00:00", "node_modules/.pnpm/x@1")
	// If another package is begun too soon after a late file for an installer to have started, one was still at work.
	slow := node("node_modules/x", "{}") + at("10:00:03", "node_modules/x/a")
	inner := node("web/node_modules/x", "{}") + `echo '{"packages": {"web/node_modules/x": {}}}' > node_modules/.package-lock.json; ` + at("11:00:00", "node_modules/.package-lock.json")
	pip := makes("py/pyvenv.cfg "+site+"x/a.py "+site+"x/b.py "+site+"x-1.dist-info/RECORD "+site+"y-1.dist-info/RECORD") +
		"printf '%s,,\\n' x/a.py x/b.py > " + site + "x-1.dist-info/RECORD; " + at("10:00:00", site+"x*/*")
	expectRetained(t, b,
		retained{source: "app", script: node("node_modules/x", "{}")},
		retained{source: "app", script: node("node_modules/x", "{}") + at("10:01:00", "node_modules/x/a"), want: "node_modules/x/a"},
		retained{source: "app", script: node("node_modules/x", "{}") + at("10:00:00.020", "node_modules/x/a"), want: "node_modules/x/a"},
		retained{source: "app", script: slow + at("10:00:03.020", "node_modules/y/a")},
		retained{source: "app", script: slow + at("10:00:03.200", "node_modules/y/a"), want: "node_modules/x/a"},
		retained{source: "app", script: inner + at("10:00:01", "web/node_modules/x/a"), want: "web/node_modules/x/a"},
		retained{source: "app", script: inner},
		retained{source: "app", script: node("node_modules/@s/x", "{}") + at("10:01:00", "node_modules/@s/x/a"), want: "node_modules/@s/x/a"},
		retained{source: "app", script: scripted + at("10:01:00", "node_modules/x/a"), want: "node_modules/x/a"},
		retained{source: "app", script: scripted + binary + at("10:01:00", "node_modules/x/a")},
		retained{source: "app", script: scripted + `printf '\0asm' > node_modules/x/a; ` + at("10:01:00", "node_modules/x/a"), want: "node_modules/x/a"},
		retained{source: "app", script: scripted + binary, want: "node_modules/x/a"},
		retained{source: "app", script: node("node_modules/x", "{}") + binary + at("10:01:00", "node_modules/x/a"), want: "node_modules/x/a"},
		retained{source: "app", script: gyp},
		retained{source: "app", script: gyp + at("10:01:00", "node_modules/x/a"), want: "node_modules/x/a"},
		retained{source: "app", script: linked},
		retained{source: "app", script: linked + at("10:01:00", pnpm+"/a"), want: pnpm + "/a"},
		retained{source: "app", script: pip},
		retained{source: "app", script: pip + at("10:01:00", site+"x/a.py"), want: site + "x/a.py"},
	)
}

func TestAPatchBetweenTwoInstallsKeepsTheSandboxAfterARollback(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; echo node_modules/ > .gitignore; git add -A; "+commits("file"))
	install := makes("node_modules/x/a node_modules/x/b node_modules/.package-lock.json") +
		"touch -d 2020-01-01 node_modules/x/a; touch -d 2020-01-02 node_modules/x/b; touch -d 2020-01-03 node_modules/.package-lock.json"
	p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf(`{source: app, steps: [{run: %q}, {run: "test -e $BED/again || rm -r node_modules"}]}`, install)))
	b.Write("again", "")
	b.Must("plan", "rollback", p.ID, "c2", "--yes")
	b.Must("plan", "resume", p.ID)
	b.Configure("tick: 50ms\nretention: 100ms\n")
	b.Server()
	b.Until("it is removed or kept", func() bool { return !b.Exists(p.Sandbox) || len(kept(b)) == 1 })
	equal(t, "the sandbox exists", b.Exists(p.Sandbox), true)
	contains(t, kept(b)[0].Reason, "node_modules/x/b")
}

func TestAnAgentsWorkAmongAHooksFilesKeepsAMergedWorkspace(t *testing.T) {
	const hooks = `hooks: {after_create: "echo data/ >> .git/info/exclude; mkdir data; (cd data; touch $(seq 120)); git clone -q . deps/lib; echo > deps/lib/made",` +
		` before_run: "echo $AGENTS_RUN_ID | tee data/1 deps/lib/stamp"}`
	for name, c := range map[string]struct{ script, want string }{
		"a directory":  {makes("data/2 data/results.csv"), "data/2, data/results.csv"},
		"a repository": {makes("deps/lib/README.md deps/lib/new deps/lib/staged") + "git -C deps/lib add staged; ", "deps/lib/README.md, deps/lib/new, deps/lib/staged"},
		"no work":      {makes("data/a.pyc") + "rm data/3; touch data/4; ", ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := onGitHub(t, hooks)
			d.runs, d.hooks = 1, 1
			d.round(c.script + "echo > one")
			d.ends("review")
			// The hook of a later round must not take the work for its own.
			d.round("echo > two")
			equal(t, "the files that keep it", d.keptAtMerge(), c.want)
		})
	}
}

// retained is a plan, and the file for which retention keeps its sandbox; empty if it does not.
type retained struct{ source, script, byHand, want string }

// expectRetained applies each plan that has a byHand, and then runs that in its sandbox.
func expectRetained(t *testing.T, b *testbed.Bed, cases ...retained) {
	t.Helper()
	var plans []testbed.Plan
	for _, c := range cases {
		p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: %s\nsteps: [{run: %q}]", c.source, c.script)))
		equal(t, c.script, p.State, "complete")
		if c.byHand != "" {
			b.Must("plan", "apply", p.ID, "--yes")
			b.Shell(p.Sandbox, c.byHand)
		}
		plans = append(plans, p)
	}
	b.Configure("tick: 50ms\nretention: 100ms\n")
	b.Server()
	b.Until("each plan is removed or kept", func() bool {
		return len(kept(b)) == len(testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json")))
	})
	reasons := map[string]string{}
	for _, f := range kept(b) {
		reasons[f.Owner] = strings.TrimPrefix(f.Reason, "it has output that git ignores and that was never applied, such as ")
	}
	for n, c := range cases {
		equal(t, c.script+c.byHand+" is kept for", reasons[plans[n].ID], c.want)
		equal(t, c.script+c.byHand+" has its sandbox", b.Exists(plans[n].Sandbox), c.want != "")
	}
}

func TestANameAloneDoesNotMakeAPlansOutputAByProduct(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; printf '%s\\n' '*.csv' node_modules/ .yarn/ .cache/ venv/ py/ > .gitignore; git add -A; "+commits("file")+"git clone -q --bare . ../remote.git")
	url := "file://" + b.Path("remote.git")
	expectRetained(t, b,
		retained{source: "app", script: makes(".deps/a.csv venv/notes"), want: ".deps/a.csv, venv/notes"},
		retained{source: url, script: makes(".cache/answers .yarn/patches/a"), want: ".cache/answers, .yarn/patches/a"},
		retained{source: "app", script: makes("py/pyvenv.cfg py/bin/activate py/lib/a .cache/pip/a .yarn/cache/a .yarn/install-state.gz node_modules/x/a")},
		retained{source: url, script: makes("py/pyvenv.cfg py/bin/activate py/results"), want: "py/results"},
		retained{source: "app", script: makes("a node_modules/x/a node_modules/x/b"), byHand: makes("node_modules/x/a"), want: "node_modules/x/a"},
		retained{source: url, script: makes("a node_modules/x/a node_modules/x/b"), byHand: makes("node_modules/x/b"), want: "node_modules/x/b"},
	)
}

func TestIgnoredOutputInASubmoduleKeepsASandbox(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "GIT_ALLOW_PROTOCOL=file")
	b.Shell("lib", "git init -q; printf '%s\\n' '*.csv' node_modules/ > .gitignore; git add -A; "+commits("file"))
	b.Shell("app", "git init -q; git submodule add -q "+b.Path("lib")+" lib; "+commits("file")+"git clone -q --bare . ../remote.git")
	url := "file://" + b.Path("remote.git")
	expectRetained(t, b,
		retained{source: url, script: makes("lib/results.csv"), want: "lib/results.csv"},
		retained{source: url, script: makes("a lib/results.csv"), byHand: "true", want: "lib/results.csv"},
		retained{source: url, script: makes("lib/node_modules/x")},
	)
}

func TestIgnoredFilesThatWereOnlyRemovedKeepNoSandbox(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; printf '%s\\n' '*.log' logs/ > .gitignore; git add -A; "+commits("file")+makes("old.log logs/a"))
	const source = "app\ncopy: {include: [old.log, logs/]}"
	expectRetained(t, b,
		retained{source: source, script: "rm -r old.log logs"},
		retained{source: source, script: "rm old.log; " + makes("new.log"), want: "new.log"},
	)
}

func TestAHandEditKeepsASandboxThatWasNeverApplied(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; echo node_modules/ > .gitignore; git add -A; "+commits("file"))
	p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: app\nsteps: [{run: %q}]", makes("node_modules/x/a node_modules/x/b"))))
	b.Shell(p.Sandbox, makes("node_modules/x/a"))
	b.Configure("tick: 50ms\nretention: 100ms\n")
	b.Server()
	b.Until("it is removed or kept", func() bool { return !b.Exists(p.Sandbox) || len(kept(b)) == 1 })
	equal(t, "the sandbox exists", b.Exists(p.Sandbox), true)
}
