//go:build integration

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// shopIn makes the source app, with one module, and gives the environment at venv an editable install of it, which is such a file.
func shopIn(b *testbed.Bed, venv string) {
	b.Shell(".", fmt.Sprintf(`mkdir -p app/src; echo 'works = True' > app/src/shop.py; /usr/bin/python3 -m venv --without-pip %[1]s
		echo "$BED/app/src" > "$(echo %[1]s/lib/python*/site-packages)/shop.pth"`, venv))
}

const (
	breakShop = "echo works = False > src/shop.py\n"
	askShop   = ` -c 'import shop; print(shop.works)'`
)

// printedBy returns all that a script prints as the only step of a plan.
func printedBy(b *testbed.Bed, settings, script string) string {
	b.Must("run", b.Write("plan.yaml", fmt.Sprintf("%s\nsteps: [{run: %q}]", settings, "exec > $BED/printed 2>&1\n"+script)))
	return b.Read("printed")
}

func TestWhatPipInstalledInPlaceIsImportedFromTheSandbox(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	// The three come to a directory in a .pth file, a finder's table, and a line of easy-install.pth.
	b.Shell("app", `mkdir -p path/src/listed finder/mapped finder/space/part finder/other legacy/old
		for dir in path/src/listed finder/mapped finder/space/part legacy/old; do echo 'works = True' | tee $dir/__init__.py $dir/gone.py; done
		printf '[project]\nname = "%s"\nversion = "1"\n' listed > path/pyproject.toml
		printf '[project]\nname = "mapped"\nversion = "1"\n[tool.setuptools]\npackages = ["mapped", "space", "space.part"]\n' > finder/pyproject.toml
		echo 'import setuptools; setuptools.setup(name="old", packages=["old"])' > legacy/setup.py
		/usr/bin/python3 -m venv --without-pip --system-site-packages ../venv
		../venv/bin/python -m pip install -q --no-index --no-build-isolation -e path -e finder -e legacy
		cd ../venv/lib/python*/site-packages; ls easy-install.pth __editable___mapped_1_finder.py __editable__.listed-1.pth`)
	b.Write("ask.py", `import importlib, importlib.util
for name in "listed", "mapped", "space.part", "old":
    print(importlib.import_module(name).works, importlib.util.find_spec(name + ".gone"))
`)
	before := b.Tree("app")
	for _, terminal := range []string{"local", "one"} {
		equal(t, "the packages on "+terminal, printedBy(b, "source: "+b.Path("app")+"\nterminal: "+terminal,
			`find . -name gone.py -delete; find . -name __init__.py -exec sed -i s/True/False/ {} +; $BED/venv/bin/python $BED/ask.py`),
			strings.Repeat("False None\n", 4))
	}
	sameTree(t, "the source", b.Tree("app"), before)
}

func TestOtherKindsOfEditableInstallImportTheSandbox(t *testing.T) {
	b := newBed(t)
	b.Shell(".", `mkdir -p app/a app/b; echo 'works = True' | tee app/a/mapped.py app/b/linked.py; /usr/bin/python3 -m venv --without-pip venv
		cd venv/lib/python*/site-packages; ln -s $BED/app/b/linked.py; cp $BED/app/b/linked.py installed.py
		echo 'import redirector' > mapped.pth; ln -s $BED/redirector.py`)
	// Hatch and PDM install a finder of this shape. Debian lacks the package that has it.
	b.Write("redirector.py", fmt.Sprintf(`import importlib.util, sys
class Finder:
    files = {"mapped": %q}
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, cls.files[name]) if name in cls.files else None
sys.meta_path.append(Finder)
`, b.Path("app/a/mapped.py")))
	equal(t, "the answers", printedBy(b, "source: app", `sed -i s/True/False/ */*.py
		$BED/venv/bin/python -c 'import mapped, linked, installed; print(mapped.works, linked.works, installed.works)'`), "False False True\n")
}

func TestPythonImportsTheSandboxHoweverItIsReached(t *testing.T) {
	b := newBed(t)
	twoTerminals(b, "")
	shopIn(b, "venv")
	shopIn(b, "app/.venv")
	b.Shell(".", `ln -s app linked; touch "$(echo app/.venv/lib/python*/site-packages)/dependency.py"
		site=$(PYTHONUSERBASE=$BED/user /usr/bin/python3 -c 'import site; print(site.USER_SITE)'); mkdir -p $site; echo $BED/linked/src > $site/shop.pth`)
	b.Write("venv/bin/check", "#!"+b.Path("venv/bin/python")+"\nimport shop; print(shop.works)\n")
	ways := []string{
		"$BED/venv/bin/check",
		"(. $BED/venv/bin/activate; cd /; python" + askShop + ")",
		"PYTHONUSERBASE=$BED/user /usr/bin/python3" + askShop,
		"$BED/app/.venv/bin/python -c 'import dependency, shop; print(shop.works)'",
		"PYTHONPATH=src $BED/venv/bin/check",
		"PYTHONPATH=tests:$PYTHONPATH $BED/venv/bin/check",
	}
	for source, terminal := range map[string]string{b.Path("app"): "one", b.Path("linked"): "local"} {
		equal(t, "the answers on "+terminal, printedBy(b, "source: "+source+"\nterminal: "+terminal, breakShop+strings.Join(ways, "\n")),
			strings.Repeat("False\n", len(ways)))
	}
}

// onPath puts directories of the bed first on the PATH of later commands.
func onPath(b *testbed.Bed, dirs ...string) {
	for n := range dirs {
		dirs[n] = b.Path(dirs[n])
	}
	b.Env = append(b.Env, "PATH="+strings.Join(dirs, ":")+":/usr/bin:/bin")
}

func TestThePythonOnThePathImportsTheSandboxWhateverItsFlagsAndVariables(t *testing.T) {
	for name, setUp := range map[string]func(*testbed.Bed) (python string){
		"a virtual environment": func(b *testbed.Bed) string {
			onPath(b, "tools", "venv/bin")
			return b.Path("venv/bin/python")
		},
		"a version manager": func(b *testbed.Bed) string {
			shopIn(b, "pyenv/versions/shop")
			b.Write("pyenv/shims/python3", "#!/bin/sh\nexec "+b.Path("pyenv/versions/shop/bin/python3")+` "$@"`)
			b.Shell("pyenv/shims", "cp python3 python")
			onPath(b, "tools", "pyenv/shims")
			return b.Path("pyenv/versions/shop/bin/python")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			shopIn(b, "venv")
			python := setUp(b)
			const ask = "\nimport shop; print(shop.works)\n"
			b.Write("tools/strict", "#!"+python+" -E"+ask)
			b.Write(filepath.Dir(python)+"/check", "#!"+python+ask)
			b.Write(filepath.Dir(python)+"/long", "#!/bin/sh\n'''exec' \""+python+"\" \"$0\" \"$@\"\n' '''"+ask)
			b.Write("tools/first", "#!/bin/sh\necho False")
			b.Write(filepath.Dir(python)+"/first", "#!/bin/sh\necho True")
			ways := []string{
				"python -I" + askShop, "python3 -E" + askShop, "PYTHONPATH=tests python" + askShop, "env -i PATH=$PATH python" + askShop,
				"PYTHONPATH=tests check", "PYTHONPATH= long", "strict", "first",
				`python -c 'import subprocess, sys; subprocess.run([sys.executable, "-c", "import shop; print(shop.works)"], env={})'`,
			}
			equal(t, "the answers", printedBy(b, "source: app", breakShop+strings.Join(ways, "\n")), strings.Repeat("False\n", len(ways)))
		})
	}
}

func TestAConfinedStepsPythonImportsTheSandboxWhateverItsFlags(t *testing.T) {
	b := newBed(t)
	shopIn(b, "venv")
	onPath(b, "venv/bin")
	p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: app\nsteps: [{permissions: workspace, run: %q}]", breakShop+"python -I"+askShop+" > said")))
	equal(t, "the answer", b.Read(p.Sandbox+"/said"), "False\n")
}

func TestAConfinedStepsPythonImportsTheSandboxIfItIsNamedByItsPath(t *testing.T) {
	b := newBed(t)
	shopIn(b, "venv")
	p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: app\nsteps: [{permissions: workspace, run: %q}]", breakShop+"$BED/venv/bin/python"+askShop+" > said")))
	equal(t, "the answer", b.Read(p.Sandbox+"/said"), "False\n")
}

func TestAnInstallForTheUserIsImportedFromTheSandboxWhateverTheVariables(t *testing.T) {
	b := newBed(t)
	shopIn(b, "venv")
	b.Shell(".", `site=$(PYTHONUSERBASE=$BED/user /usr/bin/python3 -c 'import site; print(site.USER_SITE)'); mkdir -p $site; echo $BED/app/src > $site/shop.pth`)
	b.Write("user/bin/check", "#!/usr/bin/python3\nimport shop; print(shop.works)\n")
	b.Env = append(b.Env, "PYTHONUSERBASE="+b.Path("user"))
	onPath(b, "user/bin")
	equal(t, "the answers", printedBy(b, "source: app", breakShop+"export PYTHONPATH=tests; check; python3 -E"+askShop), "False\nFalse\n")
}

func TestWhatAStepInstallsStaysWithItsSandbox(t *testing.T) {
	for _, permissions := range []string{"full", "workspace"} {
		t.Run(permissions, func(t *testing.T) { installsInItsSandbox(t, permissions) })
	}
}

func TestAConfinedStepChangesNoEnvironmentButItsOwn(t *testing.T) {
	b := newBed(t)
	shopIn(b, "venv")
	onPath(b, "venv/bin")
	const prefix = `$(python3 -c 'import sys; print(sys.prefix)')`
	other := strings.TrimSpace(printedBy(b, "source: app", "echo "+prefix))
	for name, c := range map[string]struct{ permissions, script, state string }{
		"its own":                 {"workspace", "touch $own/new", "complete"},
		"its own, read-only":      {"read-only", "touch $own/new", "errored"},
		"reading that":            {"read-only", "python3 -I -c 'import shop'; cat $own/pyvenv.cfg", "complete"},
		"beside its own":          {"workspace", "touch $own/../new", "errored"},
		"the person's":            {"workspace", "touch $BED/venv/new", "errored"},
		"reading another sandbox": {"workspace", "cat " + other + "/pyvenv.cfg", "errored"},
	} {
		plan := fmt.Sprintf("{source: app, permissions: %s, steps: [{run: %q}]}", c.permissions, "own="+prefix+"; "+c.script)
		equal(t, name, b.Plan("run", b.Write("plan.yaml", plan)).State, c.state)
	}
}

func installsInItsSandbox(t *testing.T, permissions string) {
	b := newBed(t)
	b.Shell(".", `mkdir -p app/src app/extra; /usr/bin/python3 -m venv --without-pip --system-site-packages venv
		echo "$BED/app/src" > "$(echo venv/lib/python*/site-packages)/shop.pth"
		printf '[project]\nname = "extra"\nversion = "1"\nscripts = {extra = "extra:main"}\n' > app/extra/pyproject.toml
		echo 'def main(): print("installed")' > app/extra/extra.py`)
	onPath(b, "venv/bin")
	before := b.Tree("venv")
	p := b.Plan("run", b.Write("plan.yaml", "source: app\npermissions: "+permissions+`
steps: [{run: python -m pip install -q --no-index --no-build-isolation -e extra}, {run: extra > said}]`))
	equal(t, "the next step", b.Read(p.Sandbox+"/said"), "installed\n")
	sameTree(t, "the person's environment", b.Tree("venv"), before)
	b.Must("plan", "delete", p.ID, "--yes")
	equal(t, "what is left", b.Shell(b.Home, "find local/python -name pyvenv.cfg"), "")
}

func TestALoginShellsSearchPathsLeadToTheSandbox(t *testing.T) {
	b := newBed(t)
	sshd := b.SSHDFor("box", "bash")
	b.Write(sshd.Home+"/.bash_profile", "export PATH=$HOME/app/bin:$PATH PYTHONPATH=$HOME/app/src")
	b.Write(sshd.Home+"/app/bin/tool", "#!/bin/sh\necho True\n")
	b.Write(sshd.Home+"/app/src/shop.py", "works = True\n")
	b.Shell(sshd.Home, "chown -R --reference=. .")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box"))
	equal(t, "the answers", printedBy(b, "source: ~/app\nterminal: box", breakShop+"sed -i s/True/False/ bin/tool; tool; /usr/bin/python3"+askShop), "False\nFalse\n")
}

func TestARootWithinTheSourceIsNotRedirected(t *testing.T) {
	b := newBed(t)
	sshd := b.SSHD("box")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + "    root: " + b.Path("app/.root") + "\n")
	shopIn(b, "venv")
	equal(t, "the answers", printedBy(b, "source: "+b.Path("app")+"\nterminal: box", breakShop+"$BED/venv/bin/python"+askShop+`
		mkdir lib; echo 'print("found")' > lib/extra.py; PYTHONPATH=$PYTHONPATH:$PWD/lib $BED/venv/bin/python -c 'import extra'`), "False\nfound\n")
}

func TestPythonStartsAsItWouldOutsideAStep(t *testing.T) {
	b := newBed(t)
	shopIn(b, "venv")
	b.Write("own/sitecustomize.py", "print('mine')\n")
	const ask = `$BED/venv/bin/python -W error -c 'import sys, sitecustomize; print(sitecustomize.__file__, [p for p in sys.path if not p.endswith("/src")])'`
	equal(t, "with the system's module", printedBy(b, "source: app", ask), b.Shell(".", ask))
	b.Env = append(b.Env, "PYTHONPATH="+b.Path("own"))
	equal(t, "with a person's", printedBy(b, "source: app", ask), b.Shell(".", "PYTHONPATH=$BED/own "+ask))
	equal(t, "the sandbox", printedBy(b, "source: app", "$BED/venv/bin/python -c pass; find . -type f"), "mine\n./src/shop.py\n")
}

func TestAnIssueImportsItsWorkspaceUnlessItWorksInPlace(t *testing.T) {
	for name, tc := range map[string]struct{ scheme, workdir, want string }{
		"a copy":    {want: "False\n"},
		"a clone":   {scheme: "file://", want: "False\n"},
		"a workdir": {workdir: "shared", want: "True\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b, p := onPlane(t)
			shopIn(b, "venv")
			b.Shell("app", "git init -q; git add -A; git commit -qm first")
			b.Mkdir("shared/src")
			route := "agent: script"
			if tc.workdir != "" {
				route += ", workdir: " + b.Path(tc.workdir)
			}
			hooks := fmt.Sprintf("hooks: {before_run: %q}", breakShop+"$BED/venv/bin/python"+askShop+" > $BED/printed")
			b.Configure(quick + scriptedAgent + "projects:\n" + p.project(route, "source: "+tc.scheme+b.Path("app"), hooks))
			b.Must("project", "setup", p.name)
			b.Server()
			p.started(p.queue("Paint the shed"), 2)
			equal(t, "the answer", b.Read("printed"), tc.want)
		})
	}
}
