//go:build integration

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// tenFiles are in ten directories.
var tenFiles = strings.Fields(`fmt/print.go net/http/server.go os/file.go io/io.go runtime/proc.go
	strings/strings.go sync/mutex.go time/time.go encoding/json/decode.go cmd/go/main.go`)

// contest times agentsctl and a shadow git repository, in turn, on the same work. Each has
// a copy of Go's source of its own.
type contest struct {
	*testing.B
	bed            *testbed.Bed
	source, shadow string
	ours, git      []time.Duration
}

// BenchmarkCheckpoint times whole commands, against a controller that is running.
func BenchmarkCheckpoint(b *testing.B) {
	bed := testbed.New(b)
	bed.Server()
	source := bed.Path("src")
	bed.Shell(source, `cp -RL "$(go env GOROOT)/src/." .; chmod -R u+w .`)
	for _, c := range []struct {
		name string
		run  func(*contest)
	}{
		{"first", (*contest).first}, {"ten-files", (*contest).tenFiles}, {"rollback", (*contest).rollback},
		{"list", (*contest).list}, {"resume", (*contest).resume},
	} {
		b.Run(c.name, func(b *testing.B) {
			round := &contest{B: b, bed: bed, source: source, shadow: bed.Path("shadow")}
			c.run(round)
			ours, git := median(round.ours), median(round.git)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours.Seconds()*1000, "ms/agentsctl")
			b.ReportMetric(git.Seconds()*1000, "ms/git")
			b.ReportMetric(float64(ours)/float64(git), "x-git")
			bed.Shell(".", `for id in $(ls state/local/workspaces); do `+bed.Program+` plan delete $id --yes; done`)
		})
	}
}

// inShadow runs git's commands directly, so that no shell counts against it.
func (c *contest) inShadow(commands ...string) (last string) {
	for _, command := range commands {
		cmd := exec.Command("git", strings.Fields(command)...)
		cmd.Dir, cmd.Env = c.shadow, append(c.bed.Env, "GIT_DIR="+c.shadow+".git", "GIT_WORK_TREE="+c.shadow)
		out, err := cmd.Output()
		if err != nil {
			c.Fatal(command, err)
		}
		last = strings.TrimSpace(string(out))
	}
	return last
}

func (c *contest) shadowCheckpoint() string { return c.inShadow("add -Af", "write-tree") }

// fresh returns a plan, and makes a shadow, that hold the source and have saved none of it.
func (c *contest) fresh(steps string) testbed.Plan {
	p := c.bed.Plan("run", c.bed.Write("plan.yaml", "steps: ["+steps+"]"))
	c.bed.Shell(".", fmt.Sprintf("rm -rf shadow shadow.git; cp -Rp src shadow; git init -q --bare shadow.git; cp -Rp src/. %s", p.Sandbox))
	return p
}

// time lets neither side pay for writes that the other, or the set-up, left unflushed.
func (c *contest) time(ours, git func()) {
	syscall.Sync()
	c.ours = append(c.ours, timed(ours))
	syscall.Sync()
	c.git = append(c.git, timed(git))
}

func (c *contest) edit(p testbed.Plan) {
	line := fmt.Sprintln("//", time.Now().UnixNano())
	for _, dir := range []string{p.Sandbox, c.shadow} {
		for _, name := range tenFiles {
			if err := os.WriteFile(dir+"/"+name, []byte(c.bed.Read(dir+"/"+name)+line), 0o600); err != nil {
				c.Fatal(err)
			}
		}
	}
}

func (c *contest) first() {
	for c.Loop() {
		p := c.fresh("{run: 'true'}")
		c.time(func() { c.bed.Must("checkpoint", "create", p.ID) }, func() { c.shadowCheckpoint() })
		c.bed.Must("plan", "delete", p.ID, "--yes") // It empties the store.
	}
}

func (c *contest) tenFiles() {
	p := c.fresh("{run: 'true'}")
	c.bed.Checkpoint(p.ID)
	c.shadowCheckpoint()
	for c.Loop() {
		c.edit(p)
		c.time(func() { c.bed.Must("checkpoint", "create", p.ID) }, func() { c.shadowCheckpoint() })
	}
}

// rollback takes back ten files that both sides have saved. Only agentsctl saves again first.
func (c *contest) rollback() {
	p := c.fresh("{run: 'true'}")
	start, tree := c.bed.Checkpoint(p.ID), c.shadowCheckpoint()
	for c.Loop() {
		c.edit(p)
		c.bed.Checkpoint(p.ID)
		c.shadowCheckpoint()
		c.time(func() { c.bed.Must("plan", "rollback", p.ID, start.ID, "--yes") }, func() { c.inShadow("read-tree --reset -u "+tree, "clean -fdx") })
	}
	for _, dir := range []string{p.Sandbox, c.shadow} {
		c.bed.Shell(".", "diff -r src "+dir)
	}
}

func (c *contest) list() {
	const checkpoints = 100
	p := c.fresh("{run: 'true'}")
	parent := ""
	for len(c.bed.Checkpoints(p.ID)) < checkpoints {
		c.edit(p)
		c.bed.Checkpoint(p.ID)
		parent = " -p " + c.inShadow("commit-tree -m checkpoint "+c.shadowCheckpoint()+parent)
	}
	for c.Loop() {
		c.time(func() { c.bed.Must("checkpoint", "list", p.ID) }, func() { c.inShadow("log " + strings.TrimPrefix(parent, " -p ")) })
	}
}

// resume runs a plan's last step, which changes ten files, and checkpoints it. Git has
// no resume, so its side is that step and a checkpoint.
func (c *contest) resume() {
	step := "for name in " + strings.Join(tenFiles, " ") + "; do echo // $$ >> $name; done"
	p := c.fresh("{run: 'true'}, {run: 'test -e fmt || exit; " + step + "'}")
	start := c.bed.Checkpoint(p.ID)
	c.shadowCheckpoint()
	for c.Loop() {
		c.bed.RollBack(p.ID, start.ID)
		c.time(func() { c.bed.Must("plan", "resume", p.ID) }, func() {
			c.bed.Spawn("sh", "-c", "cd shadow; "+step).Succeed()
			c.shadowCheckpoint()
		})
	}
}
