package cluster

import (
	"errors"
	"fmt"
)

// ErrStateDamaged means that a running node found damage in its state. Opening the store again rebuilds that from the log.
var ErrStateDamaged = errors.New("the store's state is damaged")

// Damage is harm to the log or to a snapshot, which a node cannot make good from its own files.
type Damage struct {
	Path   string
	Reason error
}

func (d *Damage) Error() string { return fmt.Sprintf("%s is damaged: %v", d.Path, d.Reason) }
func (d *Damage) Unwrap() error { return d.Reason }

func damaged(path, format string, args ...any) error {
	return &Damage{Path: path, Reason: fmt.Errorf(format, args...)}
}
