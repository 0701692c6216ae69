package testbed

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// DefaultBranch is that of every Forge.
const DefaultBranch = "main"

// Forge is a Tracker whose repository has code and pull requests too. The code is made when
// Source or Commit is first called, and starts as one commit on DefaultBranch, with a README.md.
type Forge interface {
	Tracker
	// Repo is owner/name.
	Repo() string
	// Source is a git URL with no credential in it.
	Source() string
	// StartEmpty leaves the repository without its first commit. It must be called before Source.
	StartEmpty()
	// PreReceive has the server run a hook on each push.
	PreReceive(script string)
	// Credentials are environment variables with which git clones Source, and pushes to it as Bot.
	Credentials() map[string]string

	// Commit pushes one that writes a file. A branch that is missing starts from DefaultBranch.
	Commit(by, branch, path, content string) (sha string)
	// File is empty if there is no such file or branch.
	File(branch, path string) string
	// Log is newest first, and empty if there is no such branch.
	Log(branch string) []string
	DeleteBranch(branch string)
	// Protect has the server refuse every push to a branch, which need not exist. Merge still works.
	Protect(branch string)
	// Status takes pending, success, failure or error. The status links to StatusURL.
	Status(commit, context, state, description string)

	// Pulls are in any state, oldest first.
	Pulls() []Pull
	// OpenPull offers a branch for DefaultBranch. Edit and Comment take the number that it returns.
	OpenPull(by, branch, title, body string) int
	// OpenPullFromFork does so for a branch of a fork, which is Outsider's.
	OpenPullFromFork(branch, title, body string) int
	Retarget(number int, base string)
	RequestChanges(by string, number int, body string, remarks ...Remark)
	// Review neither approves nor asks for changes.
	Review(by string, number int, body string, remarks ...Remark)
	Approve(by string, number int)
	// Dismiss dismisses the last review in which an account asked for changes.
	Dismiss(number int, account string)
	// Merge makes a merge commit, and keeps the branch.
	Merge(number int)
	// Squash merges as one new commit, and keeps the branch.
	Squash(number int)
	ClosePull(number int)
	ReopenPull(number int)
}

// Pull is a pull request of a Forge's.
type Pull struct {
	Number      int
	Title, Body string
	// Head is the commit at which Branch is, or was when the pull request ended.
	Branch, Base, Head string
	// State is open, merged or closed.
	State string
	Draft bool
}

// Remark is a reviewer's, on a line of a file as the branch has it.
type Remark struct {
	Path string
	Line int
	Body string
}

// StatusURL is where the status of a context links to.
func StatusURL(context string) string { return "https://ci.example.test/" + context }

type (
	forgePull struct {
		Number             int
		Title, Body, State string
		Draft              bool
		Merged             *time.Time `json:"merged_at"`
		Head, Base         struct{ Label, Ref, SHA string }
	}
	forgePullChange struct {
		Title string `json:"title,omitempty"`
		Body  string `json:"body,omitempty"`
		Head  string `json:"head,omitempty"`
		Base  string `json:"base,omitempty"`
		State string `json:"state,omitempty"`
	}
	// forgeRemark has the line under Gitea's name for it, and under GitHub's.
	forgeRemark struct {
		Path     string `json:"path"`
		Body     string `json:"body"`
		Position int    `json:"new_position"`
		Line     int    `json:"line"`
	}
)

// Repo implements Forge.
func (f *forge) Repo() string { return f.repo }

func (f *forge) pullPath(number int) string { return fmt.Sprint(f.repoPath(), "/pulls/", number) }

// Status implements Forge.
func (f *forge) Status(commit, context, state, description string) {
	f.bed.t.Helper()
	f.send(Maintainer, http.MethodPost, f.repoPath()+"/statuses/"+commit,
		map[string]string{"context": context, "state": state, "description": description, "target_url": StatusURL(context)})
}

// Pulls implements Forge.
func (f *forge) Pulls() (pulls []Pull) {
	f.bed.t.Helper()
	f.Source() // Gitea has no list for a repository that is empty.
	for _, p := range listForge[forgePull](f, f.repoPath()+"/pulls", "state=all") {
		if p.Merged != nil {
			p.State = "merged"
		}
		// Gitea's ref is no longer the branch once that is deleted. GitHub's label starts with the owner.
		branch := p.Head.Label[strings.Index(p.Head.Label, ":")+1:]
		pulls = append(pulls, Pull{p.Number, p.Title, p.Body, branch, p.Base.Ref, p.Head.SHA, p.State, p.Draft})
	}
	slices.SortFunc(pulls, func(a, b Pull) int { return a.Number - b.Number })
	return pulls
}

// OpenPull implements Forge.
func (f *forge) OpenPull(by, branch, title, body string) int {
	f.bed.t.Helper()
	wanted := forgePullChange{Title: title, Body: body, Head: branch, Base: DefaultBranch}
	return askForge[forgePull](f, by, http.MethodPost, f.repoPath()+"/pulls", wanted).Number
}

// Retarget implements Forge.
func (f *forge) Retarget(number int, base string) {
	f.bed.t.Helper()
	f.send(Maintainer, http.MethodPatch, f.pullPath(number), forgePullChange{Base: base})
}

// ClosePull implements Forge.
func (f *forge) ClosePull(number int) {
	f.bed.t.Helper()
	f.send(Maintainer, http.MethodPatch, f.pullPath(number), forgePullChange{State: "closed"})
}

// ReopenPull implements Forge.
func (f *forge) ReopenPull(number int) {
	f.bed.t.Helper()
	f.send(Maintainer, http.MethodPatch, f.pullPath(number), forgePullChange{State: "open"})
}

// RequestChanges implements Forge.
func (f *forge) RequestChanges(by string, number int, body string, remarks ...Remark) {
	f.bed.t.Helper()
	f.review(by, number, "REQUEST_CHANGES", body, remarks)
}

// Review implements Forge.
func (f *forge) Review(by string, number int, body string, remarks ...Remark) {
	f.bed.t.Helper()
	f.review(by, number, "COMMENT", body, remarks)
}

func (f *forge) review(by string, number int, event, body string, remarks []Remark) {
	f.bed.t.Helper()
	review := struct {
		Event    string        `json:"event"`
		Body     string        `json:"body"`
		Comments []forgeRemark `json:"comments,omitempty"`
	}{Event: event, Body: body}
	for _, remark := range remarks {
		review.Comments = append(review.Comments, forgeRemark{remark.Path, remark.Body, remark.Line, remark.Line})
	}
	f.send(by, http.MethodPost, f.pullPath(number)+"/reviews", review)
}

// dismissalPath is that for the last of an account's reviews which is in a state.
func (f *forge) dismissalPath(number int, account, state string) string {
	f.bed.t.Helper()
	type review struct {
		ID    int64
		User  forgeUser
		State string
	}
	for _, r := range slices.Backward(listForge[review](f, f.pullPath(number)+"/reviews")) {
		if r.User.Login == account && r.State == state {
			return fmt.Sprint(f.pullPath(number), "/reviews/", r.ID, "/dismissals")
		}
	}
	f.bed.t.Fatalf("%s has asked for no changes to pull request %d", account, number)
	return ""
}
