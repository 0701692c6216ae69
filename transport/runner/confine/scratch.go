package confine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/otiai10/copy"

	"agentsctl/transport/runner/disk"
)

// makeScratch makes the scratch directory and its contents. No run has been able to write there yet.
func (c *Confinement) makeScratch() error {
	var failures []error
	at := func(name string) string {
		path := filepath.Join(c.Scratch, name)
		failures = append(failures, os.MkdirAll(filepath.Dir(path), 0o700))
		return path
	}
	try := func(err error) { failures = append(failures, err) }
	for _, name := range c.Dirs {
		try(os.MkdirAll(at(name), 0o700))
	}
	for name, text := range c.Files {
		try(os.WriteFile(at(name), []byte(text), 0o600))
	}
	for name, target := range c.Links {
		try(os.Symlink(target, at(name)))
	}
	for name, original := range c.Copies {
		if exists(original) {
			try(copy.Copy(resolve(original), at(name)))
		}
	}
	var logins []*login
	for name, original := range c.Logins {
		at(name)
		home, inHome, _ := strings.Cut(name, "/")
		dir, err := os.OpenRoot(at(home))
		try(err)
		logins = append(logins, &login{original: original, dir: dir, name: inHome})
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	c.logins = syncLogins(logins)
	return nil
}

// Close keeps a login that the run has renewed, and removes the run's scratch directory. No process of the run may be left.
// It does nothing for a run that is not confined, whose Confinement is nil.
func (c *Confinement) Close() {
	if c == nil {
		return
	}
	if c.logins != nil {
		c.logins.stop()
	}
	_ = disk.RemoveAll(c.Scratch) // What is left goes with the run's logs.
}
