//go:build integration

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// race times agentsctl and rsync, in turn, as they send one directory to one sshd.
type race struct {
	*testing.B
	bed  *testbed.Bed
	sshd *testbed.SSHD
	// kept is rsync on a connection that is open, as the controller's is, and fresh is rsync on a new one.
	upload, sandbox, kept, fresh []time.Duration
	cliMemory                    int64
}

// BenchmarkUpload times whole `plan start` commands that upload Go's source, against a controller that is running.
func BenchmarkUpload(b *testing.B) {
	b.Run("first", func(b *testing.B) { benchmarkUpload(b, "First upload of Go's `src`", (*race).first) })
	b.Run("second", func(b *testing.B) { benchmarkUpload(b, "Second upload, after one edit", (*race).second) })
}

func benchmarkUpload(b *testing.B, measure string, run func(*race)) {
	b.Helper()
	bed := testbed.New(b)
	r := &race{B: b, bed: bed, sshd: bed.SSHD("box")}
	bed.Server()
	bed.Configure("terminals:\n" + r.sshd.TerminalAt("box", r.sshd.Port))
	bed.Shell("src", `cp -RL "$(go env GOROOT)/src/." .; chmod -R u+w .`)
	bed.Write("plan.yaml", "source: src\nterminal: box\nsteps: [{run: 'true'}]")
	keptConnection(b, bed, r.sshd)
	bed.Must("run", bed.Write("empty.yaml", "terminal: box\nsteps: [{run: 'true'}]")) // Connects, and uploads the runner.
	// Linux counts the peak of the process that starts a command in the command's own, and earlier benchmarks have raised ours.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Fatal(err)
	}
	run(r)

	report(b,
		row{measure: measure, ours: millis(r.upload), against: "`rsync -az`", baseline: millis(r.fresh), ratio: 1},
		row{measure: "The same", ours: millis(r.upload), against: "rsync, kept `ssh`", baseline: millis(r.kept), ratio: 1},
		row{measure: "Until its sandbox exists", ours: millis(r.sandbox)},
		row{measure: "The largest process's peak memory", ours: megabytes(max(r.cliMemory, r.peakOf(bed.Program+" server"), r.peakOf(r.sshd.Root()))), limit: 150})
}

func (r *race) peakOf(command string) int64 {
	var peak int64
	for _, pid := range r.bed.Descendants(command) {
		peak = max(peak, r.bed.PeakMemory(pid))
	}
	if peak == 0 {
		r.Fatalf("no process has %q in its command line", command)
	}
	return peak
}

// first starts with an empty store and no stat cache.
func (r *race) first() {
	for r.Loop() {
		r.bed.Shell(".", "rm -rf kept fresh "+filepath.Join(r.bed.Home, "uploads"))
		r.round()
	}
}

// second follows an edit of one file. The first plan stays, and so does its tree.
func (r *race) second() {
	r.bed.Must("run", "plan.yaml")
	r.rsync("kept")
	r.rsync("fresh")
	for r.Loop() {
		r.bed.Shell("src", fmt.Sprint("echo // ", time.Now().UnixNano(), " >> net/http/server.go"))
		r.round()
	}
}

// round lets no side pay for writes that another left unflushed, or for the rest of the plan.
func (r *race) round() {
	id := r.bed.Plan("plan", "create", "plan.yaml").ID
	sandbox := filepath.Join(r.sshd.Root(), "workspaces", id)
	start := exec.Command(r.bed.Program, "plan", "start", id)
	start.Dir, start.Env = r.bed.Dir, r.bed.Env
	syscall.Sync()
	began := time.Now()
	if out, err := start.CombinedOutput(); err != nil {
		r.Fatalf("%v: %s", err, out)
	}
	r.upload = append(r.upload, time.Since(began))
	r.bed.UntilExists(sandbox)
	r.sandbox = append(r.sandbox, time.Since(began))
	if usage, ok := start.ProcessState.SysUsage().(*syscall.Rusage); ok {
		r.cliMemory = max(r.cliMemory, usage.Maxrss<<10)
	}
	r.bed.Must("plan", "wait", id)

	r.kept, r.fresh = append(r.kept, r.rsync("kept")), append(r.fresh, r.rsync("fresh"))
	if len(r.upload) == 1 {
		r.bed.Shell(".", "diff -r src kept && diff -r src fresh && diff -r src "+sandbox)
	}
	r.bed.Must("plan", "delete", id, "--yes")
}

func (r *race) rsync(to string) time.Duration {
	args := sshArgs(r.sshd)
	host, ssh := args[len(args)-1], "ssh "+strings.Join(args[:len(args)-1], " ")
	if to == "kept" {
		ssh += " -o ProxyCommand=false -S " + r.bed.Path("master")
	}
	syscall.Sync()
	return timed(func() { r.bed.Spawn("rsync", "-az", "-e", ssh, "src/", host+":"+r.bed.Path(to)).Succeed() })
}
