//go:build !linux

package process

import "os/exec"

// RunTied is Run. Only Linux can have a process killed when its parent dies.
func RunTied(cmd *exec.Cmd) error { return Run(cmd) }
