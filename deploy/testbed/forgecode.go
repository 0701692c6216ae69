package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// code is the git side of a forge. It is made on first use, since most tests have no need of it.
type code struct {
	once sync.Once
	// source is the server's URL, and clone a bare repository through which people read and push.
	source, clone string
	startsEmpty   bool
}

// StartEmpty implements Forge.
func (f *forge) StartEmpty() { f.code.startsEmpty = true }

// Source implements Forge.
func (f *forge) Source() string {
	f.bed.t.Helper()
	f.code.once.Do(func() {
		f.code.clone = f.bareRepository("clone-")
		f.code.source = f.dialect.createCode()
	})
	return f.code.source
}

func (f *forge) bareRepository(prefix string) string {
	f.bed.t.Helper()
	dir, err := os.MkdirTemp(f.bed.Mkdir("forge"), prefix)
	f.bed.check(err)
	f.git(Maintainer, dir, "", "init", "--quiet", "--bare", "--template=", "--initial-branch="+DefaultBranch)
	return dir
}

// git runs a command that has to succeed, as an account and with no one's config.
func (f *forge) git(by, dir, input string, args ...string) string {
	f.bed.t.Helper()
	var complaint strings.Builder
	cmd := exec.Command("git", append([]string{"-c", "user.name=" + by, "-c", "user.email=" + by + "@example.test", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(input), &complaint
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	for name, value := range f.dialect.gitCredentials(by) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, err := cmd.Output()
	if err != nil {
		f.bed.t.Fatalf("git %q as %s: %v\n%s", args, by, err, &complaint)
	}
	return string(output)
}

// Credentials implements Forge.
func (f *forge) Credentials() map[string]string { return f.dialect.gitCredentials(Bot) }

// fetch brings the clone up to date.
func (f *forge) fetch() {
	f.bed.t.Helper()
	source := f.Source()
	f.git(Maintainer, f.code.clone, "", "fetch", "--quiet", "--prune", source, "+refs/heads/*:refs/heads/*")
}

// tip is the commit at which the clone has a branch; empty if it has none.
func (f *forge) tip(branch string) string {
	f.bed.t.Helper()
	for line := range strings.Lines(f.git(Maintainer, f.code.clone, "", "for-each-ref", "--format=%(objectname) %(refname)")) {
		if commit, ok := strings.CutSuffix(line, " refs/heads/"+branch+"\n"); ok {
			return commit
		}
	}
	return ""
}

// Commit implements Forge.
func (f *forge) Commit(by, branch, path, content string) string {
	f.bed.t.Helper()
	f.fetch()
	parent := f.tip(branch)
	if parent == "" {
		parent = f.tip(DefaultBranch)
	}
	commit := f.writeCommit(by, f.code.clone, parent, path, content)
	f.git(by, f.code.clone, "", "push", "--quiet", f.code.source, commit+":refs/heads/"+branch)
	return commit
}

// writeCommit makes one in a bare repository, and moves no branch. The first has no parent.
func (f *forge) writeCommit(by, dir, parent, path, content string) string {
	f.bed.t.Helper()
	git := func(input string, args ...string) string { return strings.TrimSpace(f.git(by, dir, input, args...)) }
	defer os.Remove(filepath.Join(dir, "index"))
	commit := []string{"commit-tree", "-m", "Write " + path}
	if parent != "" {
		git("", "read-tree", parent)
		commit = append(commit, "-p", parent)
	}
	git("", "update-index", "--add", "--cacheinfo", "100644", git(content, "hash-object", "-w", "--stdin"), path)
	return git("", append(commit, git("", "write-tree"))...)
}

// File implements Forge.
func (f *forge) File(branch, path string) string {
	f.bed.t.Helper()
	f.fetch()
	tip := f.tip(branch)
	if tip == "" || f.git(Maintainer, f.code.clone, "", "ls-tree", tip, "--", path) == "" {
		return ""
	}
	return f.git(Maintainer, f.code.clone, "", "cat-file", "blob", tip+":"+path)
}

// Log implements Forge.
func (f *forge) Log(branch string) []string {
	f.bed.t.Helper()
	f.fetch()
	tip := f.tip(branch)
	if tip == "" {
		return nil
	}
	return strings.Fields(f.git(Maintainer, f.code.clone, "", "rev-list", "--topo-order", tip))
}
