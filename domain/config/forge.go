package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"agentsctl/domain/document"
	"agentsctl/domain/fault"
)

// ReadForge reads a plan's `forge`, which is written like a tracker.
func ReadForge(v document.Value, dir string, trackers TrackerProducts) Tracker {
	forges := slices.DeleteFunc(slices.Clone(trackers), func(p TrackerProduct) bool { return !p.IsForge })
	return readTracker(v, "", dir, forges)
}

// CheckForge refuses a plan's forge if that would have a cluster's controller send a token to a server which the config does not
// name for that token. The local controller has only one user, whose tokens they are.
func (c Config) CheckForge(forge Tracker) error {
	if c.HasLocal() || slices.ContainsFunc(c.trackers(), forge.sameAccount) {
		return nil
	}
	return fault.New(fault.Invalid, "on a cluster, `forge` must have the `kind`, the `url` and the token of a project's tracker or forge, "+
		"so that no plan can send a controller's secret elsewhere; copy those from `agentsctl config show`")
}

func (t Tracker) sameAccount(other Tracker) bool {
	return t.Kind == other.Kind && t.URL == other.URL && t.TokenFile == other.TokenFile && t.TokenEnv == other.TokenEnv
}

// Remote is where a git URL leads, in lower case. It holds no credential.
type Remote struct {
	// Name is a repository's name for the remote. It is empty for a source that is a URL.
	Name string `json:"name"`
	// Host is empty for a repository on the same machine.
	Host string `json:"host"`
	Path string `json:"path"`
}

// RemoteAt reads a git URL, in any of its forms.
func RemoteAt(name, location string) Remote {
	host, path := "", location
	if strings.Contains(location, "://") {
		parsed, err := url.Parse(location)
		if err != nil {
			return Remote{Name: name}
		}
		host, path = parsed.Hostname(), parsed.Path
	} else if scpLike.MatchString(location) {
		host, path, _ = strings.Cut(location, ":")
		host = host[strings.LastIndex(host, "@")+1:]
	}
	return Remote{Name: name, Host: strings.ToLower(host), Path: strings.TrimSuffix(strings.Trim(strings.ToLower(path), "/"), ".git")}
}

// IsNamedAs reports whether the remote has the owner and the name of a forge's repository, on whichever host.
func (r Remote) IsNamedAs(forge Tracker) bool {
	return strings.HasSuffix("/"+r.Path, "/"+strings.ToLower(forge.Repo))
}

// IsAt reports whether the remote is a forge's repository, by its host too. GitHub has its API, and one way to its SSH, on hosts
// of their own.
func (r Remote) IsAt(forge Tracker) bool {
	return r.IsNamedAs(forge) && strings.TrimPrefix(r.Host, "ssh.") == strings.TrimPrefix(RemoteAt("", forge.URL).Host, "api.")
}

// ProjectAt returns the first project, by name, that has a remote's repository. Its PullRequest is set.
func (c Config) ProjectAt(remote Remote, isForge func(TrackerKind) bool) (Project, bool) {
	for _, name := range slices.Sorted(maps.Keys(c.Projects)) {
		p := c.Projects[name]
		// Only a project that opens pull requests has said that its source is the repository of its forge.
		isSource := p.PullRequest != nil && remote.Path != "" && RemoteAt(remote.Name, p.Source) == remote
		p.Name = name
		p.PullRequest = cmp.Or(p.PullRequest, &PullRequest{Forge: p.Tracker})
		if isForge(p.PullRequest.Forge.Kind) && (isSource || remote.IsAt(p.PullRequest.Forge)) {
			return p, true
		}
	}
	return Project{}, false
}
