package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
)

// storedManifest says what an archive of stored data holds. Older archives lack any field that is added.
type storedManifest struct {
	// Bed is the directory in which it was made.
	Bed string
	// These are plans. Errored goes on once $MENDED is set. The second step of Running began
	// after the backup, and ended after its controller.
	Finished, Errored, Running string
	// Trees has the files of each checkpoint of Finished, as made without agentsctl.
	Trees []string
	// Shown is what commands printed with --json when the backup was taken.
	Shown map[string]json.RawMessage
}

// allEvents is the one command whose list goes on growing.
const allEvents = "events"

func TestStoredDataOfEveryReleaseOpens(t *testing.T) {
	t.Parallel()
	dir := testbed.Repository("cmd/agentsctl/testdata/stored")
	if *storedName != "" {
		makeStored(t, filepath.Join(dir, *storedName+".tar.zst"))
	}
	archives, _ := filepath.Glob(dir + "/*.tar.zst")
	equal(t, "there are archives", len(archives) > 0, true)
	for _, archive := range archives {
		for way, open := range map[string]func(*testbed.Bed){
			"as it was left":            func(*testbed.Bed) {},
			"from its snapshot and log": func(b *testbed.Bed) { b.Shell(b.Home, "rm -r store/state") },
			"from its backup": func(b *testbed.Bed) {
				b.Shell(b.Home, "rm -r store")
				b.Must("cluster", "restore", "backup", "--yes")
			},
		} {
			t.Run(filepath.Base(archive)+" "+way, func(t *testing.T) {
				b := newBed(t)
				b.Unpack(archive)
				m := testbed.Decode[storedManifest](b, testbed.Result{Stdout: b.Read("manifest.json")})
				open(b)
				showsTheSame(t, b, m)
				goesOn(t, b, m)
				rollsBack(t, b, m)
			})
		}
	}
}

func shown(b *testbed.Bed, command string) string {
	return b.Must(append(strings.Fields(command), "--json")...).Stdout
}

// showsTheSame lets a later version add fields, and nothing else.
func showsTheSame(t *testing.T, b *testbed.Bed, m storedManifest) {
	equal(t, "commands were recorded", len(m.Shown) > 0, true)
	for command, then := range m.Shown {
		was, is := map[string]string{}, map[string]string{}
		flatten(was, "", then)
		flatten(is, "", json.RawMessage(strings.ReplaceAll(shown(b, command), b.Dir, m.Bed)))
		if command == allEvents {
			delete(was, ".length")
		}
		for path, want := range was {
			equal(t, command+": "+path, is[path], want)
		}
	}
}

// flatten notes each plain value in some JSON, and each list's length, by its path.
func flatten(into map[string]string, path string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case json.Unmarshal(value, &fields) == nil && fields != nil:
		for name, field := range fields {
			flatten(into, path+"."+name, field)
		}
	case json.Unmarshal(value, &list) == nil && list != nil:
		into[path+".length"] = fmt.Sprint(len(list))
		for i, element := range list {
			flatten(into, fmt.Sprintf("%s[%d]", path, i), element)
		}
	default:
		var text string // Escapes may differ.
		into[path] = string(value)
		if json.Unmarshal(value, &text) == nil && text != "" {
			into[path] = fmt.Sprintf("%q", text)
		}
	}
}

func goesOn(t *testing.T, b *testbed.Bed, m storedManifest) {
	p := testbed.Decode[testbed.Plan](b, b.Must("plan", "resume", m.Running, "--json"))
	equal(t, "the message of the run that nobody saw end", p.Steps[1].Message, "uncollected")
	equal(t, "what the next step found", p.Steps[2].Message, "uncollected")
	equal(t, "the failed step was undone", b.Read(storedSandbox(b, m.Errored)+"/file"), "kept\n")
	b.Env = append(b.Env, "MENDED=yes")
	b.Must("plan", "resume", m.Errored)
	equal(t, "starts", starts(b), "after mended")
}

// The first release's plans were written for a shell in which only the last command decides.
func TestAStoredPlanKeepsTheShellThatItWasWrittenFor(t *testing.T) {
	b := newBed(t)
	b.Unpack(testbed.Repository("cmd/agentsctl/testdata/stored/2026-12.tar.zst"))
	m := testbed.Decode[storedManifest](b, testbed.Result{Stdout: b.Read("manifest.json")})
	file := planFile(b, logged("first", "echo kept > file"), logged("mended", "false; true"))
	exits(t, b.Run("plan", "resume", m.Errored, "--file", file), 0)
	exits(t, b.Run("run", file), 1, "exit code 1")
}

func rollsBack(t *testing.T, b *testbed.Bed, m storedManifest) {
	stored, sandbox := b.Checkpoints(m.Finished), storedSandbox(b, m.Finished)
	equal(t, "checkpoints", len(stored), len(m.Trees))
	packs := b.Size(b.Home + "/local/checkpoints/packs")
	b.Checkpoint(m.Finished)
	equal(t, "the store's size once the same files are saved again", b.Size(b.Home+"/local/checkpoints/packs"), packs)
	for i, want := range m.Trees { // The first is empty, so all that follows comes from the store.
		b.RollBack(m.Finished, stored[i].ID)
		equal(t, "the files of "+stored[i].ID, below(b, sandbox), want)
	}
}

// storedSandbox is needed because a plan shows the path at which its sandbox was made.
func storedSandbox(b *testbed.Bed, id string) string { return b.Home + "/local/workspaces/" + id }

// below describes what is in a directory, and not the directory itself.
func below(b *testbed.Bed, dir string) string {
	_, tree, _ := strings.Cut(b.Tree(dir), "\n")
	return strings.ReplaceAll(tree, "Lrwxr-xr-x", "Lrwxrwxrwx") // On macOS a link has a mode.
}
