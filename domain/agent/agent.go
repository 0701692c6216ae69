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
	gemini,
	openCode,
	copilot,
	qwen,
	anyACP,
}

// Driver is all that is particular to one CLI. The CLI reads its prompt from stdin,
// prints a JSON object for each event, and can continue a thread. If it has a Dialect, the runner's client does that for it.
type Driver struct {
	// Kind identifies the CLI in stored records. An agent that has it as its name needs no `kind`.
	Kind run.Kind
	// Title is the product's name in a sentence.
	Title string
	// Binary is the program, unless an agent's settings name another. It is empty if they must give a `command`.
	Binary string
	// Login holds the arguments with which a person logs in. It is empty if the CLI asks when it starts.
	Login string
	// CheckEnv holds NAME=value pairs for the run that checks the login.
	CheckEnv []string
	// HasTiers says that the CLI takes a service tier, which is fixed when a thread is created.
	HasTiers bool
	// NeedsPrices says that the CLI reports tokens but no cost.
	NeedsPrices bool
	// NoTokens and NoCost say that no limit can rely on what the CLI reports of that.
	NoTokens, NoCost bool
	// NeedsZone says that the CLI prints local times without their zone.
	NeedsZone   bool
	Confinement Confinement
	// Dialect is nil unless the CLI speaks the Agent Client Protocol.
	Dialect *Dialect

	// Args returns the arguments for a run in dir. It gives every setting each time,
	// because a resumed thread forgets them.
	Args func(command run.Command, dir string) []string
	// Reopen returns the arguments with which a person goes on with a command's thread, on a TTY. It is nil if the CLI has no way.
	Reopen func(command run.Command) []string
	// Read fills in a report, which already has its Stderr, from the lines of stdout. It must not keep a line.
	// ended is the time of the exit, in the CLI's own zone if the driver has NeedsZone.
	Read func(stdout iter.Seq[[]byte], report *run.Report, ended time.Time)
	// Describe turns one event into text for a person; "" if it holds nothing of interest.
	Describe func(line []byte) string
	// Meter returns a new Meter for one run. It is nil for a CLI that prints nothing of its tokens before it ends.
	Meter func() Meter
	// TrySandbox holds the arguments that run an empty command in the CLI's own sandbox, with no call to the model.
	TrySandbox []string
	// Journal is nil for a CLI that keeps no total in a file.
	Journal *Journal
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

// DefaultKinds lists the kinds that each have an agent of their name in every config. The others are presets, which a config
// must name, so that no terminal is checked for a CLI that nobody uses.
func DefaultKinds() []run.Kind {
	return slices.DeleteFunc(Kinds(), func(kind run.Kind) bool { return For(kind).Dialect != nil })
}

// CountsTokens reports whether a limit on tokens can hold an agent of this kind.
func CountsTokens(kind run.Kind) bool { return For(kind).Exists() && !For(kind).NoTokens }

// CountsCost reports whether a limit on cost can hold an agent of this kind, once it has the prices that it needs.
func CountsCost(kind run.Kind) bool { return For(kind).Exists() && !For(kind).NoCost }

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
