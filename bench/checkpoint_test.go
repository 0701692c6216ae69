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
	bed  *testbed.Bed
	plan testbed.Plan
	// shadow is empty if git takes no part. dirs has the directory of each side that does.
	shadow    string
	dirs      []string
	ours, git []time.Duration
}

// BenchmarkCheckpoint times whole commands, against a controller that is running.
func BenchmarkCheckpoint(b *testing.B) {
	for _, c := range []struct {
		name   string
		run    func(*contest)
		result row
	}{
		{"first", (*contest).first, row{measure: "First checkpoint of Go's `src`", ratio: 0.33}},
		{"ten-files", (*contest).tenFiles, row{measure: "Checkpoint of ten changed files", ratio: 1}},
		{"rollback", (*contest).rollback, row{measure: "Rollback of those ten", ratio: 0.75}},
	} {
		var one figure
		b.Run(c.name, func(b *testing.B) {
			round := newContest(b, 1)
			c.run(round)
			one = millis(round.ours)
			c.result.ours, c.result.baseline, c.result.against = one, millis(round.git), "shadow git"
			report(b, c.result)
		})
		b.Run(c.name+"-ten-copies", func(b *testing.B) {
			round := newContest(b, 10)
			c.run(round)
			report(b,
				row{measure: "The same on ten copies", ours: millis(round.ours), against: "one copy", baseline: one, ratio: 11},
				row{measure: "The runner's peak memory for that", ours: megabytes(round.bed.PeakMemory(theRunner(b, round.bed))), limit: 300})
		})
	}
}

// newContest leaves git out of a contest on several copies, where it would take ten minutes.
func newContest(b *testing.B, copies int) *contest {
	b.Helper()
	c := &contest{B: b, bed: testbed.New(b)}
	c.bed.Server()
	c.bed.Shell("src", `cp -RL "$(go env GOROOT)/src/." .; chmod -R u+w .`)
	c.plan = c.bed.Plan("run", c.bed.Write("plan.yaml", "steps: [{run: 'true'}]"))
	c.bed.Shell(".", "cp -Rp src/. "+c.plan.Sandbox)
	for n := 1; n < copies; n++ {
		// Each copy's Go files differ from the others', or the store would keep one.
		c.bed.Shell(".", fmt.Sprintf(`cp -Rp src %s/copy%d; find %[1]s/copy%[2]d -type f -name '*.go' -exec sh -c 'for f; do echo // %[2]d >> "$f"; done' - {} +`, c.plan.Sandbox, n))
	}
	c.dirs = []string{c.plan.Sandbox}
	if copies == 1 {
		c.shadow = c.bed.Path("shadow")
		c.dirs = append(c.dirs, c.shadow)
		c.bed.Shell(".", "cp -Rp src shadow; git init -q --bare shadow.git")
	}
	return c
}

// inShadow runs git's commands directly, so that no shell counts against it.
func (c *contest) inShadow(commands ...string) (last string) {
	if c.shadow == "" {
		return ""
	}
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

// time lets neither side pay for writes that the other, or the set-up, left unflushed.
func (c *contest) time(ours, git func()) {
	syscall.Sync()
	c.ours = append(c.ours, timed(ours))
	syscall.Sync()
	c.git = append(c.git, timed(git))
}

func (c *contest) edit() {
	line := fmt.Sprintln("//", time.Now().UnixNano())
	for _, dir := range c.dirs {
		for _, name := range tenFiles {
			if err := os.WriteFile(dir+"/"+name, []byte(c.bed.Read(dir+"/"+name)+line), 0o600); err != nil {
				c.Fatal(err)
			}
		}
	}
}

func (c *contest) checkpoint() {
	c.time(func() { c.bed.Must("checkpoint", "create", c.plan.ID) }, func() { c.shadowCheckpoint() })
}

// first hands the files on to a new plan for each round, since deleting the old one empties the store.
func (c *contest) first() {
	for c.Loop() {
		c.checkpoint()
		c.bed.Shell(".", "mv "+c.plan.Sandbox+" files; rm -rf shadow.git; git init -q --bare shadow.git")
		c.bed.Must("plan", "delete", c.plan.ID, "--yes")
		c.plan = c.bed.Plan("run", "plan.yaml")
		c.bed.Shell(".", "mv -T files "+c.plan.Sandbox)
	}
}

func (c *contest) tenFiles() {
	c.bed.Checkpoint(c.plan.ID)
	c.shadowCheckpoint()
	for c.Loop() {
		c.edit()
		c.checkpoint()
	}
}

// rollback takes back ten files that both sides have saved. Only agentsctl saves again first.
func (c *contest) rollback() {
	start, tree := c.bed.Checkpoint(c.plan.ID), c.shadowCheckpoint()
	for c.Loop() {
		c.edit()
		c.bed.Checkpoint(c.plan.ID)
		c.shadowCheckpoint()
		c.time(func() { c.bed.Must("plan", "rollback", c.plan.ID, start.ID, "--yes") }, func() { c.inShadow("read-tree --reset -u "+tree, "clean -fdx") })
	}
	for _, dir := range c.dirs {
		c.bed.Shell(".", "diff -r -x 'copy[0-9]' src "+dir)
	}
}
