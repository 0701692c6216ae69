package devcontainer

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// folderWith makes a link of each content that begins with an arrow.
func folderWith(t *testing.T, dir string, files map[string]string) Folder {
	t.Helper()
	for name, content := range files {
		file := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(file), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink && err == nil {
			err = os.Symlink(target, file)
		} else if err == nil {
			err = os.WriteFile(file, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return Folder(dir)
}

func TestASetupHasEachFileThatActsOnTheHost(t *testing.T) {
	const config = ".devcontainer/devcontainer.json"
	for name, files := range map[string]map[string]string{
		"a build":          {config: `{"build": {"dockerfile": "../ci/Dockerfile"}, "postCreateCommand": "sh other.sh"}`, "ci/Dockerfile": ""},
		"an old build":     {".devcontainer.json": `{"dockerFile": "Dockerfile"}`, "Dockerfile": ""},
		"an env file":      {config: `{"runArgs": ["--env-file", "${localWorkspaceFolder}/dev.env", "--volume=./other.sh:/x"]}`, "dev.env": ""},
		"a link":           {".devcontainer": "-> tools/dev", "tools/dev/devcontainer.json": `{}`},
		"links in a cycle": {config: `{"dockerFile": "a"}`, ".devcontainer/a": "-> b", ".devcontainer/b": "-> a"},
		"Features": {
			config: `{"features": {"./a": {}}}`, ".devcontainer/a/devcontainer-feature.json": `{"dependsOn": {"./b": {}}}`, ".devcontainer/b/lib/x": "",
		},
		"scripts": {
			config: `{"initializeCommand": {"a": "cd bin && ./init", "b": ["make", "env"]}}`, "Makefile": "",
			"bin/init": "#!/bin/sh\n. \"$(dirname $0)/lib.sh\"", "bin/lib.sh": "for f in hooks/*; do . $f; done", "hooks/one": "",
		},
		"Compose": {
			config: `{"dockerComposeFile": ["../compose.yaml"]}`, ".env": "", "key": "", "app.env": "", "app/Dockerfile": "", "db/Dev": "", "base.yaml": "{}",
			"compose.yaml":    "include: [{path: db/compose.yaml}]\nsecrets: {k: {file: key}}\nservices: {a: {build: app, env_file: [{path: app.env}], extends: {file: base.yaml}}}",
			"db/compose.yaml": "services: {db: {build: {dockerfile: '${FILE:-Dev}'}}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			folderWith(t, dir, map[string]string{"other.sh": ""})
			got := slices.Sorted(maps.Keys(ReadSetup(folderWith(t, dir, files)).Files))
			if want := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestWhatTheInitializeCommandMadeIsNoChange(t *testing.T) {
	dir := t.TempDir()
	accepted := ReadSetup(folderWith(t, dir, map[string]string{".devcontainer.json": `{"initializeCommand": "cp example .env"}`}))
	made := ReadSetup(folderWith(t, dir, map[string]string{".env": "made"}))
	accepted.NoteGenerated(accepted, made)
	edited := ReadSetup(folderWith(t, dir, map[string]string{".env": "edited"}))
	if got := [][]string{accepted.ChangesIn(made), accepted.ChangesIn(edited)}; len(got[0]) != 0 || !slices.Equal(got[1], []string{".env"}) {
		t.Errorf("got %q", got)
	}
}

func TestAStandInTakesNoSetupFromABuildsContext(t *testing.T) {
	dir := t.TempDir()
	accepted := ReadSetup(folderWith(t, dir, map[string]string{
		".devcontainer.json": `{"dockerComposeFile": "compose.yaml"}`, "compose.yaml": "services: {a: {build: .}}", "Dockerfile": "first",
	}))
	folderWith(t, dir, map[string]string{"Dockerfile": "edited", ".env": "added", ".devcontainer/devcontainer.json": `{"dockerFile": "../main.go"}`, "main.go": "new"})
	up := Up{Claim: Claim{Folder: dir, Owner: "o", Scratch: t.TempDir()}, Instead: &accepted}
	if err := up.makeStandIn(accepted.Contexts); err != nil {
		t.Fatal(err)
	}
	standIn := Folder(up.configFolder())
	if changes := accepted.ChangesIn(ReadSetup(standIn)); len(changes) > 0 {
		t.Errorf("the stand-in differs in %q", changes)
	}
}
