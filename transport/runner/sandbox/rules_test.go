//go:build unix

package sandbox_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentsctl/transport/runner/sandbox"
)

const listFiles = "find . -name .git -prune -o ! -type d -print | cut -c3- | LC_ALL=C sort | xargs"

func TestAStrayRepositoryDoesNotLiftTheRulesAroundIt(t *testing.T) {
	top := t.TempDir()
	sh(t, top, `repo .; printf '.env\n*.gen\n' > .gitignore; mkdir -p web/deep api new; touch web/a web/deep/a web/kept.gen api/a; git add -Af; git commit -qm two
		git init -q web; git init -q web/deep; mkdir api/.git new/.git; echo own > web/.git/info/exclude; repo apart
		touch .env web/.env web/deep/.env web/own api/.env new/.env new/a apart/its.gen`)
	for inner, want := range map[string]string{
		".":   ".gitignore apart/its.gen apart/tracked api/a new/a tracked web/a web/deep/a web/kept.gen\n",
		"api": "a\n",
	} {
		box := filepath.Join(t.TempDir(), "box")
		copyTo(t, sandbox.Maker{Env: env, ForAnotherMachine: true}, filepath.Join(top, inner), box)
		if got := sh(t, box, listFiles); got != want {
			t.Errorf("%s: got %q, want %q", inner, got, want)
		}
	}
}

func TestBuildsThatNameTheSourceAreLeftOut(t *testing.T) {
	source, box := t.TempDir(), filepath.Join(t.TempDir(), "box")
	sh(t, source, `mkdir -p CMakeFiles lib/CMakeFiles ninja/CMakeFiles build/meson-private
		for dir in . lib; do (cd $dir; touch CMakeLists.txt x.c Makefile cmake_install.cmake CMakeFiles/progress.marks); done
		touch CMakeCache.txt build/build.ninja; cd ninja; touch CMakeLists.txt Makefile build.ninja CMakeFiles/rules.ninja`)
	copyTo(t, sandbox.Maker{Env: env}, source, box)
	if got, want := sh(t, box, listFiles), "CMakeLists.txt lib/CMakeLists.txt lib/x.c ninja/CMakeLists.txt ninja/Makefile x.c\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACopyRunsItsOwnHooks(t *testing.T) {
	source, box := t.TempDir(), filepath.Join(t.TempDir(), "box")
	sh(t, source, `repo .; repo inner; mkdir hooks; printf '#!/bin/sh\necho ran >> "$(dirname "$0")/log"\n' > hooks/pre-commit; chmod +x hooks/pre-commit
		for dir in . inner; do git -C $dir config core.hooksPath "$PWD/hooks"; done`)
	before := look(t, source)
	copyTo(t, sandbox.Maker{Env: env}, source, box)
	if got := sh(t, box, "for dir in . inner; do git -C $dir commit -q --allow-empty -m two; done; cat hooks/log"); got != "ran\nran\n" {
		t.Errorf("got %q", got)
	}
	expectSame(t, look(t, source), before)
	if sandbox.StandsAlone(source, ".git") {
		t.Error("an upload would send the setting as it is")
	}
}

// Each list of patterns has a directory of its own, so that git is asked once.
func TestRarePatternsMeanWhatTheyDoToGit(t *testing.T) {
	lists := []string{".env***", "b**/.env", "?", "??", "[!a]", "[é][é]", "***/x", "a/***", "[[:nope:]]", "[a-", `x\`}
	pieces := []string{"a", "b", "x", "/", "/", "*", "/**/", "?", ".env", "[a-x]", "[!a]", "[]]", "[a-]", "[[:alpha:]]", `\`, " ", "{x}", "é", `\[`, "]", "\n!"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var list strings.Builder
		for range 1 + random.IntN(4) {
			list.WriteString(pieces[random.IntN(len(pieces))])
		}
		lists = append(lists, list.String())
	}
	top := t.TempDir()
	files := []string{"x", ".env", "é", "]", "{x}", "a/x", "a/b/x", "b/.env", "bb/.env"}
	for n, list := range lists {
		dir := filepath.Join(top, fmt.Sprint(n))
		for _, file := range files {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
			must(t, os.WriteFile(filepath.Join(dir, file), nil, 0o644))
		}
		must(t, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte(list+"\n"), 0o644))
	}
	sent := strings.Split(sh(t, top, "git init -q; git ls-files -oz --exclude-standard"), "\x00")
	selection, err := sandbox.Maker{Env: env, ForAnotherMachine: true}.Select(t.Context(), top)
	must(t, err)
	omitted := selection.Paths()
	for n, list := range lists {
		for _, file := range files {
			at, goes := fmt.Sprintf("%d/%s", n, file), true
			for above := at; above != "."; above = filepath.Dir(above) {
				goes = goes && !omitted[above]
			}
			if goes != slices.Contains(sent, at) {
				t.Errorf("with %q, %q goes: %t", list, file, goes)
			}
		}
	}
}
