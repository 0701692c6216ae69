package agent

import (
	"bytes"

	"agentsctl/domain/lazy"
	"agentsctl/domain/run"
)

// Meter counts what one run uses while it goes on. The shim feeds it, so that a limit can stop the run,
// and so that a run which ends without reporting its totals is still counted.
//
// An agent's tools can write to all that a Meter is given, so its memory must not grow with its input.
type Meter interface {
	// Event takes the next line of stdout. It must not keep the line.
	Event(line []byte)
	// Used returns what this run has used so far, without the earlier runs of its thread.
	// Its cost is nil if the CLI has given none.
	Used() run.Usage
}

// lingerer is the Meter of a CLI that may not exit once it has answered.
type lingerer interface{ answered() bool }

// Journal says how to find a thread's running total in the CLI's own file, which is the ThreadFile of its first Home.
// A run that is stopped prints no total, but leaves one there.
type Journal struct {
	// Thread returns the thread that a line of stdout announces, if any.
	Thread func(event []byte) string
	// Mark is a text that each line with a total holds.
	Mark string
	// Totals returns the total in a line of the file; zero if it has none.
	Totals func(record []byte) run.Usage
}

// JournalHome returns the directory that holds the Journal.
func (d Driver) JournalHome() Home { return d.Confinement.Homes[0] }

// Tally follows one run through its stdout and its Journal. The journal may be read any number of times, from any line.
type Tally struct {
	driver Driver
	meter  Meter
	thread string
	// earlier is the thread's total before the run.
	earlier, totals run.Usage
}

// Tally returns a Tally for a run. earlier is what has been counted of the thread that it continues.
func (d Driver) Tally(earlier run.Usage) *Tally {
	t := &Tally{driver: d, earlier: earlier}
	if d.Meter != nil {
		t.meter = d.Meter()
	}
	return t
}

// plainThread matches the ids that can be part of a file's name.
var plainThread = lazy.Regexp(`^\w[\w-]{0,127}$`)

// Event takes the next line of stdout.
func (t *Tally) Event(line []byte) {
	if t.meter != nil {
		t.meter.Event(line)
	}
	if t.thread != "" || t.driver.Journal == nil {
		return
	}
	if id := t.driver.Journal.Thread(line); plainThread().MatchString(id) {
		t.thread = id
	}
}

// Thread returns the thread whose journal is to be read; empty if there is none yet.
func (t *Tally) Thread() string { return t.thread }

// Record takes a line of the journal.
func (t *Tally) Record(line []byte) {
	if !bytes.Contains(line, []byte(t.driver.Journal.Mark)) {
		return
	}
	if totals := t.driver.Journal.Totals(line).Plausible(); totals.Tokens() > max(t.earlier.Tokens(), t.totals.Tokens()) {
		t.totals = totals
	}
}

// Totals returns the thread's running total by its journal; zero if this run has added nothing there.
func (t *Tally) Totals() run.Usage { return t.totals }

// Used returns what this run is known to have used.
func (t *Tally) Used() (used run.Usage) {
	if t.meter != nil {
		used = t.meter.Used().Plausible()
	}
	if recorded := t.totals.Since(t.earlier); recorded.Tokens() > used.Tokens() {
		return recorded
	}
	return used
}

// Answered reports whether the CLI has given its answer, and so has no reason to go on.
func (t *Tally) Answered() bool {
	meter, lingers := t.meter.(lingerer)
	return lingers && meter.answered()
}
