package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// TrackerKind names a product.
type TrackerKind string

// The kinds of tracker.
const (
	Plane  TrackerKind = "plane"
	Gitea  TrackerKind = "gitea"
	GitHub TrackerKind = "github"
)

// trackerProducts is in the order in which messages and the schema list them.
// Each needs a driver in transport/tracker/drivers.
var trackerProducts = []TrackerProduct{
	{
		Kind: Plane, Title: "Plane", HostedAPI: "https://api.plane.so", HostedPages: "https://app.plane.so",
		HasWorkspaces: true, States: States{"Todo", "In Progress", "Review", "Waiting"},
		Token: regexp.MustCompile(`^plane_api_\w{20,}$`),
	},
	{Kind: Gitea, Title: "Gitea", IsForge: true, Token: regexp.MustCompile(`^[0-9a-f]{40}$`)},
	{
		Kind: GitHub, Title: "GitHub", HostedAPI: "https://api.github.com", HostedPages: "https://github.com",
		IsForge: true, Token: regexp.MustCompile(`^(gh[pousr]_|github_pat_)\w{20,}$`),
	},
}

// TrackerProduct is what the parser has to know of one kind of tracker.
type TrackerProduct struct {
	Kind TrackerKind
	// Title is the product's name in a sentence.
	Title string
	// HostedAPI is the default `url`. A `url` of HostedPages also stands for HostedAPI. Both are empty if there is no hosted
	// service.
	HostedAPI, HostedPages string
	// HasWorkspaces says that it takes the keys `workspace` and `project` in place of `repo`.
	HasWorkspaces bool
	// States is zero for a product that keeps an issue's state in a label.
	States States
	// IsForge says that it has pull requests.
	IsForge bool
	// Token matches its tokens, so that one that is pasted into a config is refused. It is nil if they have no known form.
	Token *regexp.Regexp
}

// TrackerProducts returns every kind of tracker.
func TrackerProducts() []TrackerProduct { return slices.Clone(trackerProducts) }

// TrackerKinds lists what a tracker's `kind` can be.
func TrackerKinds() (kinds []TrackerKind) {
	for _, p := range trackerProducts {
		kinds = append(kinds, p.Kind)
	}
	return kinds
}

// product is zero for a kind that is not known.
func (k TrackerKind) product() TrackerProduct {
	for _, p := range trackerProducts {
		if p.Kind == k {
			return p
		}
	}
	return TrackerProduct{}
}

// DefaultStates returns the names that a kind of tracker has unless a project changes them.
func DefaultStates(kind TrackerKind) States {
	return cmp.Or(kind.product().States, States{"state/todo", "state/in-progress", "state/review", "state/waiting"})
}

// apiAt turns the address of a hosted tracker's pages into that of its API, and returns any other as it is.
func apiAt(address string) string {
	for _, p := range trackerProducts {
		if address != "" && p.HostedPages == strings.ToLower(address) {
			return p.HostedAPI
		}
	}
	return address
}

func looksLikeToken(text string) bool {
	return slices.ContainsFunc(trackerProducts, func(p TrackerProduct) bool { return p.Token != nil && p.Token.MatchString(text) })
}
