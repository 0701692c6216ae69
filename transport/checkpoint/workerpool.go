package checkpoint

import (
	"runtime"
	"sync"
	"sync/atomic"
)

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// workerPool runs one directory's tasks on idle workers, or on the caller if there are
// none, so a deep tree can neither deadlock nor start a goroutine for each file.
type workerPool struct {
	// busy holds a token for each goroutine at work, the caller among them.
	busy    chan struct{}
	running sync.WaitGroup
	shared  bool
	first   atomic.Pointer[error]
}

func (c *workerPool) do(task func() error) {
	if c.first.Load() != nil {
		return
	}
	select {
	case c.busy <- struct{}{}:
		c.shared = true
		c.running.Go(func() {
			c.fail(task())
			<-c.busy
		})
	default:
		c.fail(task())
	}
}

func (c *workerPool) fail(err error) {
	if err != nil {
		c.first.CompareAndSwap(nil, new(err))
	}
}

// wait waits for the tasks, and releases the caller's token meanwhile. Otherwise one large directory would be left to one worker.
func (c *workerPool) wait() error {
	if c.shared {
		<-c.busy
		c.running.Wait()
		c.busy <- struct{}{}
	}
	if err := c.first.Load(); err != nil {
		return *err
	}
	return nil
}
