// Package zone records the time zone that a command ran in. It stores the zone's rules and not its name, since a container and
// its host may interpret a name differently, or not know it.
package zone

import (
	"bytes"
	"context"
	_ "embed" // For the script.
	"encoding/binary"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"agentsctl/transport/runner/disk"
)

//go:embed zone.sh
var script string

// probeLimit is how long an engine that hangs may hold up a run's exit.
const probeLimit = 10 * time.Second

// Argv returns the command that a Probe runs, directly or by way of an engine's client.
func Argv() []string { return []string{"/bin/sh", "-c", script} }

// Probe runs Argv where another command ran, and with its time zone.
type Probe struct{ Argv, Env []string }

// OnHost returns the probe for a command that had the environment env. A probe is not confined, so it takes none of
// the command's search paths, which may lead to files that the command wrote.
func OnHost(env []string) *Probe {
	kept := slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		return !strings.HasPrefix(pair, "TZ=") && !strings.HasPrefix(pair, "TZDIR=")
	})
	return &Probe{Argv: Argv(), Env: append(kept, "PATH="+os.Getenv("PATH"))}
}

// Record writes the zone to path, as a TZif file.
func (p Probe) Record(path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.Argv[0], p.Argv[1:]...)
	cmd.Env = p.Env
	cmd.Dir = "/"
	cmd.WaitDelay = time.Second
	rules, err := cmd.Output()
	if err != nil {
		return err
	}
	if posix, ok := bytes.CutPrefix(rules, []byte("TZ=")); ok {
		rules = fromPOSIX(posix)
	}
	if _, err := time.LoadLocationFromTZData("", rules); err != nil {
		return err
	}
	return disk.Replace(path, rules)
}

// Read returns the zone that was recorded at path.
func Read(path string) (*time.Location, error) {
	rules, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return time.LoadLocationFromTZData("", rules)
}

// fromPOSIX wraps a POSIX rule such as JST-9 as the footer of a TZif file with no transitions, which is the only place where
// package time reads such a rule. An invalid rule gives UTC, as in libc.
func fromPOSIX(rule []byte) []byte {
	const utc = "\x00\x00\x00\x00\x00\x00" + "UTC\x00" // One type of local time, and its name.
	block := append([]byte("TZif2"), make([]byte, 15)...)
	for _, count := range []uint32{0, 0, 0, 0, 1, 4} { // The last two count the types, and the names' bytes.
		block = binary.BigEndian.AppendUint32(block, count)
	}
	block = append(block, utc...)
	return slices.Concat(block, block, []byte("\n"), rule, []byte("\n"))
}
