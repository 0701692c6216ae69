package testbed

import (
	"encoding/base64"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
)

var _ Forge = (*Gitea)(nil)

const readme = "# app\n"

// createCode goes through the API. After a push, Gitea would take the repository to be empty for a while yet.
func (g *Gitea) createCode() string {
	g.bed.t.Helper()
	if !g.code.startsEmpty {
		g.send(Maintainer, http.MethodPost, g.repoPath()+"/contents/README.md",
			map[string]string{"branch": DefaultBranch, "content": base64.StdEncoding.EncodeToString([]byte(readme))})
	}
	return g.url + "/" + g.repo + ".git"
}

func (g *Gitea) gitCredentials(account string) map[string]string {
	return map[string]string{
		"GIT_CONFIG_COUNT":   "1",
		"GIT_CONFIG_KEY_0":   "http." + g.url + "/.extraHeader",
		"GIT_CONFIG_VALUE_0": "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(account+":"+giteaPassword)),
	}
}

// PreReceive implements Forge. Gitea runs the hooks in this directory beside its own.
func (g *Gitea) PreReceive(script string) {
	g.bed.t.Helper()
	g.bed.check(os.WriteFile(filepath.Join(g.repositories, g.repo+".git", "hooks", "pre-receive.d", "policy"), []byte(script), 0o755))
}

// DeleteBranch implements Forge.
func (g *Gitea) DeleteBranch(branch string) {
	g.bed.t.Helper()
	g.send(Maintainer, http.MethodDelete, g.repoPath()+"/branches/"+branch, nil)
}

// Protect implements Forge.
func (g *Gitea) Protect(branch string) {
	g.bed.t.Helper()
	g.Source()
	g.send(giteaAdmin, http.MethodPost, g.repoPath()+"/branch_protections", map[string]string{"rule_name": branch})
}

// OpenPullFromFork implements Forge. It can be called once.
func (g *Gitea) OpenPullFromFork(branch, title, body string) int {
	g.bed.t.Helper()
	file := map[string]string{"branch": DefaultBranch, "new_branch": branch, "content": base64.StdEncoding.EncodeToString([]byte(title))}
	if len(g.Log(branch)) > 0 {
		file["branch"] = branch // A fork starts with every branch.
	}
	g.send(Outsider, http.MethodPost, g.repoPath()+"/forks", struct{}{})
	g.send(Outsider, http.MethodPost, "/repos/"+Outsider+"/"+path.Base(g.repo)+"/contents/forked", file)
	return g.OpenPull(Outsider, Outsider+":"+branch, title, body)
}

// Approve implements Forge.
func (g *Gitea) Approve(by string, number int) {
	g.bed.t.Helper()
	g.review(by, number, "APPROVED", "", nil)
}

// Dismiss implements Forge. It takes an administrator.
func (g *Gitea) Dismiss(number int, account string) {
	g.bed.t.Helper()
	g.send(giteaAdmin, http.MethodPost, g.dismissalPath(number, account, "REQUEST_CHANGES"), map[string]string{"message": "Not needed."})
}

// Merge implements Forge.
func (g *Gitea) Merge(number int) {
	g.bed.t.Helper()
	g.merge(number, "merge")
}

// Squash implements Forge.
func (g *Gitea) Squash(number int) {
	g.bed.t.Helper()
	g.merge(number, "squash")
}

// merge is turned away until Gitea has looked for conflicts, which it does after every push.
func (g *Gitea) merge(number int, method string) {
	g.bed.t.Helper()
	var status int
	var reply []byte
	defer func() {
		if status != http.StatusOK {
			g.bed.t.Logf("Gitea's last answer: %d %s", status, reply)
		}
	}()
	g.bed.Until("Gitea merges the pull request", func() bool {
		status, reply = g.try(Maintainer, http.MethodPost, g.pullPath(number)+"/merge", map[string]string{"Do": method})
		if status != http.StatusOK && !tooEarly.Match(reply) {
			g.bed.t.Fatalf("merging pull request %d: %d\n%s", number, status, reply)
		}
		return status == http.StatusOK
	})
}

var tooEarly = regexp.MustCompile(`(?i)try again later|out of date`)
