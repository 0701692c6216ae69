package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// FakeEngine needs no root, podman or node. Its containers' commands run on this machine, as the
// test's user, and `up` reports the host's directory as the folder. See the program enginefake.
type FakeEngine struct{ engineTools }

var _ Engine = (*FakeEngine)(nil)

// buildEngineFake keeps the program in memory, so that a package with no TestMain leaves nothing behind.
var buildEngineFake = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "enginefake-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", dir, "./deploy/testbed/enginefake")
	cmd.Dir = repository
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building enginefake: %w\n%s", err, output)
	}
	return os.ReadFile(filepath.Join(dir, "enginefake"))
})

// FakeEngine makes one.
func (b *Bed) FakeEngine() *FakeEngine {
	b.t.Helper()
	program, err := buildEngineFake()
	b.check(err)
	f := &FakeEngine{b.newEngineTools("fake-engine")}
	home, path := b.Mkdir(f.dir+"/home"), os.Getenv("PATH")
	b.Write(f.dir+"/image.env", fmt.Sprintf("PATH=%s\nHOME=%s\nSHELL=/bin/sh\nBED=%s\nTMPDIR=%s", path, home, b.Dir, b.Mkdir(f.dir+"/tmp")))
	b.Write(home+"/.profile", fmt.Sprintf("export PATH=%q\n", path)) // This machine's /etc/profile may have replaced it.
	script := fmt.Sprintf("#!/bin/sh\nexec %q %q \"$@\"\n", b.Write(f.dir+"/enginefake", string(program)), f.dir)
	b.Write(f.dir+"/bare-engine", script)
	b.Write(f.dir+"/bare-cli", script)
	return f
}

// Devcontainer implements Engine.
func (f *FakeEngine) Devcontainer(dir string, fields ...string) {
	f.bed.t.Helper()
	f.writeDevcontainer(dir, fields...)
}

// Existing implements Engine.
func (f *FakeEngine) Existing(name string) {
	f.bed.t.Helper()
	f.RunEngine("run", "--name", name, "--volume", f.bed.Dir+":"+f.bed.Dir, image).Succeed()
}
