package api

import (
	"agentsctl/domain/config"
	"agentsctl/domain/plan"
)

// Pull asks about a plan's pull request.
type Pull struct {
	Ref
	plan.ApplyOptions
	// Remotes are those of the repository at plan.Offer.Dir.
	Remotes []config.Remote `json:"remotes,omitempty"`
	// Env may hold the forge's token, for the local controller. It is kept in memory only.
	Env []string `json:"env,omitempty"`
}

// PullTarget is where a pull request would go.
type PullTarget struct {
	// Repo is owner/name, and Server the address of its forge's API.
	Repo   string `json:"repo"`
	Server string `json:"server"`
	Base   string `json:"base"`
	// Remote names the one of Pull.Remotes to push to.
	Remote string `json:"remote"`
}

// PullRequest is a plan's pull request.
type PullRequest struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
}
