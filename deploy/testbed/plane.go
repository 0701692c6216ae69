package testbed

import (
	"fmt"
	"html"
	"net/http/httptest"
	"strings"
	"time"

	"agentsctl/deploy/testbed/planefake"
)

// Plane is a Tracker on a fake Plane: project GW of workspace acme.
type Plane struct {
	// Server and Project are for what only Plane does. The rate limit is out of reach until
	// Server.SetRateLimit(planefake.RealRateLimit), and Server.Requests has every request.
	Server  *planefake.Server
	Project *planefake.Project

	bed                   *Bed
	url, token, tokenFile string
	users                 map[string]*planefake.User
}

var _ Tracker = (*Plane)(nil)

var planeStates = map[string]string{
	"backlog": "Backlog", "todo": "Todo", "in_progress": "In Progress", "review": "Review", "waiting": "Waiting", "done": "Done",
}

// Plane starts one. An account is a user's display name, and its email is the same at example.test.
func (b *Bed) Plane() *Plane {
	b.t.Helper()
	p := &Plane{Server: planefake.New("acme"), bed: b, users: map[string]*planefake.User{}}
	p.Server.SetRateLimit(1_000_000)
	p.Project = p.Server.AddProject("GW")
	for account, role := range map[string]planefake.Role{
		Maintainer: planefake.Admin, Outsider: planefake.Guest, Controller: planefake.Member,
		Reviewer: planefake.Member, Bot: planefake.Member, OtherBot: planefake.Member, Stranger: planefake.Member,
	} {
		p.users[account] = p.Server.AddUser(account, account+"@example.test", role)
		if account != Stranger {
			p.Project.Join(p.users[account])
		}
	}
	p.users[Controller].SetZone(time.FixedZone("", 8*60*60)) // So that times compared as text come out wrong.
	server := httptest.NewServer(p.Server)
	b.t.Cleanup(server.Close)
	p.url, p.token = server.URL, p.users[Controller].NewKey()
	p.tokenFile = b.Write("plane-"+p.Project.ID[:8]+".token", p.token+"\n")
	return p
}

// URL implements Tracker.
func (p *Plane) URL() string { return p.url }

// Token implements Tracker.
func (p *Plane) Token() string { return p.token }

// Setting implements Tracker.
func (p *Plane) Setting(url string) string {
	return fmt.Sprintf("{kind: plane, url: %q, workspace: acme, project: GW, token_file: %q}", url, p.tokenFile)
}

// User returns an account's.
func (p *Plane) User(account string) *planefake.User {
	p.bed.t.Helper()
	if p.users[account] == nil {
		p.bed.t.Fatalf("Plane has no account %q", account)
	}
	return p.users[account]
}

func (p *Plane) item(number int) *planefake.Item {
	p.bed.t.Helper()
	item := p.Project.Item(number)
	if item == nil {
		p.bed.t.Fatalf("Plane has no issue %d", number)
	}
	return item
}

// Create implements Tracker.
func (p *Plane) Create(by, title, description string) int {
	return p.Project.Create(p.User(by), title, typedInPlane(description)).Number
}

// Seed quickly opens n issues in a state, as if that had been done a day ago.
func (p *Plane) Seed(n int, state string) {
	p.bed.t.Helper()
	p.bed.check(p.Project.Seed(p.User(Maintainer), n, planeStates[state]))
}

// Edit implements Tracker.
func (p *Plane) Edit(by string, number int, title, description string) {
	p.item(number).Edit(p.User(by), title, typedInPlane(description))
}

// Comment implements Tracker.
func (p *Plane) Comment(by string, number int, text string) {
	p.item(number).Comment(p.User(by), typedInPlane(text))
}

// Move implements Tracker.
func (p *Plane) Move(number int, state string) {
	p.bed.t.Helper()
	p.bed.check(p.item(number).Move(p.User(Maintainer), planeStates[state]))
}

// Assign implements Tracker.
func (p *Plane) Assign(number int, accounts ...string) {
	var users []*planefake.User
	for _, account := range accounts {
		users = append(users, p.User(account))
	}
	p.item(number).Assign(p.User(Maintainer), users...)
}

// Label implements Tracker.
func (p *Plane) Label(number int, names ...string) { p.item(number).Label(names...) }

// Prioritize implements Tracker.
func (p *Plane) Prioritize(number int, priority string) {
	p.item(number).Prioritize(p.User(Maintainer), priority)
}

// Block implements Tracker.
func (p *Plane) Block(number, blocker int) { p.item(number).BlockedBy(p.item(blocker)) }

// Delete implements Tracker.
func (p *Plane) Delete(number int) { p.item(number).Delete() }

// Item implements Tracker.
func (p *Plane) Item(number int) Item {
	view := p.item(number).View()
	item := Item{State: view.State, Assignees: view.Assignees}
	for state, name := range planeStates {
		if name == view.State {
			item.State = state
		}
	}
	for _, c := range view.Comments {
		item.Comments = append(item.Comments, Comment{Author: c.Author, Source: c.HTML, HTML: c.HTML, Text: p.bed.visibleText(planeLines.Replace(c.HTML))})
	}
	return item
}

// typedInPlane is what Plane's editor makes of plain text.
func typedInPlane(text string) string {
	return "<p>" + strings.NewReplacer("\n\n", "</p><p>", "\n", "<br>").Replace(html.EscapeString(text)) + "</p>"
}

// planeLines puts in the line breaks that a browser would show.
var planeLines = strings.NewReplacer("<br>\n", "\n", "<br>", "\n", "</p><p>", "</p>\n\n<p>")
