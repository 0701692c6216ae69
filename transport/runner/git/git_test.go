//go:build unix

package git_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/git"
)

// world is a directory with a home of its own, in which git has no identity.
type world struct {
	*testing.T
	git.Git
	top string
}

func newWorld(t *testing.T) world {
	t.Parallel()
	top := t.TempDir()
	w := world{T: t, top: top, Git: git.Git{Env: []string{
		"PATH=" + filepath.Join(top, "bin") + ":" + os.Getenv("PATH"), "HOME=" + filepath.Join(top, "home"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + top,
	}}}
	w.sh(".", "mkdir home; script bin/git-lfs 'exit 1'") // So the tests do the same whether or not that is installed.
	return w
}

func (w world) at(name string) string { return filepath.Join(w.top, name) }

const prelude = `
git() { command git -c user.name=step -c user.email=step@example.com -c init.defaultBranch=main -c protocol.file.allow=always -c maintenance.auto=false \
	-c commit.gpgsign=false "$@"; }
put() { for f; do case $f in */*) mkdir -p "./${f%/*}";; esac; echo "$f" >>"./$f"; done; }
ignore() { printf '%s\n' "$@" >>.gitignore; }
commit() { git add -A; git commit -q --allow-empty -m "${1:-work}"; }
repo() { git init -q --template= "$1"; (cd "$1"; put file; commit); }
script() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }
`

// sh runs a script as a user or a step would, and returns what it printed.
func (w world) sh(dir, script string) string {
	w.Helper()
	var said strings.Builder
	cmd := exec.Command("/bin/sh", "-ec", prelude+script)
	cmd.Dir, cmd.Env, cmd.Stderr = w.at(dir), append(slices.Clone(w.Env), "TOP="+w.top), &said
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, &said)
	}
	return strings.TrimSpace(string(out))
}

func (w world) equal(what, got, want string) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (w world) fails(err error, saying string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), saying) {
		w.Errorf("got the error %v, want one that says %q", err, saying)
	}
}

// readsOnly returns a check that dirs are as they are now, and that no scratch is left.
func (w world) readsOnly(dirs ...string) func() {
	read := func() map[string]string {
		files := map[string]string{}
		for _, dir := range dirs {
			_ = filepath.WalkDir(w.at(dir), func(at string, entry fs.DirEntry, err error) error {
				if err == nil {
					content, _ := os.ReadFile(at)
					files[at] = entry.Type().String() + string(content)
				}
				return nil
			})
		}
		return files
	}
	before := read()
	return func() {
		w.Helper()
		for at, content := range read() {
			if before[at] != content {
				w.Errorf("%s was written", at)
			}
			delete(before, at)
		}
		for at := range before {
			w.Errorf("%s was removed", at)
		}
		if _, err := os.Lstat(w.at("scratch")); err == nil {
			w.Error("the scratch is left behind")
		}
	}
}

// Changes are written as "+added ~modified -removed".
var actions = map[byte]checkpoint.Action{'+': checkpoint.Added, '~': checkpoint.Modified, '-': checkpoint.Removed}

func parse(text string) (changes []checkpoint.Change) {
	for _, word := range strings.FieldsFunc(text, func(c rune) bool { return c == ' ' }) {
		changes = append(changes, checkpoint.Change{Action: actions[word[0]], Path: checkpoint.Path(word[1:])})
	}
	return changes
}

func join(paths []checkpoint.Path) string {
	var words []string
	for _, at := range paths {
		words = append(words, string(at))
	}
	return strings.Join(words, " ")
}

func skipAsRoot(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads everything")
	}
}

func TestHeadIsEmptyUntilThereIsACommit(t *testing.T) {
	w := newWorld(t)
	want := w.sh(".", "repo full; git init -q empty; mkdir full/plain; git -C full rev-parse HEAD")
	for dir, want := range map[string]string{"full": want, "empty": ""} {
		if got, err := w.Head(t.Context(), w.at(dir)); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", dir, got, err, want)
		}
	}
	_, err := w.Head(t.Context(), w.at("full/plain"))
	w.fails(err, "not a git repository")
}
