package store

import (
	"net/url"
	"strings"

	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
)

// SourceOfSandbox returns the directory that a container's sandbox was made from; empty if there is none.
func (s Store) SourceOfSandbox(tx *cluster.Tx, r container.Resource) string {
	// A workspace has its owner's name, and perhaps numbers after dots.
	owner, more := strings.CutPrefix(r.Name, container.SandboxPrefix)
	for more {
		if settings, found := Settings.Get(tx, owner); found {
			return directoryOf(settings.Source)
		}
		if item, found := Issues.Get(tx, owner); found {
			return directoryOf(config.SourceAt(s.Config(tx).Projects[item.Project].Source))
		}
		dot := strings.LastIndexByte(owner, '.')
		owner, more = owner[:max(dot, 0)], dot > 0
	}
	return ""
}

// directoryOf takes a repository that is cloned from a file: URL for a directory too.
func directoryOf(source config.Source) string {
	if address, err := url.Parse(source.URL); err == nil && address.Scheme == "file" {
		return address.Path
	}
	return source.Dir
}
