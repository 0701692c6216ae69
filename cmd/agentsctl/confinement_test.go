package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/transport/runner/confine"
)

// switchOff makes the bed's terminals lack mechanisms: "namespaces", or "landlock-N" for that version.
func switchOff(b *testbed.Bed, mechanisms ...string) {
	for _, name := range mechanisms {
		b.Write("failpoints/"+name+".off", "")
	}
}

// landlockAbove names the versions of Landlock that a kernel with the given one lacks.
func landlockAbove(abi int) (mechanisms []string) {
	const beyondAny = 32
	for ; abi < beyondAny; abi++ {
		mechanisms = append(mechanisms, fmt.Sprint("landlock-", abi+1))
	}
	return mechanisms
}

const confinedAgent = "agents: {script: {kind: command, command: sh, permissions: workspace}}\n"

const confinedLocally = quick + confinedAgent + "terminals:\n  local:\n" + noRealEngine

// confinementOf returns what `terminal check` says of a terminal's level. The config must have confinedAgent and noRealEngine.
func confinementOf(b *testbed.Bed, terminal string) string {
	for line := range strings.Lines(b.Run("terminal", "check", terminal, "--agent", "script").Stdout) {
		if strings.Contains(line, "confinement") {
			return strings.Join(strings.Fields(line), " ")
		}
	}
	return ""
}

// confinedIfPossible is the `permissions` of a test that should run on any machine.
var confinedIfPossible = sync.OnceValue(func() string {
	level, _ := confine.Probe(os.TempDir())
	if !level.Confines() {
		return "permissions: full"
	}
	return "permissions: workspace"
})

func needsConfinement(t *testing.T) {
	t.Helper()
	if confinedIfPossible() == "permissions: full" {
		t.Skip("this machine has neither user namespaces nor Landlock")
	}
}

// The probe starts this binary as its helper.
func init() {
	if os.Args[len(os.Args)-1] == confine.HelperArg {
		_ = confine.Main()
		os.Exit(1)
	}
}

func TestAConfinedStepReachesNothingOfTheControllers(t *testing.T) {
	b, p := onPlane(t)
	b.Configure(confinedLocally + "projects:\n" + p.project("agent: script"))
	needsConfinement(t)
	b.Write("source/file", "")
	other := b.Plan("run", planFile(b, "  - run: echo >file\n"))
	tokens, _ := filepath.Glob(b.Path("*.token"))
	attempts := fmt.Sprintf(`try() { if (eval "$2") >/dev/null 2>&1; then printf '%%s ' "$1"; fi; }
try sandbox 'echo >>file'
try source ': >>"$BED/source/file"'
try other 'cat %s/file'
try token 'cat %s'
try data 'cat %s/controller.log'
try socket '%s plan list'`, other.Sandbox, tokens[0], b.Home, b.Program)
	plan := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: source\nsteps: [{run: %q}, {run: %[1]q, permissions: workspace}]", attempts)))
	equal(t, "what works unconfined", plan.Steps[0].Message, "sandbox source other token data socket")
	want := "sandbox"
	if strings.Contains(confinementOf(b, "local"), "the controller's") {
		want += " socket"
	}
	equal(t, "what works confined", plan.Steps[1].Message, want)
}

func TestACheckThatIsDeniedNamesWhatWouldAllowIt(t *testing.T) {
	b := newBed(t)
	b.Configure(confinedLocally)
	needsConfinement(t)
	const step = `steps: [{agent: script, prompt: "echo 'echo >$BED/outside' >check.sh", verify: sh check.sh`
	exits(t, b.Run("run", b.Write("plan.yaml", step+"}]")), 1, "`verify_permissions: full`")
	equal(t, "the agent's script wrote outside", b.Exists("outside"), false)
	b.Must("run", b.Write("plan.yaml", step+", verify_permissions: full}]"))
	equal(t, "it did so once it was allowed", b.Exists("outside"), true)
}

func TestAStepDoesNotStartIfWhatItMayWriteIsMissing(t *testing.T) {
	needsConfinement(t)
	b := newBed(t)
	file := b.Write("plan.yaml", "steps: [{run: mkdir ~/missing, permissions: workspace, allow: {write: [~/missing]}}]")
	exits(t, b.Run("run", file), 1, "(env)", "`allow.write` names ~/missing, which does not exist on the terminal")
}

func TestNothingThatAsksForConfinementRunsWithoutIt(t *testing.T) {
	needsProc(t)
	b := newBed(t)
	switchOff(b, append(landlockAbove(0), "namespaces")...)
	b.Configure(confinedLocally)
	contains(t, confinementOf(b, "local"), "absent confinement none: ", "no Landlock", "no user namespaces")
	for step, remedy := range map[string]string{
		`{agent: script, prompt: 'echo >$BED/ran'}`:                              "`permissions: full`",
		`{run: 'echo >$BED/ran', permissions: read-only}`:                        "`permissions: full`",
		`{run: 'echo >$BED/ran', verify: 'true', verify_permissions: workspace}`: "`verify_permissions: full`",
	} {
		exits(t, b.Run("run", b.Write("plan.yaml", "steps: ["+step+"]")), 1, "failed (env)", remedy)
	}
	equal(t, "something ran", b.Exists("ran"), false)
	b.Must("run", b.Write("plan.yaml", "steps: [{agent: script, prompt: 'echo >$BED/ran', verify: test -e $BED/ran, permissions: full}]"))
}
