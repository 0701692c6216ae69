package testbed

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	giteaAdmin    = "site-admin"
	giteaPassword = "testbed-password"
)

// Gitea is a private repository on a real Gitea. It implements Forge.
type Gitea struct {
	forge
	giteaServer
	token string
}

// giteaServer has a server's address, and the directory of its repositories.
type giteaServer struct{ url, repositories string }

// Gitea starts a server with the repository team/app. A missing binary fails the test.
func (b *Bed) Gitea() *Gitea {
	b.t.Helper()
	g := b.giteaAt(b.startGitea(), forgeRepo)
	g.signUpAdmin()
	g.createAccounts()
	g.createRepository()
	return g
}

// Another creates a further repository on the same server, with the same accounts, for a subtest's bed.
func (g *Gitea) Another(b *Bed) *Gitea {
	b.t.Helper()
	other := b.giteaAt(g.giteaServer, forgeRepo+"-"+strings.ToLower(rand.Text()[:8]))
	other.token = g.token
	other.createRepository()
	return other
}

func (b *Bed) giteaAt(server giteaServer, repo string) *Gitea {
	g := &Gitea{giteaServer: server}
	g.forge = forge{bed: b, api: server.url + "/api/v1", repo: repo, dialect: g}
	return g
}

// signUpAdmin makes the first account, which Gitea makes its administrator.
func (g *Gitea) signUpAdmin() {
	g.bed.t.Helper()
	client := http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.PostForm(g.url+"/user/sign_up", url.Values{
		"user_name": {giteaAdmin}, "email": {giteaAdmin + "@example.test"}, "password": {giteaPassword}, "retype": {giteaPassword},
	})
	g.bed.check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusSeeOther {
		g.bed.t.Fatalf("signing up at Gitea: %s", response.Status)
	}
}

func (g *Gitea) createAccounts() {
	g.bed.t.Helper()
	type account struct {
		Username           string `json:"username"`
		Email              string `json:"email,omitempty"`
		Password           string `json:"password,omitempty"`
		MustChangePassword bool   `json:"must_change_password"`
	}
	type token struct {
		Name   string   `json:"name"`
		Scopes []string `json:"scopes"`
		Secret string   `json:"sha1,omitempty"`
	}
	for _, name := range []string{Controller, Maintainer, Reviewer, Bot, OtherBot, Outsider, Stranger} {
		g.send(giteaAdmin, http.MethodPost, "/admin/users", account{Username: name, Email: name + "@example.test", Password: giteaPassword})
	}
	g.send(giteaAdmin, http.MethodPost, "/orgs", account{Username: path.Dir(g.repo)})
	wanted := token{Name: "agentsctl", Scopes: []string{"write:issue", "write:repository", "read:user"}}
	g.token = askForge[token](&g.forge, Controller, http.MethodPost, "/users/"+Controller+"/tokens", wanted).Secret
}

// createRepository makes a private one, since anyone who can read a repository can be assigned in it.
func (g *Gitea) createRepository() {
	g.bed.t.Helper()
	type repository struct {
		Name    string `json:"name"`
		Private bool   `json:"private"`
	}
	type access struct {
		Permission string `json:"permission"`
	}
	g.send(giteaAdmin, http.MethodPost, "/orgs/"+path.Dir(g.repo)+"/repos", repository{path.Base(g.repo), true})
	for _, writer := range []string{Controller, Maintainer, Reviewer, Bot, OtherBot} {
		g.send(giteaAdmin, http.MethodPut, g.repoPath()+"/collaborators/"+writer, access{"write"})
	}
	g.send(giteaAdmin, http.MethodPut, g.repoPath()+"/collaborators/"+Outsider, access{"read"})
}

// URL implements Tracker.
func (g *Gitea) URL() string { return g.url }

// Token implements Tracker.
func (g *Gitea) Token() string { return g.token }

// Setting implements Tracker.
func (g *Gitea) Setting(url string) string { return g.setting("gitea", url, g.token) }

// Block implements Tracker.
func (g *Gitea) Block(number, blocker int) {
	g.bed.t.Helper()
	type reference struct {
		Owner string `json:"owner"`
		Repo  string `json:"repo"`
		Index int    `json:"index"`
	}
	g.send(Maintainer, http.MethodPost, g.issuePath(number)+"/dependencies", reference{path.Dir(g.repo), path.Base(g.repo), blocker})
}

// Delete implements Tracker. It takes an administrator.
func (g *Gitea) Delete(number int) {
	g.bed.t.Helper()
	g.send(giteaAdmin, http.MethodDelete, g.issuePath(number), nil)
}

// Notified reports whether an account has a notification about an issue. One that has
// taken no part in the issue gets one only by being mentioned.
func (g *Gitea) Notified(account string, number int) bool {
	g.bed.t.Helper()
	type notification struct {
		Subject struct {
			URL string `json:"url"`
		} `json:"subject"`
	}
	all := askForge[[]notification](&g.forge, account, http.MethodGet, fmt.Sprint(g.repoPath(), "/notifications?all=true&limit=", forgePageLimit), nil)
	return slices.ContainsFunc(all, func(n notification) bool { return strings.HasSuffix(n.Subject.URL, g.issuePath(number)) })
}

func (g *Gitea) signIn(r *http.Request, account string) { r.SetBasicAuth(account, giteaPassword) }

func (g *Gitea) labelKey(label forgeLabel) string { return strconv.FormatInt(label.ID, 10) }

func (g *Gitea) comments(number int) []forgeComment {
	g.bed.t.Helper()
	type markup struct{ Mode, Context, Text string }
	comments := askForge[[]forgeComment](&g.forge, Maintainer, http.MethodGet, g.issuePath(number)+"/comments", nil)
	for i, comment := range comments {
		// Asked outside a repository, Gitea 1.25.5 crashes on a word that looks like a commit.
		comments[i].HTML = string(g.send(Maintainer, http.MethodPost, g.repoPath()+"/markup", markup{"comment", "/" + g.repo, comment.Body}))
	}
	return comments
}
