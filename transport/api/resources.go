package api

import (
	"time"

	"agentsctl/domain/container"
	"agentsctl/domain/run"
)

// Resource is a resource as people and scripts see it. Its lists are never null.
type Resource struct {
	Name     string          `json:"name"`
	Type     container.Type  `json:"type"`
	Terminal string          `json:"terminal"`
	Location string          `json:"location"`
	State    container.State `json:"state"`
	Error    string          `json:"error"`
	Session  string          `json:"session"`
	// The next four fields describe the resource's latest container.
	ContainerID  string `json:"container_id"`
	Image        string `json:"image"`
	RemoteUser   string `json:"remote_user"`
	RemoteFolder string `json:"remote_folder"`
	// IgnoredConfig names the files whose changes that container was started without.
	IgnoredConfig string `json:"ignored_config"`
	// Users are the plans and issues that keep the container running.
	Users       []string               `json:"users"`
	Transitions []container.Transition `json:"transitions"`
}

// AddResource asks for a new resource.
type AddResource struct {
	Name     string         `json:"name"`
	Type     container.Type `json:"type"`
	Terminal string         `json:"terminal"`
	Location string         `json:"location"`
	// Dir is the directory against which a relative Location is resolved.
	Dir string `json:"dir"`
}

// ListResources asks for all resources or, if Session is set, for those that closing that session would stop.
type ListResources struct {
	Session string `json:"session"`
}

// ResourceAction asks for a resource to be stopped, rebuilt or removed.
type ResourceAction struct {
	Intent
	Verb container.Verb `json:"verb"`
	// RecordsOnly makes a removal delete only the record, and leave the container on its terminal.
	RecordsOnly bool `json:"records_only"`
	// AcceptConfig makes a rebuild use the configuration that the folder has now, whoever wrote it.
	AcceptConfig bool `json:"accept_config"`
	// Env is for the tools on the local terminal. It is kept in memory only.
	Env []string `json:"env,omitempty"`
}

// ResourceManaged answers ResourceAction.
type ResourceManaged struct {
	Pending
	Resource Resource `json:"resource"`
}

// Exec asks for a command to be run in a resource's container, and for its output from the given offsets.
type Exec struct {
	Intent
	Command []string `json:"command"`
	// A zero Timeout means the timeout in the config.
	Timeout time.Duration `json:"timeout"`
	Session string        `json:"session"`
	Stdout  int64         `json:"stdout"`
	Stderr  int64         `json:"stderr"`
	// Stop asks for the running command to be stopped.
	Stop bool     `json:"stop"`
	Env  []string `json:"env,omitempty"`
}

// Executed answers Exec.
type Executed struct {
	Pending
	Stdout      []byte `json:"stdout"`
	Stderr      []byte `json:"stderr"`
	ContainerID string `json:"container_id"`
	Image       string `json:"image"`
	// Exit is nil until Done, and for a command that was stopped before it had a container.
	Exit *run.Exit `json:"exit"`
}

// Session is a named group of plans and of the containers that those plans started. Its lists are never null.
type Session struct {
	// Name is empty for the group of containers that belong to no session.
	Name string `json:"name"`
	// Both lists hold only what is running.
	Containers []string `json:"containers"`
	Plans      []string `json:"plans"`
}

// CloseSession asks for the containers of the named session to be stopped or, with All, those of every session.
type CloseSession struct {
	Intent
	All    bool `json:"all"`
	DryRun bool `json:"dry_run"`
}

// Closed answers CloseSession. Its lists are never null.
type Closed struct {
	Pending
	Stopped []string    `json:"stopped"`
	Failed  []Unstopped `json:"failed"`
	Spared  []Unstopped `json:"spared"`
}

// Unstopped is a container that was not stopped.
type Unstopped struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}
