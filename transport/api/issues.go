package api

import (
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// ListIssues asks for the issues that have been taken up: of one project, or of all.
type ListIssues struct {
	Project string `json:"project"`
	// All adds those that are closed or gone.
	All bool `json:"all"`
}

// Issue is an issue as people and scripts see it. Its lists are never null.
type Issue struct {
	Key     string `json:"key"`
	Project string `json:"project"`
	Number  int    `json:"number"`
	Title   string `json:"title"`
	URL     string `json:"url"`
	// State is as the tracker last showed it, and StateName what it is called there.
	State     issue.State   `json:"state"`
	StateName string        `json:"state_name"`
	Assignees []string      `json:"assignees"`
	Labels    []string      `json:"labels"`
	Waiting   dispatch.Wait `json:"waiting"`
	Agent     string        `json:"agent"`
	Terminal  string        `json:"terminal"`
	Workspace string        `json:"workspace"`
	Thread    string        `json:"thread"`
	Round     int           `json:"round"`
	// Run is the id of a run that may have a process now.
	Run     string `json:"run"`
	Runs    int    `json:"runs"`
	Retries int    `json:"retries"`
	// Outbox counts the writes that the tracker has yet to take, and Problem is one that it refused.
	Outbox  int       `json:"outbox"`
	Problem string    `json:"problem"`
	Usage   run.Usage `json:"usage"`
	// PullRequest is its last one, or null.
	PullRequest *issue.PullRequest `json:"pull_request"`
	// History and Mirror are left out of lists.
	Mirror  *work.MirrorStatus `json:"mirror,omitempty"`
	History []issue.Entry      `json:"history,omitzero"`
}

// Why is what an issue is waiting for.
type Why struct {
	Key string `json:"key"`
	dispatch.Wait
}

// IssueRollback asks for an issue's workspace to be taken back.
type IssueRollback struct {
	Intent
	Checkpoint string `json:"checkpoint"`
}

// Project is how a project stands.
type Project struct {
	Name    string `json:"name"`
	Tracker string `json:"tracker"`
	URL     string `json:"url"`
	// State is idle (not polled), up or down.
	State    string    `json:"state"`
	Reason   string    `json:"reason"`
	PolledAt time.Time `json:"polled_at,omitzero"`
	// Queued counts the issues that want only their turn.
	Running int `json:"running"`
	Queued  int `json:"queued"`
	Outbox  int `json:"outbox"`
	// Today is what the runs that have ended since midnight UTC used.
	Today run.Usage `json:"today"`
}
