//go:build integration && release

package tracker_test

import (
	"net/http"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/gitea"
)

func TestGiteaKeepsTheContract(t *testing.T) {
	shared := testbed.New(t).Gitea()
	keepsContract(t, func(b *testbed.Bed) server {
		g := shared.Another(b)
		return server{
			Tracker: g, pageSize: 50, notified: g.Notified,
			adapter: func(project config.Project, client *http.Client) tracker.Tracker { return gitea.New(project, client) },
			hide:    func() { g.Administer(http.MethodDelete, "collaborators/"+testbed.Controller, "") },
		}
	})
}

func TestGiteaKeepsTheForgeContract(t *testing.T) {
	shared := testbed.New(t).Gitea()
	keepsForgeContract(t, func(b *testbed.Bed) forgeServer {
		g := shared.Another(b)
		return forgeServer{
			Forge: g, connect: gitea.NewForge, switchOffIssues: func() { g.Administer(http.MethodPatch, "", `{"has_issues": false}`) },
			server: server{Tracker: g, hide: func() { g.Administer(http.MethodDelete, "collaborators/"+testbed.Controller, "") }},
		}
	})
}
