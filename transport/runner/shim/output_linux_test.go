package shim

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"agentsctl/transport/runner/rundir"
)

// This is how Node writes before process.exit.
func TestABurstThatDoesNotWaitIsKeptWhole(t *testing.T) {
	const size = 200 << 10
	var o output
	dir := rundir.Dir(t.TempDir())
	stdout, stderr, err := o.open(dir, Masking{})
	if err != nil {
		t.Fatal(err)
	}
	fd := int(stdout.Fd())
	if err := syscall.SetNonblock(fd, true); err != nil {
		t.Fatal(err)
	}
	_, err = syscall.Write(fd, make([]byte, size))
	if err := errors.Join(err, stdout.Close(), stderr.Close(), o.close()); err != nil {
		t.Fatal(err)
	}
	if log, err := os.ReadFile(dir.Path(rundir.StdoutFile)); len(log) != size {
		t.Errorf("the log has %d of %d bytes (%v)", len(log), size, err)
	}
}
