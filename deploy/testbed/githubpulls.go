package testbed

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
)

var _ Forge = (*GitHub)(nil)

// refuseProtected is a hook that refuses a push to any branch which has a line in the file "protected".
const refuseProtected = `#!/bin/sh
while read -r _ _ ref; do
	if grep -qxF "$ref" protected; then
		echo "error: GH006: Protected branch update failed for $ref." >&2
		exit 1
	fi
done
`

func (g *GitHub) createCode() string {
	g.bed.t.Helper()
	dir := g.bareRepository("server-")
	g.git(Maintainer, dir, "", "config", "receive.autoGC", "false")
	if !g.code.startsEmpty {
		g.git(Maintainer, dir, "", "update-ref", "HEAD", g.writeCommit(Maintainer, dir, "", "README.md", readme))
	}
	g.Fake.KeepCode(g.repo, dir)
	return "file://" + dir
}

// gitCredentials are none: whoever can reach the directory can push.
func (g *GitHub) gitCredentials(string) map[string]string { return map[string]string{} }

// PreReceive implements Forge.
func (g *GitHub) PreReceive(script string) {
	g.bed.t.Helper()
	g.bed.Write(g.codeDir()+"/hooks/pre-receive", script)
}

func (g *GitHub) codeDir() string { return strings.TrimPrefix(g.Source(), "file://") }

// DeleteBranch implements Forge.
func (g *GitHub) DeleteBranch(branch string) {
	g.bed.t.Helper()
	g.send(Maintainer, http.MethodDelete, g.repoPath()+"/git/refs/heads/"+branch, nil)
}

// Protect implements Forge.
func (g *GitHub) Protect(branch string) {
	g.bed.t.Helper()
	list := filepath.Join(g.codeDir(), "protected")
	g.bed.Write(list, fmt.Sprintf("%srefs/heads/%s\n", g.bed.Read(list), branch))
	g.bed.Write(filepath.Join(g.codeDir(), "hooks/pre-receive"), refuseProtected)
}

// OpenPullFromFork implements Forge.
func (g *GitHub) OpenPullFromFork(branch, title, body string) int {
	return g.Fake.OpenFromFork(g.repo, Outsider, branch, title, body)
}

// Approve implements Forge.
func (g *GitHub) Approve(by string, number int) {
	g.bed.t.Helper()
	g.review(by, number, "APPROVE", "", nil)
}

// Dismiss implements Forge.
func (g *GitHub) Dismiss(number int, account string) {
	g.bed.t.Helper()
	g.send(Maintainer, http.MethodPut, g.dismissalPath(number, account, "CHANGES_REQUESTED"), map[string]string{"message": "Not needed."})
}

// Merge implements Forge.
func (g *GitHub) Merge(number int) {
	g.bed.t.Helper()
	g.send(Maintainer, http.MethodPut, g.pullPath(number)+"/merge", struct{}{})
}

// Squash implements Forge.
func (g *GitHub) Squash(number int) {
	g.bed.t.Helper()
	g.send(Maintainer, http.MethodPut, g.pullPath(number)+"/merge", map[string]string{"merge_method": "squash"})
}
