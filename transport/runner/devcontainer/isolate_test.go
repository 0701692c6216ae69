//go:build unix

package devcontainer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v3"
)

func TestCommentsAndTrailingCommasAreDroppedButNotFromStrings(t *testing.T) {
	var got map[string][]string
	text := plainJSON([]byte("\uFEFF{ // one \"\n \"a\": [\"http://x,]\", /* two\n */ \"\\\"/*\", ], // three\n}"))
	if err := json.Unmarshal(text, &got); err != nil || !slices.Equal(got["a"], []string{"http://x,]", `"/*`}) {
		t.Errorf("got %q and %v", text, err)
	}
}

func TestWhereAFolderIsMounted(t *testing.T) {
	folder := filepath.Join(Resolve(t.TempDir()), "repo", "p1")
	if err := os.MkdirAll(folder+"/web", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		workspaceFolder, workspaceMount string
		named                           bool
		want                            string // The new mount's target, or a part of the error.
	}{
		"the default is left":                   {},
		"a variable is left":                    {workspaceFolder: "/workspaces/${localWorkspaceFolderBasename}/web"},
		"the repository's name":                 {workspaceFolder: "/workspaces/shop/", want: "/workspaces/shop"},
		"a directory in the repository":         {workspaceFolder: "/workspaces/shop/web", want: "/workspaces/shop"},
		"a source that is a part of one":        {workspaceFolder: "/workspaces/shop/services/api", want: "/workspaces/shop/services/api"},
		"a person's repository is left":         {workspaceFolder: "/workspaces/repo/p1", named: true},
		"a person's clone of another name":      {workspaceFolder: "/workspaces/shop", named: true, want: "/workspaces/shop"},
		"a mount of the folder is left":         {workspaceFolder: "/app", workspaceMount: "src=${localWorkspaceFolder},dst=/app,type=bind"},
		"a mount of all sandboxes is narrowed":  {workspaceFolder: "/w/shop", workspaceMount: "src=${localWorkspaceFolder}/..,dst=/w,type=bind", want: "/w/shop"},
		"a mount of another checkout is denied": {workspaceFolder: "/app", workspaceMount: "src=${localEnv:SRC:/src}/shop,dst=/app,type=bind", want: "/app is /src/shop, and not"},
	} {
		config := configFile{claim: Claim{Folder: folder}, fields: map[string]json.RawMessage{"workspaceFolder": encode(tc.workspaceFolder)}}
		if tc.workspaceMount != "" {
			config.fields["workspaceMount"] = encode(tc.workspaceMount)
		}
		err := config.mountWorkspace(!tc.named)
		got := field[string](config, "workspaceMount")
		switch {
		case err != nil && tc.want != "" && strings.Contains(err.Error(), tc.want):
		case err == nil && (tc.want == "" && got == tc.workspaceMount || got == bindOption(folder, tc.want)):
		default:
			t.Errorf("%s: got %q and %v, want %q", name, got, err, tc.want)
		}
	}
}

func TestWhatComposeFilesCallExternalKeepsItsName(t *testing.T) {
	var model composeModel
	if err := yaml.Unmarshal([]byte(`
services:
  app: {image: shop, build: {context: .}}
  worker: {image: "shop:latest"}
  db: {image: postgres, container_name: shop-db, networks: {default: null, proxy: null}}
volumes: {own: {name: p_own}, fixed: {name: shop-data}, shared: {name: logins, external: true}}
networks: {default: {name: p_default}, proxy: {name: proxy, external: true}}`), &model); err != nil {
		t.Fatal(err)
	}
	const want = `{"services":{"app":{"image":"p-app"},"db":{"container_name":"p-db","networks":{"default":{"aliases":["shop-db"]}}},` +
		`"worker":{"image":"p-app"}},"volumes":{"fixed":{"name":"p_fixed"}}}`
	var file map[string]any
	if text, err := yaml.Marshal(model.rename("p")); err != nil || yaml.Unmarshal(text, &file) != nil {
		t.Fatalf("got %s and %v", text, err)
	}
	if got, _ := json.Marshal(file); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestAPersonsImagesOfTheSameFolderAreNotOurs(t *testing.T) {
	const theirs = "localhost/vsc-w-3ff0c0a1"
	claim := Claim{Folder: "/w", Owner: "o", Ledger: &Ledger{}}
	name := "localhost/vsc-w-" + folderHash(claim.Folder)
	if claim.built(image{name: name}) {
		t.Error("before any start, an image counts as ours")
	}
	claim.Surveyed, claim.TheirImages = true, []string{name + ":latest"}
	for name, want := range map[string]bool{name + ":latest": false, name + "-uid:latest": true, theirs: false, "agentsctl-o-app:latest": true, "shop-app:latest": false} {
		if claim.built(image{name: name}) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestAReclaimCoversWhatIsNewAndAnotherUsers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	dir := t.TempDir()
	for _, name := range []string{"whole/a", "mixed/a", "mixed/ours"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"whole", "whole/a", "mixed", "mixed/a"} {
		if err := os.Chown(filepath.Join(dir, name), 999, 999); err != nil {
			t.Fatal(err)
		}
	}
	if found := (Reclaim{Folder: dir}).Find(); !slices.Equal(found.trees, []string{"mixed/a", "whole"}) || !slices.Equal(found.entries, []string{"mixed"}) {
		t.Errorf("got %+v", found)
	}
	for _, spares := range []Reclaim{{Folder: dir, RootsOnly: true}, {Folder: dir, Since: time.Now().Add(time.Minute)}} {
		if found := spares.Find(); found.Any() {
			t.Errorf("%+v covers %+v", spares, found)
		}
	}
}
