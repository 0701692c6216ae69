//go:build !linux

package confine

import (
	"errors"
	"os"
	"runtime"
)

var errUnsupported = errors.New("agentsctl cannot confine a run on " + runtime.GOOS)

// Probe finds no mechanism.
func Probe(string) (Level, error) { return Level{Lacks: errUnsupported.Error()}, nil }

// Start is never reached, since no Level Confines.
func (*Confinement) Start(string, []string, []string, [3]*os.File) (int, error) {
	return 0, errUnsupported
}

// Main is never reached either.
func Main() error { return errUnsupported }
