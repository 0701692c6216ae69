package testbed

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

const (
	forgeRepo      = "team/app"
	stateScope     = "state/"
	priorityScope  = "priority/"
	forgePageLimit = 50
)

// forge is the part of a Forge that Gitea and GitHub share. People reach both through
// the API, and keep states and priorities in labels.
type forge struct {
	bed *Bed
	// api is the address of the API, and repo is owner/name.
	api, repo string
	dialect   dialect
	code      code
}

// dialect is where the two differ.
type dialect interface {
	signIn(r *http.Request, account string)
	// labelKey names a label in a path.
	labelKey(label forgeLabel) string
	comments(number int) []forgeComment
	// createCode makes the first commit, if there is to be one, and returns the git URL.
	createCode() string
	gitCredentials(account string) map[string]string
}

type (
	forgeUser struct {
		Login string `json:"login"`
	}
	forgeLabel struct {
		ID        int64  `json:"id,omitempty"`
		Name      string `json:"name"`
		Color     string `json:"color"`
		Exclusive bool   `json:"exclusive,omitempty"`
	}
	forgeIssue struct {
		ID        int64        `json:"id"`
		Number    int          `json:"number"`
		State     string       `json:"state"`
		Labels    []forgeLabel `json:"labels"`
		Assignees []forgeUser  `json:"assignees"`
	}
	forgeComment struct {
		User forgeUser `json:"user"`
		Body string    `json:"body"`
		HTML string    `json:"body_html"`
	}
	forgeText struct {
		Title string `json:"title,omitempty"`
		Body  string `json:"body"`
	}
	forgeChange struct {
		State     string   `json:"state,omitempty"`
		Labels    []string `json:"labels,omitzero"`
		Assignees []string `json:"assignees,omitzero"`
	}
)

// send makes a request that has to succeed, and returns the reply. A nil body is none.
func (f *forge) send(by, method, path string, body any) []byte {
	f.bed.t.Helper()
	status, reply := f.try(by, method, path, body)
	if status >= http.StatusMultipleChoices {
		f.bed.t.Fatalf("%s %s as %s: %d %s\n%s", method, path, by, status, http.StatusText(status), reply)
	}
	return reply
}

// try is send for a request that may be turned away.
func (f *forge) try(by, method, path string, body any) (status int, reply []byte) {
	f.bed.t.Helper()
	var content bytes.Buffer
	if body != nil {
		f.bed.check(json.NewEncoder(&content).Encode(body))
	}
	request, err := http.NewRequest(method, f.api+path, &content)
	f.bed.check(err)
	request.Header.Set("Content-Type", "application/json")
	f.dialect.signIn(request, by)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	f.bed.check(err)
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	f.bed.check(err)
	return response.StatusCode, reply
}

// askForge is send for a reply in JSON.
func askForge[Reply any](f *forge, by, method, path string, body any) (reply Reply) {
	f.bed.t.Helper()
	f.bed.check(json.Unmarshal(f.send(by, method, path, body), &reply))
	return reply
}

// listForge reads every page of a list. A filter is name=value.
func listForge[Entry any](f *forge, path string, filters ...string) (all []Entry) {
	f.bed.t.Helper()
	for page := 1; ; page++ {
		query := strings.Join(append(filters, fmt.Sprintf("page=%d&limit=%d&per_page=%[2]d", page, forgePageLimit)), "&")
		entries := askForge[[]Entry](f, Maintainer, http.MethodGet, path+"?"+query, nil)
		all = append(all, entries...)
		if len(entries) < forgePageLimit {
			return all
		}
	}
}

func (f *forge) repoPath() string { return "/repos/" + f.repo }

func (f *forge) issuePath(number int) string { return fmt.Sprint(f.repoPath(), "/issues/", number) }

func (f *forge) issue(number int) forgeIssue {
	f.bed.t.Helper()
	return askForge[forgeIssue](f, Maintainer, http.MethodGet, f.issuePath(number), nil)
}

func (f *forge) setting(kind, url, token string) string {
	f.bed.t.Helper()
	return fmt.Sprintf("{kind: %s, url: %q, repo: %s, token_file: %q}", kind, url, f.repo, f.bed.Write(kind+"-token", token+"\n"))
}

// Create implements Tracker.
func (f *forge) Create(by, title, description string) int {
	f.bed.t.Helper()
	return askForge[forgeIssue](f, by, http.MethodPost, f.repoPath()+"/issues", forgeText{title, description}).Number
}

// Edit implements Tracker.
func (f *forge) Edit(by string, number int, title, description string) {
	f.bed.t.Helper()
	f.send(by, http.MethodPatch, f.issuePath(number), forgeText{title, description})
}

// Comment implements Tracker.
func (f *forge) Comment(by string, number int, text string) {
	f.bed.t.Helper()
	f.send(by, http.MethodPost, f.issuePath(number)+"/comments", forgeText{Body: text})
}

// Move implements Tracker. A closed issue keeps its state label, as it does when a person closes it.
func (f *forge) Move(number int, state string) {
	f.bed.t.Helper()
	if state == "done" {
		f.send(Maintainer, http.MethodPatch, f.issuePath(number), forgeChange{State: "closed"})
		return
	}
	issue, labels := f.issue(number), []string{}
	if state != "backlog" {
		labels = append(labels, stateScope+strings.ReplaceAll(state, "_", "-"))
		f.createMissing(labels)
	}
	for _, label := range issue.Labels {
		if scopeOfLabel(label.Name) != stateScope {
			labels = append(labels, label.Name)
		}
	}
	// One write, so that no poll finds the issue between two states.
	f.send(Maintainer, http.MethodPut, f.issuePath(number)+"/labels", forgeChange{Labels: labels})
	if issue.State == "closed" {
		f.send(Maintainer, http.MethodPatch, f.issuePath(number), forgeChange{State: "open"})
	}
}

// Assign implements Tracker.
func (f *forge) Assign(number int, accounts ...string) {
	f.bed.t.Helper()
	f.send(Maintainer, http.MethodPatch, f.issuePath(number), forgeChange{Assignees: append([]string{}, accounts...)})
}

// Label implements Tracker.
func (f *forge) Label(number int, names ...string) {
	f.bed.t.Helper()
	f.relabel(number, "", names)
}

// Prioritize implements Tracker.
func (f *forge) Prioritize(number int, priority string) {
	f.bed.t.Helper()
	f.relabel(number, priorityScope, []string{priorityScope + priority})
}

// relabel replaces the labels of one scope. It does not write the others back,
// since the controller may be changing the state meanwhile.
func (f *forge) relabel(number int, scope string, names []string) {
	f.bed.t.Helper()
	path := f.issuePath(number) + "/labels"
	if len(names) > 0 {
		f.createMissing(names)
		f.send(Maintainer, http.MethodPost, path, forgeChange{Labels: names})
	}
	for _, label := range f.issue(number).Labels {
		if scopeOfLabel(label.Name) == scope && !slices.Contains(names, label.Name) {
			f.send(Maintainer, http.MethodDelete, path+"/"+f.dialect.labelKey(label), nil)
		}
	}
}

// createMissing looks first, because Gitea would make a second label of the same name.
func (f *forge) createMissing(names []string) {
	f.bed.t.Helper()
	path := f.repoPath() + "/labels"
	known := listForge[forgeLabel](f, path)
	for _, name := range names {
		if !slices.ContainsFunc(known, func(label forgeLabel) bool { return label.Name == name }) {
			f.send(Maintainer, http.MethodPost, path, forgeLabel{Name: name, Color: "ededed", Exclusive: scopeOfLabel(name) != ""})
		}
	}
}

// scopeOfLabel is empty for a label that is neither a state nor a priority.
func scopeOfLabel(name string) string {
	for _, scope := range []string{stateScope, priorityScope} {
		if strings.HasPrefix(name, scope) {
			return scope
		}
	}
	return ""
}

// Item implements Tracker. An issue with several state labels has a state such as "todo+review".
func (f *forge) Item(number int) (item Item) {
	f.bed.t.Helper()
	issue := f.issue(number)
	var states []string
	for _, label := range issue.Labels {
		if state, ok := strings.CutPrefix(label.Name, stateScope); ok {
			states = append(states, strings.ReplaceAll(state, "-", "_"))
		}
	}
	item.State = cmp.Or(strings.Join(states, "+"), "backlog")
	if issue.State == "closed" {
		item.State = "done"
	}
	for _, user := range issue.Assignees {
		item.Assignees = append(item.Assignees, user.Login)
	}
	slices.Sort(item.Assignees)
	for _, c := range f.dialect.comments(number) {
		item.Comments = append(item.Comments, Comment{Author: c.User.Login, Source: c.Body, HTML: c.HTML, Text: f.bed.visibleText(c.HTML)})
	}
	return item
}
