package container_test

import (
	"testing"

	"pgregory.net/rapid"

	"agentsctl/domain/container"
)

func TestEachPathIsMappedOnceByItsDeepestMount(t *testing.T) {
	mounts := container.Mounts{{Host: "/src", Folder: "/w"}, {Host: "/src/cache", Folder: "/cache"}, {Host: "/w", Folder: "/other"}}
	if got := mounts.In("/src/a --dir=/src/cache/b /w /src-2"); got != "/w/a --dir=/cache/b /other /src-2" {
		t.Errorf("got %q", got)
	}
}

func TestPathsAreMappedBothWays(t *testing.T) {
	paths := container.Paths{Host: "/srv/api/", Folder: "/workspaces/api"}
	for host, inside := range map[string]string{
		"/srv/api":                              "/workspaces/api",
		"/srv/api/main.go:12":                   "/workspaces/api/main.go:12",
		"See `/srv/api/a`, and /srv/api.":       "See `/workspaces/api/a`, and /workspaces/api.",
		"[a](file:///srv/api/a) X=/srv/api":     "[a](file:///workspaces/api/a) X=/workspaces/api",
		"请看/srv/api里的文件":                        "请看/workspaces/api里的文件",
		"/srv/api2 /srv/api-old /srv/api.bak/x": "/srv/api2 /srv/api-old /srv/api.bak/x",
		"/mnt/srv/api ./srv/api ~/srv/api":      "/mnt/srv/api ./srv/api ~/srv/api",
		"/srv /etc/passwd /srv/api/../other":    "/srv /etc/passwd /srv/api/../other",
	} {
		if in, out := paths.In(host), paths.Out(inside); in != inside || out != host {
			t.Errorf("%q went in as %q, and %q came out as %q", host, in, inside, out)
		}
	}
}

func TestAPathUnderTheWorkspaceComesBackAsItWentIn(t *testing.T) {
	dir := rapid.StringMatching(`(/[ab.]{0,2}[ab]){1,3}`)
	rapid.Check(t, func(t *rapid.T) {
		paths, rest := container.Paths{Host: dir.Draw(t, "host"), Folder: dir.Draw(t, "folder")}, dir.Draw(t, "rest")
		if in := paths.In(paths.Host + rest); in != paths.Folder+rest || paths.Out(in) != paths.Host+rest {
			t.Fatalf("went in as %q, and came out as %q", in, paths.Out(in))
		}
	})
}
