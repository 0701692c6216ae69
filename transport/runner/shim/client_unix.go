//go:build unix

package shim

import (
	"syscall"
	"time"
)

// letClientCancel sends TERM to a client before the rest of its run gets that, so that the client can cancel its agent's turn. An
// agent that is cancelled saves its thread and says what it used. This takes up to half of the grace period.
func (s *shim) letClientCancel(pid int, ended chan ending) {
	if !s.IsClient || len(ended) > 0 {
		return
	}
	began := time.Now()
	_ = syscall.Kill(pid, syscall.SIGTERM) // It may just have ended.
	select {
	case end := <-ended:
		ended <- end
	case <-time.After(s.Grace / 2):
	}
	s.Grace -= min(time.Since(began), s.Grace/2)
}
