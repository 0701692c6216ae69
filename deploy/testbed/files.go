package testbed

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Shell runs a script in a directory of the bed, and returns what it printed. Any of its
// commands that fails, fails the test. Git there has an identity, and starts nothing in the background.
func (b *Bed) Shell(dir, script string) string {
	b.t.Helper()
	if !b.Exists("home/.gitconfig") {
		b.Write("home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n")
	}
	return b.Spawn("sh", "-ec", `mkdir -p "$0"; cd "$0"; umask 022; `+script, b.Path(dir)).Succeed().Stdout
}

// Tree describes each path under a directory on a line: its name, kind, mode and content.
func (b *Bed) Tree(dir string) string {
	b.t.Helper()
	var tree strings.Builder
	b.check(filepath.Walk(b.Path(dir), func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		fmt.Fprintf(&tree, "%q %s %.4x %s\n", strings.TrimPrefix(path, b.Path(dir)), info.Mode(), sha256.Sum256(content), target)
		return err
	}))
	return tree.String()
}

// Size returns the bytes of all files under a directory.
func (b *Bed) Size(dir string) (size int64) {
	b.t.Helper()
	b.check(filepath.Walk(b.Path(dir), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return err
	}))
	return size
}

// GoSource makes dir a repository of Go's own source, with one commit, and returns its path.
func (b *Bed) GoSource(dir string) string {
	b.t.Helper()
	b.Shell(dir, `cp -RL "$(go env GOROOT)/src/." .; chmod -R u+w .; git init -q; git add -A; git commit -qm "Go's source"; git repack -adq`)
	return b.Path(dir)
}
