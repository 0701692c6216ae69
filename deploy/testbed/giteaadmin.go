package testbed

import (
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// Administer makes a request of the API as the site's administrator, for what no Tracker can do.
// A path that starts with no slash is within the repository. The body is JSON, or empty.
func (g *Gitea) Administer(method, path, body string) []byte {
	g.bed.t.Helper()
	if !strings.HasPrefix(path, "/") {
		path = strings.TrimSuffix(g.repoPath()+"/"+path, "/")
	}
	if body == "" {
		return g.send(giteaAdmin, method, path, nil)
	}
	return g.send(giteaAdmin, method, path, json.RawMessage(body))
}
