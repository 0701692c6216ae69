//go:build unix

package sandbox_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/sandbox"
)

// prelude defines `repo DIR`, which makes a repository with one commit.
const prelude = `repo() { git init -q -b main --template= "$1"; echo one >"$1/tracked"; git -C "$1" add .; git -C "$1" commit -qm one; }
`

var env = []string{
	"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=protocol.file.allow", "GIT_CONFIG_VALUE_0=always",
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", prelude+script)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func copyTo(t *testing.T, maker sandbox.Maker, source, dir string) {
	t.Helper()
	_, err := maker.Copy(t.Context(), source, dir)
	must(t, err)
}

// look describes every path under dir.
func look(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, dir)
		switch info.Mode().Type() {
		case fs.ModeSymlink:
			all[name], err = os.Readlink(path)
		case 0:
			var data []byte
			data, err = os.ReadFile(path)
			all[name] = fmt.Sprintf("%v %d %.8x", info.Mode(), info.ModTime().UnixNano(), sha256.Sum256(data))
		default:
			all[name] = info.Mode().String()
		}
		return err
	}))
	return all
}

func expectSame(t *testing.T, got, want map[string]string) {
	t.Helper()
	either := maps.Clone(got)
	maps.Copy(either, want)
	for name := range either {
		if got[name] != want[name] {
			t.Errorf("%s is %q, want %q", name, got[name], want[name])
		}
	}
}

func TestACopyIsTheSourceAsItStands(t *testing.T) {
	source, box := t.TempDir(), filepath.Join(t.TempDir(), "box")
	t.Cleanup(func() { must(t, disk.RemoveAll(source)); must(t, disk.RemoveAll(box)) })
	sh(t, source, `repo .; echo staged >tracked; git add tracked; echo edited >tracked
		echo ignored >.gitignore; echo x >ignored; echo x >untracked; chmod 751 untracked
		mkdir empty locked; echo x >locked/file; chmod 400 locked/file; chmod 555 locked
		ln -s tracked relative; ln -s "$PWD/locked" absolute; ln -s nowhere dangling; mkfifo pipe`)
	want := look(t, source)
	copyTo(t, sandbox.Maker{Env: env}, source, box)
	expectSame(t, look(t, source), want)
	delete(want, "/pipe")
	want["/absolute"] = "locked" // It must not lead back to the source.
	expectSame(t, look(t, box), want)
}

func TestACopyIsARepositoryOfItsOwn(t *testing.T) {
	const submodule = "repo lib; repo %[1]s; git -C %[1]s submodule -q add ../lib sub; git -C %[1]s commit -qm sub; "
	// Each script makes `source`. The test works in its directory `inner`.
	for name, c := range map[string]struct{ script, inner string }{
		"linked worktree":        {"repo main; git -C main worktree add -q ../source; echo x >main/other; git -C main add other", "."},
		"worktree of a bare one": {"repo main; git clone -q --bare main bare; git -C bare worktree add -q ../source", "."},
		"main worktree":          {"repo source; git -C source worktree add -q ../linked", "."},
		"worktree inside":        {"repo source; git -C source worktree add -q linked", "linked"},
		"with a submodule":       {fmt.Sprintf(submodule, "source"), "sub"},
		"itself a submodule":     {fmt.Sprintf(submodule, "super") + "ln -s super/sub source", "."},
		"submodule of a worktree": {
			fmt.Sprintf(submodule, "main") + "git -C main worktree add -q ../source; git -C source submodule -q update --init", "sub",
		},
		"shared clone":           {"repo main; git clone -q --shared main middle; git clone -q --shared middle source", "."},
		"separate git directory": {"repo source; git -C source init -q --separate-git-dir ../elsewhere", "."},
		"links in .git": {`repo main; mkdir -p source/.git; cp main/.git/HEAD source/.git
			for name in objects refs config logs packed-refs; do ln -s "$PWD/main/.git/$name" source/.git/$name; done
			git -C source checkout -qf`, "."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const state = "git status --porcelain --branch; git log --format=%H"
			originals, box := t.TempDir(), filepath.Join(t.TempDir(), "box")
			source, inner := filepath.Join(originals, "source"), filepath.Join(box, c.inner)
			sh(t, originals, c.script)
			want := sh(t, filepath.Join(source, c.inner), "echo staged >new; git add new; echo edited >tracked; "+state)
			before := look(t, originals)

			copyTo(t, sandbox.Maker{Env: env}, source, box)
			if got := sh(t, inner, state); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
			sh(t, inner, "git commit -qam two; git branch extra; git config some.key value; git worktree repair")
			expectSame(t, look(t, originals), before)

			// Only with the originals gone would reading from them show.
			must(t, disk.RemoveAll(originals))
			sh(t, inner, "git fsck --full; git diff --exit-code HEAD")
			sh(t, box, "git fsck --full; git status")
		})
	}
}

func TestACloneHasWhatWasCommittedWithItsSubmodules(t *testing.T) {
	originals, box := t.TempDir(), filepath.Join(t.TempDir(), "box")
	sh(t, originals, "repo lib; repo source; cd source; git submodule -q add ../lib sub; git commit -qm sub; echo edited >tracked")
	maker := sandbox.Maker{Env: env}
	must(t, maker.Clone(t.Context(), "file://"+originals+"/source", "", box))
	if got := sh(t, box, "cat tracked sub/tracked; git status --porcelain"); got != "one\none\n" {
		t.Errorf("got %q", got)
	}
	if err := maker.Clone(t.Context(), "file://"+originals+"/missing", "", box+"2"); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Errorf("got %v, want git's own words", err)
	}
}

func TestOmittedDirectoriesAreLeftOut(t *testing.T) {
	source := t.TempDir()
	sh(t, source, "mkdir -p root/workspaces src/root; touch root/state src/root/kept")
	root := filepath.Join(source, "root")
	// The copy is written inside the source, so without Omit it would copy itself.
	maker, box := sandbox.Maker{Env: env, Omit: []string{root, filepath.Join(source, "absent")}}, filepath.Join(root, "workspaces", "box")
	copyTo(t, maker, source, box)
	if got := sh(t, box, "find ."); got != ".\n./src\n./src/root\n./src/root/kept\n" {
		t.Errorf("got %q", got)
	}
	if _, err := maker.Copy(t.Context(), root, box+"2"); err == nil || !strings.Contains(err.Error(), "its own data") {
		t.Errorf("copying the omitted directory itself: got %v", err)
	}
}

func TestACopyForAnotherMachineHasWhatGitWouldAdd(t *testing.T) {
	const tree = `mkdir -p a/b/c logs deep/logs out/keep Upper 'sp ace' only; ln -s a linked
		for dir in . a a/b a/b/c logs deep/logs out out/keep Upper 'sp ace'; do touch "$dir/x.o" "$dir/x.c" "$dir/#x" "$dir/keep.o"; done; touch only/x.o
		`
	for name, c := range map[string]struct{ script, inner string }{
		"patterns":           {`printf '*.o\n!keep.o\n/logs/\nout/*\n!out/keep\na/**/c\n\\#x\nsp\\ ace/x.c\nlinked/\n' > .gitignore`, "."},
		"nested files":       {`echo '*.o' > .gitignore; printf '!x.o\n/x.c\n' > a/.gitignore; echo '*' > a/b/.gitignore`, "."},
		"a closed parent":    {`printf 'out/\n!out/keep/x.c\n' > .gitignore; git add -f out/x.c`, "."},
		"a file of Windows'": {`printf '\357\273\277logs\r\n*.o\r\n' > .gitignore`, "."},
		"any case":           {`git config core.ignoreCase true; printf 'upper/\n*.O\n' > .gitignore`, "."},
		"precedence":         {`printf '*.c\n*.o\n' > .git/mine; git config core.excludesFile "$PWD/.git/mine"; mkdir .git/info; echo '!*.c' > .git/info/exclude; echo '!keep.o' > .gitignore`, "."},
		"a subdirectory":     {`printf '/a/b/x.c\n*.o\n' > .gitignore; echo /b/c/ > a/.gitignore; git add -f a/b/x.o`, "a/b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top, box := t.TempDir(), filepath.Join(t.TempDir(), "box")
			sh(t, top, "repo .; "+tree+c.script)
			source := filepath.Join(top, c.inner)
			want := sh(t, source, "git ls-files --cached --others --exclude-standard | sort")
			copyTo(t, sandbox.Maker{Env: env, ForAnotherMachine: true}, source, box)
			if got := sh(t, box, "find . -name .git -prune -o ! -type d -print | cut -c3- | sort"); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}
