package testbed

import (
	"net/http"
	"net/http/httptest"
	"net/url"

	"agentsctl/deploy/testbed/githubfake"
)

// GitHub is a private repository on a fake Enterprise Server. It implements Forge.
type GitHub struct {
	forge
	// Fake has the log of requests, the rate limits and the clock. People's requests are in its log too.
	Fake   *githubfake.Server
	url    string
	tokens map[string]string
}

// GitHub starts a server with the repository team/app.
func (b *Bed) GitHub() *GitHub {
	fake := githubfake.New()
	server := httptest.NewServer(fake)
	b.t.Cleanup(server.Close)
	g := &GitHub{Fake: fake, url: server.URL, tokens: map[string]string{}}
	g.forge = forge{bed: b, api: server.URL + githubfake.Prefix, repo: forgeRepo, dialect: g}
	fake.AddRepository(g.repo)
	admit := func(role githubfake.Role, logins ...string) {
		for _, login := range logins {
			g.tokens[login] = fake.AddAccount(login)
			fake.Grant(g.repo, login, role)
		}
	}
	admit(githubfake.Write, Controller, Maintainer, Reviewer, Bot, OtherBot)
	admit(githubfake.Read, Outsider)
	admit(githubfake.None, Stranger)
	return g
}

// URL implements Tracker.
func (g *GitHub) URL() string { return g.url }

// Token implements Tracker.
func (g *GitHub) Token() string { return g.tokens[Controller] }

// Setting implements Tracker.
func (g *GitHub) Setting(url string) string {
	return g.setting("github", url+githubfake.Prefix, g.Token())
}

// Block implements Tracker.
func (g *GitHub) Block(number, blocker int) {
	g.bed.t.Helper()
	type reference struct {
		ID int64 `json:"issue_id"`
	}
	g.send(Maintainer, http.MethodPost, g.issuePath(number)+"/dependencies/blocked_by", reference{g.issue(blocker).ID})
}

// Delete implements Tracker.
func (g *GitHub) Delete(number int) { g.Fake.Delete(g.repo, number) }

// Transfer moves an issue to a new repository, which the controller can write to as well.
func (g *GitHub) Transfer(number int, to string) {
	g.Fake.AddRepository(to)
	g.Fake.Grant(to, Controller, githubfake.Write)
	g.Fake.Transfer(g.repo, number, to)
}

func (g *GitHub) signIn(r *http.Request, account string) {
	r.Header.Set("Authorization", "Bearer "+g.tokens[account])
	r.Header.Set("Accept", "application/vnd.github.full+json")
}

func (g *GitHub) labelKey(label forgeLabel) string { return url.PathEscape(label.Name) }

func (g *GitHub) comments(number int) []forgeComment {
	g.bed.t.Helper()
	return listForge[forgeComment](&g.forge, g.issuePath(number)+"/comments")
}
