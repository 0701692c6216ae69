package config

import (
	"cmp"
	"strings"
)

// TrackerKind names a product.
type TrackerKind string

// TrackerProduct is what the parser has to know of one kind of tracker. Each driver describes its own.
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
}

// DefaultStates returns the names that the product's states have unless a project changes them.
func (p TrackerProduct) DefaultStates() States {
	return cmp.Or(p.States, States{"state/todo", "state/in-progress", "state/review", "state/waiting"})
}

// TrackerProducts are the trackers that a config can name, in the order in which messages and the schema list them.
type TrackerProducts []TrackerProduct

// Kinds lists what a tracker's `kind` can be.
func (all TrackerProducts) Kinds() (kinds []TrackerKind) {
	for _, p := range all {
		kinds = append(kinds, p.Kind)
	}
	return kinds
}

// of returns zero for a kind that is not known.
func (all TrackerProducts) of(kind TrackerKind) TrackerProduct {
	for _, p := range all {
		if p.Kind == kind {
			return p
		}
	}
	return TrackerProduct{}
}

// apiAt turns the address of a hosted tracker's pages into that of its API, and returns any other as it is.
func (all TrackerProducts) apiAt(address string) string {
	for _, p := range all {
		if address != "" && p.HostedPages == strings.ToLower(address) {
			return p.HostedAPI
		}
	}
	return address
}
