package runner

import (
	"fmt"
	"path"
	"runtime"
	"strings"

	"agentsctl/domain/fault"
)

// Crashed is the Reason of an error from a call that panicked, or whose runner died while the link was alive.
// The call may have had a part of its effect.
const Crashed = "runner_crashed"

// catchPanic calls do, and returns nil unless it panics.
func catchPanic(do func()) (crash *fault.Error) {
	defer func() {
		if value := recover(); value != nil {
			crash = fault.New(fault.Failed, "the runner had an internal error: %.500s, in %s; please report it", fmt.Sprint(value), panicPlace())
			crash.Reason = Crashed
		}
	}()
	do()
	return nil
}

// panicPlace names the line that panicked. It must be called by the deferred function that recovers.
func panicPlace() string {
	const ownFrames = 3 // runtime.Callers, this function and the deferred one.
	stack := make([]uintptr, 32)
	frames := runtime.CallersFrames(stack[:runtime.Callers(ownFrames, stack)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Sprintf("%s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line)
		}
	}
}
