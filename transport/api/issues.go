package api

import (
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// ListIssues asks for the issues that agentsctl has taken up, in one project or in all of them.
type ListIssues struct {
	Project string `json:"project"`
	// All also lists the issues that are closed or gone.
	All bool `json:"all"`
}

// Issue is an issue as people and scripts see it. Its lists are never null.
type Issue struct {
	Key     string `json:"key"`
	Project string `json:"project"`
	Number  int    `json:"number"`
	Title   string `json:"title"`
	URL     string `json:"url"`
	// State is the state that the tracker last showed, and StateName is the tracker's own name for that state.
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
	// Outbox counts the writes that the tracker has not yet accepted. Problem describes a write that the tracker refused.
	Outbox  int       `json:"outbox"`
	Problem string    `json:"problem"`
	Usage   run.Usage `json:"usage"`
	// PullRequest is the issue's latest pull request, or null.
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

// IssueRollback asks for an issue's workspace to be rolled back to a checkpoint.
type IssueRollback struct {
	Intent
	Checkpoint string `json:"checkpoint"`
}

// Project is the status of a project.
type Project struct {
	Name    string `json:"name"`
	Tracker string `json:"tracker"`
	URL     string `json:"url"`
	// State is idle (not polled), up or down.
	State    string    `json:"state"`
	Reason   string    `json:"reason"`
	PolledAt time.Time `json:"polled_at,omitzero"`
	// Queued counts the issues that are ready, and wait only for their turn to run.
	Running int `json:"running"`
	Queued  int `json:"queued"`
	Outbox  int `json:"outbox"`
	// Today is the total usage of the runs that have ended since midnight UTC.
	Today run.Usage `json:"today"`
}
