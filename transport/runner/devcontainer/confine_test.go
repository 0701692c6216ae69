//go:build unix

package devcontainer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentsctl/transport/runner/process"
)

// scriptedEngine has a volume that binds the source, and a container that does. Its Compose takes the first file for the whole.
const scriptedEngine = `#!/bin/sh
case $* in
"volume ls"*) echo bound ;;
"volume inspect"*) echo '[{"Name":"bound","Options":{"o":"bind","device":"'$SRC'"}}]' ;;
inspect*lender) echo '[{"Mounts":[{"Type":"bind","Source":"'$SRC'","Destination":"/lent","RW":true}]}]' ;;
compose*config) cat .devcontainer/compose.yaml ;;
ps*agentsctl.owner*) test ! -e "$HOME/made" || echo lender ;;
rm*) rm "$HOME/made" ;;
esac`

// scriptedCLI knows of no mount that an image brings, and makes the container that has one.
const scriptedCLI = `#!/bin/sh
[ $1 = up ] || exec echo '{"mergedConfiguration":{}}'
touch "$HOME/made"; echo '{"outcome":"success","containerId":"lender"}'`

// sandboxWith makes a sandbox and its source under one HOME. SRC and HOME in the files stand for those.
// Its callers are not parallel: a fork while a script is being written would keep that from running.
func sandboxWith(t *testing.T, fields, compose string) (CLI, Up, *strings.Replacer) {
	home := Resolve(t.TempDir())
	up := Up{
		Claim:    Claim{Folder: home + "/root/workspaces/p1", Owner: "o", Private: true, Scratch: home, Ledger: &Ledger{}},
		Confined: true, Source: home + "/shop", Log: home + "/log",
		Began: func(process.Identity) {}, Store: func() error { return nil },
	}
	names := strings.NewReplacer("SRC", up.Source, "HOME", home, "SANDBOX", up.Folder)
	if compose != "" {
		fields = `"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/w/shop", ` + fields
	}
	for name, text := range map[string]string{
		up.Folder + "/.devcontainer/devcontainer.json": names.Replace("{" + fields + "}"),
		up.Folder + "/.devcontainer/compose.yaml":      names.Replace(compose),
		up.Source + "/src/a":                           "",
		up.Log:                                         "",
		home + "/docker":                               scriptedEngine,
		home + "/devcontainer":                         scriptedCLI,
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(up.Source, home+"/link"); err != nil {
		t.Fatal(err)
	}
	return CLI{home + "/devcontainer", Engine{home + "/docker", []string{"PATH=/usr/bin:/bin", "HOME=" + home, "SRC=" + up.Source}}}, up, names
}

func TestWhatASandboxsContainersMayMountAndTag(t *testing.T) {
	const (
		app     = `services: {app: {volumes: ["..:/w/shop"]}`
		writes  = ", where it could change the source, so nothing was started"
		hides   = ", where the source would hide the sandbox's files"
		ownBind = `"type=bind,source=SANDBOX,target=/projects/p1`
	)
	for name, tc := range map[string]struct {
		fields, compose string
		// refusal is a part of the error, and laid one of the files that lie over the configuration. With neither, there are none.
		refusal, laid string
	}{
		"-v":                       {fields: `"runArgs": ["-v", "SRC:/app"]`, refusal: "the container mounts SRC at /app" + writes},
		"-v among other flags":     {fields: `"runArgs": ["--cpus", 2, "-itvSRC/src:/app:z"]`, refusal: "SRC/src at /app" + writes},
		"--volume through a link":  {fields: `"runArgs": ["--volume=HOME/link/new:/app"]`, refusal: "HOME/link/new at /app" + writes},
		"--mount":                  {fields: `"runArgs": ["--mount", "type=bind,Src=SRC,dst=/app,ro=false"]`, refusal: writes},
		"--volumes-from":           {fields: `"runArgs": ["--volumes-from", "lender"]`, refusal: "SRC at /lent" + writes},
		"a new volume that binds":  {fields: `"mounts": ["dst=/app,volume-opt=o=bind,volume-opt=device=SRC"]`, refusal: writes},
		"an old volume that binds": {fields: `"mounts": ["source=bound,target=/app"]`, refusal: writes},
		"an object":                {fields: `"mounts": [{"type": "bind", "source": "SRC", "target": "/app"}]`, refusal: writes},
		"a workspaceMount aside":   {fields: `"workspaceMount": "type=bind,source=SRC,target=/app"`, refusal: writes},
		"as the workspaceFolder":   {fields: `"runArgs": ["-v", "SRC:/app"], "workspaceFolder": "/app"`, refusal: "/app is SRC, and not SANDBOX, so nothing was started"},
		"the source through home":  {fields: `"runArgs": ["-v", "HOME:/h"], "workspaceFolder": "/h/shop"`, refusal: "/h/shop is SRC, and not"},
		"read-only in the folder":  {fields: `"runArgs": ["-v", "SRC/src:/workspaces/p1/src:ro"]`, refusal: hides},
		"read-only elsewhere":      {fields: `"runArgs": ["-v", "SRC:/a:ro", "--volumes-from=lender:ro"], "mounts": ["type=bind,source=SRC,target=/b,readonly"]`},
		"home and a neighbour":     {fields: `"runArgs": ["-v", "HOME:/h", "-v", "SRC-2:/n", "-v", "cache:/c"]`},

		"a service's part of the folder": {compose: `services: {app: {volumes: ["..:/w/shop", "SRC/src:/w/shop/src"]}}`, refusal: "the service app mounts SRC/src"},
		"another service":                {compose: app + `, job: {volumes: [{type: bind, source: SRC, target: /code}]}}`, refusal: "the service job mounts SRC at /code" + writes},
		"another service's folder":       {compose: app + `, job: {volumes: ["..:/code", "SRC/src:/code/src:ro"]}}`, refusal: hides},
		"a service that only reads":      {compose: app + `, job: {volumes: [{type: bind, source: SRC, target: /code, read_only: true}]}}`},
		"a service that borrows":         {compose: app + `, job: {volumes_from: ["container:lender"]}}`, refusal: writes},
		"driver_opts":                    {compose: "services: {app: {volumes: [code:/w/shop]}}\nvolumes: {code: {driver_opts: {o: bind, device: SRC}}}", refusal: "/w/shop is SRC, and not"},
		"an external volume":             {compose: app + ", job: {volumes: [code:/c]}}\nvolumes: {code: {name: bound, external: true}}", refusal: writes},
		"mounts beside Compose":          {compose: app + "}", fields: `"mounts": ["type=bind,source=SRC,target=/b,readonly"]`, refusal: writes},

		"the parent":                {fields: `"mounts": ["type=bind,source=${localWorkspaceFolder}/..,target=/projects"]`, laid: ownBind + `"`},
		"the parent read-only":      {fields: `"runArgs": ["--mount", "type=bind,source=..,target=/projects,ro"]`, laid: ownBind + `,readonly"`},
		"further up":                {fields: `"runArgs": ["-v${localWorkspaceFolder}/../../..:/up:z"]`, laid: `"-v=SANDBOX:/up/root/workspaces/p1:z"`},
		"the parent where it is":    {fields: `"mounts": [{"type": "bind", "source": "${localWorkspaceFolder}/..", "target": "/workspaces"}]`, laid: `["type=volume,target=/workspaces"]`},
		"the parent as the folder":  {fields: `"runArgs": ["-v", "..:/w"], "workspaceFolder": "/w/shop"`, laid: `"SANDBOX:/w/shop"`},
		"the parent beside Compose": {compose: app + "}", fields: `"mounts": ["type=bind,source=${localWorkspaceFolder}/..,target=/projects"]`, laid: ownBind},
		"the parent in a service":   {compose: app + `, job: {volumes: ["../..:/all:ro"]}}`, laid: "source: SANDBOX target: /all/p1 read_only: true"},

		"a build's options":               {fields: `"build": {"options": ["-t", "a", "--pull", "--tag=b", "-tc"]}`, laid: `"options":["--pull"]`},
		"a Compose that keeps build.tags": {compose: `services: {app: {build: {tags: [shop]}}}`, refusal: "remove build.tags"},
	} {
		t.Run(name, func(t *testing.T) {
			cli, up, names := sandboxWith(t, tc.fields, tc.compose)
			_, _, err := cli.isolate(t.Context(), up)
			if tc.refusal != "" {
				if want := names.Replace(tc.refusal); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q", err, want)
				}
				return
			}
			config, _ := os.ReadFile(up.scratchFile(configSuffix))
			compose, _ := os.ReadFile(up.scratchFile(composeSuffix))
			got := strings.Join(strings.Fields(string(config)+string(compose)), " ")
			if want := names.Replace(tc.laid); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("got %s and %v, want %s", got, err, want)
			}
		})
	}
}

func TestAMountOfTheSourceThatNoFileShowsFailsTheStartAndIsNotStartedAgain(t *testing.T) {
	cli, up, names := sandboxWith(t, `"image": "i"`, "")
	_, err := cli.Up(t.Context(), up)
	if want := names.Replace("before any hook or step, but its entrypoint has run, so look for changes in SRC"); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
	if _, _, err := cli.prepare(t.Context(), up, ownedContainers{devcontainers: []string{"lender"}}); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(names.Replace("HOME/made")); err == nil {
		t.Error("the container is kept for the next start")
	}
}

func TestAServiceThatNamesABuildsTagGetsThatBuild(t *testing.T) {
	model := composeModel{Services: map[string]composeService{"app": {Build: &composeBuild{[]string{"shop"}}}, "job": {Image: "shop:latest"}}}
	if got := model.rename("p").Services; got["app"].Image != "p-app" || got["app"].Build == nil || got["job"].Image != "p-app" {
		t.Errorf("got %+v and %+v", got["app"], got["job"])
	}
}
