// Package agent has a driver for each agent CLI: how to start it, and what its output means.
// The CLIs change often, so events and fields that are not known are ignored.
package agent

import (
	"iter"
	"slices"
	"time"

	"agentsctl/domain/run"
)

// drivers is in the order in which messages and the schema list them.
var drivers = []Driver{
	codex,
	claudeCode,
}

// Driver is all that is particular to one CLI. The CLI reads its prompt from stdin,
// prints a JSON object for each event, and can continue a thread.
type Driver struct {
	// Kind identifies the CLI in stored records. It also names the agent that exists by default.
	Kind run.Kind
	// Title is the product's name in a sentence.
	Title string
	// Binary is the program, unless an agent's settings name another.
	Binary string
	// Login holds the arguments with which a person logs in.
	Login string
	// CheckEnv holds NAME=value pairs for the run that checks the login.
	CheckEnv []string
	// HasTiers says that the CLI takes a service tier, which is fixed when a thread is created.
	HasTiers bool
	// NeedsPrices says that the CLI reports tokens but no cost.
	NeedsPrices bool
	// NeedsZone says that the CLI prints local times without their zone.
	NeedsZone   bool
	Confinement Confinement

	// Args returns the arguments for a run in dir. It gives every setting each time,
	// because a resumed thread forgets them.
	Args func(command run.Command, dir string) []string
	// Read fills in a report, which already has its Stderr, from the lines of stdout. It must not keep a line.
	// ended is the time of the exit, in the CLI's own zone if the driver has NeedsZone.
	Read func(stdout iter.Seq[[]byte], report *run.Report, ended time.Time)
	// Describe turns one event into text for a person; "" if it holds nothing of interest.
	Describe func(line []byte) string
	// Meter returns a new Meter for one run. It is nil for a CLI that tells nothing of its tokens before it ends.
	Meter func() Meter
}

// Drivers returns every driver.
func Drivers() []Driver { return slices.Clone(drivers) }

// Kinds lists the kinds that have a driver.
func Kinds() (kinds []run.Kind) {
	for _, d := range drivers {
		kinds = append(kinds, d.Kind)
	}
	return kinds
}

// For returns a kind's driver. For a kind that has none, such as run.Custom, it returns the zero Driver.
func For(kind run.Kind) Driver {
	for _, d := range drivers {
		if d.Kind == kind {
			return d
		}
	}
	return Driver{}
}

// Exists is false for the zero Driver, whose functions must not be called.
func (d Driver) Exists() bool { return d.Kind != "" }
