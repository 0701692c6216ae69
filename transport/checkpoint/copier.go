package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Copier copies to one store the objects that it lacks. The two ends never talk to each other directly, and each may be any
// number of hops away. Each of the three calls is safe to repeat, and so is Copy.
type Copier struct {
	Lacks  func(context.Context) (Wanted, error)
	Supply func(ctx context.Context, list []byte) (objects []byte, err error)
	Take   func(ctx context.Context, objects []byte) error
	// Gentle sends one small batch at a time, so that other calls on the same links are not held up for long.
	Gentle bool
	// Progress, if it is set, is given an estimate of the file bytes at the receiver, and the exact number of bytes sent.
	Progress func(present, sent int64)
}

// Batches grow only while they are sent quickly, so that on a slow link no other call waits long behind a batch.
const (
	smallBatch      = 256 << 10
	largeBatch      = 2 << 20
	quickSend       = 500 * time.Millisecond
	batchesInFlight = 4
	// maxFruitless is how many rounds in a row may make no progress. A broken link can lose the objects that a round sent.
	maxFruitless = 5
)

// Copy returns once the receiver has the complete trees.
func (f Copier) Copy(ctx context.Context) error {
	c := copying{Copier: f}
	c.limit.Store(smallBatch)
	var last []byte
	for fruitless := 0; fruitless < maxFruitless; fruitless++ {
		wanted, err := f.Lacks(ctx)
		if err != nil {
			return err
		}
		c.present = wanted.Present
		c.report(0, 0)
		if len(wanted.List) == 0 {
			return nil
		}
		if !bytes.Equal(wanted.List, last) {
			last, fruitless = wanted.List, 0
		}
		if err := c.round(ctx, wanted.List); err != nil {
			return err
		}
	}
	return errors.New("the other end keeps asking for objects that it has been sent; its disk may be failing")
}

type copying struct {
	Copier
	limit atomic.Int64

	mu            sync.Mutex
	present, sent int64
}

func (c *copying) report(present, sent int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.present, c.sent = c.present+present, c.sent+sent
	if c.Progress != nil {
		c.Progress(c.present, c.sent)
	}
}

func (c *copying) round(ctx context.Context, list []byte) error {
	wants, err := readWants(list)
	sends, ctx := errgroup.WithContext(ctx)
	sends.SetLimit(batchesInFlight)
	if c.Gentle {
		sends.SetLimit(1)
	}
	// Split even a small round into several batches. Otherwise one core would compress it all while the receiver waits.
	share := max(mostOf(wants)/batchesInFlight, smallBatch)
	for len(wants) > 0 && ctx.Err() == nil {
		var some []byte
		var most int64
		for limit := min(c.limit.Load(), share); len(wants) > 0 && (some == nil || most+wants[0].most <= limit); wants = wants[1:] {
			some = wants[0].append(some)
			most += wants[0].most + int64(len(hash{}))
		}
		sends.Go(func() error { return c.send(ctx, some, most) })
	}
	return cmp.Or(err, sends.Wait())
}

func (c *copying) send(ctx context.Context, list []byte, most int64) error {
	began := time.Now()
	objects, err := c.Supply(ctx, list)
	if err == nil {
		err = c.Take(ctx, objects)
	}
	if err != nil {
		return err
	}
	switch limit := c.limit.Load(); {
	case time.Since(began) > 2*quickSend:
		c.limit.Store(max(limit/2, smallBatch))
	case time.Since(began) < quickSend && 2*most > limit && !c.Gentle:
		c.limit.Store(min(limit*2, largeBatch))
	}
	c.report(contentOf(objects), int64(len(objects)))
	return nil
}

// contentOf returns the total uncompressed size of a batch's objects.
func contentOf(objects []byte) (size int64) {
	for d := (decoder{data: objects}); len(d.data) > 0 && !d.failed; {
		d.take(uint64(len(hash{})))
		length := d.number()
		size += int64(d.number())
		d.take(length)
	}
	return size
}
