package config

// PullRequest says where finished work is offered.
type PullRequest struct {
	// Forge is a repository of Gitea's or GitHub's.
	Forge Tracker `json:"forge"`
	// Base is empty for the repository's default branch.
	Base  string `json:"base,omitempty"`
	Draft bool   `json:"draft,omitempty"`
	// Trusted, if it is given, replaces those who can write to the repository.
	Trusted []string `json:"trusted,omitempty"`
	// MaxFixes is how often failed checks and change requests send an item back.
	MaxFixes int `json:"max_fixes"`
}

// AtForge returns the project as the adapter of its forge needs it.
func (p Project) AtForge() Project {
	return Project{Name: p.Name, Tracker: p.PullRequest.Forge, Trusted: p.PullRequest.Trusted, Locale: p.Locale, PullRequest: p.PullRequest}
}
