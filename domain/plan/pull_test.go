package plan_test

import (
	"strings"
	"testing"

	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/plan"
)

func TestOnAClusterAForgeNeedsTheServerAndTheTokenOfAProject(t *testing.T) {
	t.Parallel()
	known := config.Tracker{Kind: "gitea", URL: "https://git.example.test", Repo: "team/app", TokenEnv: "TOKEN"}
	world := plan.World{
		Config:   &config.Config{Terminals: map[string]config.Terminal{"box": {}}, Projects: map[string]config.Project{"APP": {Tracker: known}}},
		Trackers: config.TrackerProducts{{Kind: "gitea", IsForge: true}, {Kind: "plane"}},
	}
	for forge, refusal := range map[string]string{
		"kind: gitea, url: 'https://git.example.test/', token_env: TOKEN":         "",
		"kind: gitea, url: 'https://other.example.test', token_env: TOKEN":        "on a cluster",
		"kind: gitea, url: 'https://git.example.test/someone', token_env: TOKEN":  "on a cluster",
		"kind: gitea, url: 'http://git.example.test', token_env: TOKEN":           "on a cluster",
		"kind: gitea, url: 'https://git.example.test', token_env: OTHER":          "on a cluster",
		"kind: gitea, url: 'https://git.example.test', token_file: /srv/node.key": "on a cluster",
		"kind: plane, url: 'https://git.example.test', token_env: TOKEN":          "plane",
	} {
		text := "terminal: box\nsteps: [{run: 'true'}]\nforge: {repo: team/other, " + forge + "}"
		_, err := plan.Parse(plan.Draft{File: document.File{Name: "plan.yaml", Data: []byte(text)}, Dir: "/"}, world)
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", forge, err, refusal)
		}
	}
}

func TestARemoteIsMatchedWithItsForge(t *testing.T) {
	t.Parallel()
	forge := config.Tracker{URL: "https://api.github.com", Repo: "Team/app"}
	for location, want := range map[string]bool{
		"git@github.com:team/App.git":               true,
		"https://me:secret@github.com/team/app/":    true,
		"ssh://git@ssh.github.com:443/team/app.git": true,
		"https://github.com/other-team/app":         false,
		"https://github.com/team/app-docs":          false,
		"https://github.com.example.test/team/app":  false,
		"https://github.com@example.test/team/app":  false,
		"/srv/github.com/team/app":                  false,
	} {
		if got := config.RemoteAt("origin", location).IsAt(forge); got != want {
			t.Errorf("%s: got %v, want %v", location, got, want)
		}
	}
}
