package api

import "agentsctl/domain/work"

// Terminal is the status of a terminal.
type Terminal struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// State is idle (not connected, and not needed), up, busy, down, draining or drained.
	State       string `json:"state"`
	Reason      string `json:"reason"`
	Running     int    `json:"running"`
	Concurrency int    `json:"concurrency"`
	// Unscanned says that the terminal has not yet reported its runs since the last restore or recovery.
	Unscanned bool `json:"unscanned"`
	// Drained stays true even while State is down.
	Drained bool `json:"drained"`
}

// HostKey is a key that a terminal offered.
type HostKey struct {
	Terminal    string `json:"terminal"`
	Key         string `json:"key"`
	Fingerprint string `json:"fingerprint"`
}

// Abandon asks to give up on all work on a terminal.
type Abandon struct {
	Terminal string `json:"terminal"`
	DryRun   bool   `json:"dry_run"`
}

// Abandoned lists what an Abandon gives up, by id.
type Abandoned struct {
	Terminal string   `json:"terminal"`
	Runs     []string `json:"runs"`
	Plans    []string `json:"plans"`
	// Issues lists the issues that lose their workspaces.
	Issues []string `json:"issues"`
	// Rescued lists the plans and issues that are not lost, because they continue from their mirrors.
	Rescued []work.Rescue `json:"rescued"`
}

// Check asks whether work would run on a terminal.
type Check struct {
	Terminal string `json:"terminal"`
	// Agents names the agents to try. If it is empty, all are tried.
	Agents []string `json:"agents,omitempty"`
	// Env is as in Drive.
	Env []string `json:"env,omitempty"`
}

// Drain asks for a terminal to start no more runs or, with Undo, to take work again.
type Drain struct {
	Terminal string `json:"terminal"`
	Undo     bool   `json:"undo"`
}
