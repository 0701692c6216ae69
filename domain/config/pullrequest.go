package config

import (
	"regexp"
	"strings"

	"agentsctl/domain/document"
)

// PullRequest says where finished work is offered.
type PullRequest struct {
	// Forge is a repository on a product that IsForge.
	Forge Tracker `json:"forge"`
	// Base is empty for the repository's default branch.
	Base  string `json:"base,omitempty"`
	Draft bool   `json:"draft,omitempty"`
	// Trusted lists the trusted accounts. By default, those are the accounts that can write to the repository.
	Trusted []string `json:"trusted,omitempty"`
	// MaxFixes is how often failed checks and change requests send an issue back.
	MaxFixes int `json:"max_fixes"`
}

// AtForge returns the project as the adapter of its forge needs it.
func (p Project) AtForge() Project {
	return Project{Name: p.Name, Tracker: p.PullRequest.Forge, Trusted: p.PullRequest.Trusted, Locale: p.Locale, PullRequest: p.PullRequest}
}

var badBranch = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)`)

// IsBadBranch reports whether git would refuse a name for a branch, or take it for an option.
func IsBadBranch(name string) bool { return badBranch.MatchString(name) }

// readPullRequest reads a `pull_request` setting. The project's other settings must have been read first.
func (p Project) readPullRequest(v document.Value, dir string, trackers TrackerProducts) *PullRequest {
	pr := PullRequest{Forge: p.Tracker, MaxFixes: 3}
	if !v.IsScalar() {
		v.Read(document.Fields{
			"forge": func(v document.Value) { pr.Forge = readTracker(v, "", dir, trackers) },
			"base": func(v document.Value) {
				pr.Base = v.NonBlankText()
				if IsBadBranch(pr.Base) {
					v.Failf("%q cannot name a branch; use one such as main", pr.Base)
				}
			},
			"draft":     func(v document.Value) { pr.Draft = v.Bool() },
			"trusted":   func(v document.Value) { pr.Trusted = readTrusted(v) },
			"max_fixes": func(v document.Value) { pr.MaxFixes = v.Int(0, maxCount) },
		})
	} else if !v.Bool() {
		return nil
	}
	if pr.Trusted == nil && strings.EqualFold(pr.Forge.URL, p.Tracker.URL) { // On another server, the same names belong to other people.
		pr.Trusted = p.Trusted
	}
	switch product := trackers.of(pr.Forge.Kind); {
	case !v.Valid():
	case product.Kind != "" && !product.IsForge:
		v.Failf("%s has no pull requests; say where they go, as in `pull_request: {forge: {kind: github, repo: team/app, token_env: GITHUB_TOKEN}}`", product.Title)
	case SourceAt(p.Source).URL == "":
		v.Failf("a pull request needs a branch to be pushed; give the project a `source` that is the git URL of that repository")
	}
	return &pr
}
