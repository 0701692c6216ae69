package agent

import "agentsctl/domain/run"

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
