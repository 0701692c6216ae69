package cluster

import (
	"context"
	"fmt"
	"sync"
)

// halter stops a node that must not go on. The node then refuses every transaction, and Lead returns the reason.
type halter struct {
	halted context.Context
	halt   context.CancelCauseFunc
	// abandoned is closed once a goroutine of raft's or pebble's has been parked. Neither can then be shut down.
	abandoned chan struct{}
	abandon   sync.Once
}

func newHalter() *halter {
	h := &halter{abandoned: make(chan struct{})}
	h.halted, h.halt = context.WithCancelCause(context.Background())
	return h
}

// park halts the node, and never returns. It is for the calls in which raft or pebble would answer an error with a panic. To the
// files this is a crash, and the process is about to exit.
func (h *halter) park(reason error) {
	h.halt(reason)
	h.abandon.Do(func() { close(h.abandoned) })
	select {}
}

// refusal is nil until the node has halted.
func (h *halter) refusal() error {
	if h.halted.Err() == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrNotLeader, context.Cause(h.halted))
}

// await returns the result of wait, unless the node halts first. Raft may then never answer.
func (h *halter) await(wait func() error) error {
	result := make(chan error, 1)
	go func() { result <- wait() }()
	select {
	case err := <-result:
		return err
	case <-h.halted.Done():
		return h.refusal()
	}
}
