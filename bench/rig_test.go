//go:build integration

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// rig is three nodes with default settings, and the terminal "box" behind sshd.
type rig struct {
	*testbed.Bed
	b       *testing.B
	cluster *testbed.Cluster
	sshd    *testbed.SSHD
}

func newRig(b *testing.B, settings ...string) rig {
	b.Helper()
	bed := testbed.New(b)
	r := rig{bed, b, bed.InitCluster("cluster").Start(), bed.SSHD("box")}
	r.Configure("terminals:\n" + r.sshd.TerminalAt("box", r.sshd.Port) + strings.Join(settings, "\n"))
	return r
}

func steps(script string, n int) string { return strings.Repeat("  - run: "+script+"\n", n) }

// complete runs a plan for longer than the bed would wait for a command, and returns its id.
func (r rig) complete(file string) string {
	id := r.Plan("run", file, "--detach").ID
	wait := r.Start("plan", "wait", id)
	wait.Patience = 10 * time.Minute
	wait.Wait() // Some plans are meant to fail.
	return id
}

// runner returns the process that serves the connection to box.
func (r rig) runner() int { return theRunner(r.b, r.Bed) }

func theRunner(b *testing.B, bed *testbed.Bed) int {
	b.Helper()
	serving := bed.Descendants("runner-serve")
	if len(serving) == 0 {
		b.Fatal("no runner is serving")
	}
	// A login shell that stayed to wait for it has the same words in its command line.
	return slices.MaxFunc(serving, func(x, y int) int { return cmp.Compare(bed.PeakMemory(x), bed.PeakMemory(y)) })
}

func (r rig) metric(node *testbed.Node, name string) float64 {
	value, err := strconv.ParseFloat(node.Metric(name), 64)
	if err != nil {
		r.b.Fatal(name, err)
	}
	return value
}

// since returns how long after began a step wrote the time to a file.
func (r rig) since(began time.Time, file string) time.Duration {
	return time.Unix(0, int64(r.PID(file))).Sub(began)
}

func sshArgs(sshd *testbed.SSHD) []string {
	return []string{
		"-F", os.DevNull, "-i", sshd.Dir + "/id", "-p", strconv.Itoa(sshd.Port),
		"-o", "BatchMode=yes", "-o", "UserKnownHostsFile=" + sshd.Dir + "/known_hosts", fmt.Sprintf("%s@127.0.0.1", sshd.User),
	}
}

const keptSSH = "kept `ssh`"

// keptConnection returns a function that times `true` through a ControlMaster, as the mean of n.
func keptConnection(b *testing.B, bed *testbed.Bed, sshd *testbed.SSHD) func(n int) time.Duration {
	b.Helper()
	args := append([]string{"-S", bed.Path("master")}, sshArgs(sshd)...)
	bed.Spawn("ssh", append([]string{"-M", "-N"}, args...)...)
	bed.UntilExists("master")
	return func(n int) time.Duration {
		return timed(func() {
			for range n {
				// With the master gone, ssh would quietly make a slow connection of its own.
				if err := exec.Command("ssh", slices.Concat([]string{"-o", "ProxyCommand=false"}, args, []string{"true"})...).Run(); err != nil {
					b.Fatal(err)
				}
			}
		}) / time.Duration(n)
	}
}
