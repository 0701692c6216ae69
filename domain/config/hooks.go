package config

import (
	"time"

	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

// Hook names a point in an issue's life at which a project can run a script of its own.
type Hook string

// The hooks.
const (
	AfterCreate  Hook = "after_create"
	BeforeRun    Hook = "before_run"
	AfterRun     Hook = "after_run"
	BeforeRemove Hook = "before_remove"
)

// Closes reports whether a hook is a clean-up hook. Such a hook runs whatever people do with the issue, and its failure stops
// nothing.
func (h Hook) Closes() bool { return h == AfterRun || h == BeforeRemove }

// Hooks holds shell scripts.
type Hooks struct {
	AfterCreate  string `json:"after_create,omitempty"`
	BeforeRun    string `json:"before_run,omitempty"`
	AfterRun     string `json:"after_run,omitempty"`
	BeforeRemove string `json:"before_remove,omitempty"`
	// Timeout limits each run of a hook.
	Timeout Duration `json:"timeout"`
	// Permissions override the project's.
	Permissions run.Permissions `json:"permissions,omitempty"`
}

// Script is empty for a hook that is not set.
func (h Hooks) Script(hook Hook) string {
	return map[Hook]string{AfterCreate: h.AfterCreate, BeforeRun: h.BeforeRun, AfterRun: h.AfterRun, BeforeRemove: h.BeforeRemove}[hook]
}

func readHooks(v document.Value) Hooks {
	h := Hooks{Timeout: Duration{10 * time.Minute}}
	v.Read(document.Fields{
		string(AfterCreate):  func(v document.Value) { h.AfterCreate = v.NonBlankText() },
		string(BeforeRun):    func(v document.Value) { h.BeforeRun = v.NonBlankText() },
		string(AfterRun):     func(v document.Value) { h.AfterRun = v.NonBlankText() },
		string(BeforeRemove): func(v document.Value) { h.BeforeRemove = v.NonBlankText() },
		"permissions":        func(v document.Value) { h.Permissions = ReadPermissions(v) },
		"timeout":            func(v document.Value) { h.Timeout = readDuration(v) },
	})
	return h
}
