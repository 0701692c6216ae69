package testbed

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// engineTools is what every Engine has: an engine and a CLI, each behind a script that counts, holds or breaks calls.
type engineTools struct {
	bed *Bed
	dir string
	// EnginePath and CLIPath are those scripts, which are what terminals get.
	EnginePath, CLIPath string
}

// gate needs nothing from its caller's environment, not even a PATH.
const gate = `#!/bin/sh
gate=%q/"$1"
echo >>"$gate.calls"
if [ -e "$gate.pause" ] && command -p mv "$gate.pause" "$gate.paused" 2>/dev/null; then
	while [ -e "$gate.paused" ]; do command -p sleep 0.02; done
fi
if [ -e "$gate.broken" ]; then
	echo "engine trouble" >&2
	exit 125
fi
exec %[2]q "$@"
`

// newEngineTools puts the gates before dir/bare-engine and dir/bare-cli, which the caller writes.
func (b *Bed) newEngineTools(dir string) engineTools {
	b.t.Helper()
	dir = b.Mkdir(dir)
	gates := b.Mkdir(dir + "/gates")
	return engineTools{
		bed: b, dir: dir,
		EnginePath: b.Write(dir+"/engine", fmt.Sprintf(gate, gates, dir+"/bare-engine")),
		CLIPath:    b.Write(dir+"/devcontainer", fmt.Sprintf(gate, gates, dir+"/bare-cli")),
	}
}

// Settings implements Engine.
func (e engineTools) Settings() string {
	return fmt.Sprintf("    container_engine: %s\n    devcontainer: %s\n", e.EnginePath, e.CLIPath)
}

// RunEngine runs one of the engine's commands. It is not counted, held or broken.
func (e engineTools) RunEngine(args ...string) *Process {
	e.bed.t.Helper()
	return e.bed.Spawn(e.dir+"/bare-engine", args...)
}

// RunCLI runs one of the CLI's commands on a directory of the bed, as a terminal would but for not being among the Ups.
func (e engineTools) RunCLI(command, dir string, args ...string) *Process {
	e.bed.t.Helper()
	return e.bed.Spawn(e.dir+"/bare-cli", append([]string{command, "--docker-path", e.EnginePath, "--workspace-folder", e.bed.Path(dir)}, args...)...)
}

// Calls counts the times that the engine or the CLI has been given a command.
func (e engineTools) Calls(command string) int { return len(e.bed.Read(e.gate(command) + ".calls")) }

// Ups implements Engine.
func (e engineTools) Ups() int { return e.Calls("up") }

// Containers implements Engine.
func (e engineTools) Containers() []string { return e.list("--all") }

// Running implements Engine.
func (e engineTools) Running() []string { return e.list() }

func (e engineTools) list(flags ...string) []string {
	e.bed.t.Helper()
	return strings.Fields(e.RunEngine(append([]string{"ps", "--quiet", "--no-trunc"}, flags...)...).Succeed().Stdout)
}

// Kill implements Engine.
func (e engineTools) Kill(id string) {
	e.bed.t.Helper()
	e.RunEngine("stop", "--time", "0", id).Succeed()
}

// Remove implements Engine.
func (e engineTools) Remove(id string) {
	e.bed.t.Helper()
	e.RunEngine("rm", "--force", "--time", "0", id).Succeed()
}

// Hold implements Engine.
func (e engineTools) Hold(command string) Failpoint {
	e.bed.t.Helper()
	e.bed.Write(e.gate(command)+".pause", "")
	return Failpoint{e.bed, e.gate(command)}
}

// Break implements Engine.
func (e engineTools) Break(command string) (fix func()) {
	e.bed.t.Helper()
	broken := e.bed.Write(e.gate(command)+".broken", "")
	return func() { e.bed.check(os.Remove(broken)) }
}

func (e engineTools) gate(command string) string { return filepath.Join(e.dir, "gates", command) }

// writeDevcontainer writes a devcontainer.json. A field adds to an earlier list or object
// of its name, so that a test's `runArgs` or `remoteEnv` does not undo the bed's.
func (e engineTools) writeDevcontainer(dir string, fields ...string) {
	e.bed.t.Helper()
	config := map[string]any{"image": image, "remoteUser": "dev"}
	for _, field := range fields {
		var more map[string]any
		if err := json.Unmarshal([]byte("{"+field+"}"), &more); err != nil {
			e.bed.t.Fatalf("%s is not of the form `\"key\": value`: %v", field, err)
		}
		for key, value := range more {
			config[key] = merged(config[key], value)
		}
	}
	content, err := json.MarshalIndent(config, "", "  ")
	e.bed.check(err)
	e.bed.Write(filepath.Join(dir, ".devcontainer/devcontainer.json"), string(content)+"\n")
}

func merged(earlier, later any) any {
	switch earlier := earlier.(type) {
	case []any:
		if list, ok := later.([]any); ok {
			return append(earlier, list...)
		}
	case map[string]any:
		if object, ok := later.(map[string]any); ok {
			maps.Copy(earlier, object)
			return earlier
		}
	}
	return later
}
