package githubfake

import (
	"slices"
	"strings"
	"time"
)

// Role is what an account may do in a repository. Each includes those before it.
type Role int

// The roles. With None, the repository is hidden.
const (
	None Role = iota
	Read
	Triage
	Write
	Maintain
	Admin
)

func (r Role) String() string {
	return [...]string{"none", "read", "triage", "write", "maintain", "admin"}[r]
}

type account struct {
	id           int64
	login, token string
	allowance    allowance
	withheld     []Permission
}

type repository struct {
	id     int64
	name   string
	roles  map[*account]Role
	labels []*label
	// issues is by number, so it keeps those that were deleted or transferred.
	issues    []*issue
	issuesOff bool
	// dir is empty if there is no code. branches has the commit of each, as last read from there.
	dir       string
	branches  map[string]string
	statuses  []status
	checkRuns []checkRunJSON
}

type label struct {
	ID          int64  `json:"id"`
	Name        string `json:"name"`
	Color       string `json:"color"`
	Description string `json:"description"`
}

type issue struct {
	id                       int64
	repo                     *repository
	number                   int
	author                   *account
	title, body, stateReason string
	pull                     *pull
	deleted                  bool
	created, updated, closed time.Time
	labels                   []*label
	assignees                []*account
	blockers                 []*issue
	comments                 []*comment
	events                   []event
}

type comment struct {
	id               int64
	issue            *issue
	author           *account
	body             string
	created, updated time.Time
}

type event struct {
	id       int64
	kind     string
	at       time.Time
	actor    *account
	assignee *account
	label    *label
	rename   *rename
}

type rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func (r *repository) label(name string) *label {
	return find(r.labels, func(l *label) bool { return strings.EqualFold(l.Name, name) })
}

// present returns the issues and pull requests that are still in the repository.
func (r *repository) present() []*issue {
	return where(r.issues, func(i *issue) bool { return !i.deleted && i.repo == r })
}

func (i *issue) state() string {
	if i.closed.IsZero() {
		return "open"
	}
	return "closed"
}

func find[T any](all []*T, fits func(*T) bool) *T {
	if at := slices.IndexFunc(all, fits); at >= 0 {
		return all[at]
	}
	return nil
}

func where[T any](all []T, fits func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !fits(one) })
}

func without[T comparable](all, these []T) []T {
	return where(all, func(one T) bool { return !slices.Contains(these, one) })
}

// each never returns nil, which JSON would show as null.
func each[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}
