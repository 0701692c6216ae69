package main

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

var (
	damageAll  = flag.Bool("damage.all", false, "do each kind of damage to each file, not just one kind")
	damageSeed = flag.Uint64("damage.seed", 1, "the seed of the damage's kinds and places")
)

// noLocalWork keeps the terminal `local` from making its root among the controller's files.
const noLocalWork = "terminals: {box: {ssh: 'nobody@127.0.0.1:1', concurrency: 0}, local: {root: ~/root}}\n"

// dataFiles has a pattern for each kind of file that a stopped node leaves.
var dataFiles = []string{
	"store/raft.db", "store/mark", "store/state.sum", "store/automatic.backup", "store/reserve/*",
	"store/snapshots/*/meta.json", "store/snapshots/*/state.bin", "store/snapshots/*/seal",
	"store/state/*.sst", "store/state/*.log", "store/state/MANIFEST-*", "store/state/OPTIONS-*", "store/state/marker.*", "store/state/LOCK",
	"*.*",
}

// harms each return what a file holds afterwards, or nil if it is removed.
var harms = map[string]func(dice *rand.Rand, now, older []byte) []byte{
	"a flipped bit": func(dice *rand.Rand, now, _ []byte) []byte {
		// Most of a log's file is unused, and zero.
		for range 1000 {
			if at := dice.IntN(len(now) + 1); at < len(now) && now[at] != 0 {
				now[at] ^= 1 << dice.IntN(8)
				break
			}
		}
		return now
	},
	"a truncation":  func(dice *rand.Rand, now, _ []byte) []byte { return now[:dice.IntN(len(now)/2+1)] },
	"an older copy": func(_ *rand.Rand, _, older []byte) []byte { return append([]byte{}, older...) },
	"removal":       func(*rand.Rand, []byte, []byte) []byte { return nil },
}

// victim is a data directory that is damaged again and again.
type victim struct {
	t    *testing.T
	dir  string
	dice *rand.Rand
	// older has the content of a file of each pattern, from the last time that the node was stopped.
	older map[string][]byte
}

func newVictim(t *testing.T, dir string) *victim {
	return &victim{t: t, dir: dir, dice: rand.New(rand.NewPCG(*damageSeed, 0)), older: map[string][]byte{}}
}

// cases calls try with each pattern, and with one harm or with all.
func (v *victim) cases(try func(pattern, harm string)) {
	names := slices.Sorted(maps.Keys(harms))
	for _, pattern := range dataFiles {
		v.dice.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for n, harm := range names {
			if n == 0 || *damageAll || pattern == "store/raft.db" {
				try(pattern, harm)
			}
		}
	}
}

// harm damages the latest file that matches a pattern, if there is any, and describes what it did.
func (v *victim) harm(pattern, harm string) string {
	v.t.Helper()
	_ = filepath.WalkDir(v.dir, func(path string, entry fs.DirEntry, _ error) error {
		known := func(pattern string) bool {
			matches, _ := filepath.Match(filepath.Join(v.dir, pattern), path)
			return matches
		}
		if entry.Type().IsRegular() && !slices.ContainsFunc(dataFiles, known) {
			v.t.Errorf("dataFiles lacks %s", path)
		}
		return nil
	})
	older := v.older[pattern]
	v.remember()
	path := v.latest(pattern)
	if path == "" {
		return "nothing"
	}
	now, err := os.ReadFile(path)
	if after := harms[harm](v.dice, now, older); err == nil && after == nil {
		err = os.Remove(path)
	} else if err == nil {
		err = os.WriteFile(path, after, 0o600)
	}
	if err != nil {
		v.t.Fatal(err)
	}
	return harm + " of " + path
}

func (v *victim) latest(pattern string) string {
	paths, _ := filepath.Glob(filepath.Join(v.dir, pattern))
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "store.damaged") })
	if len(paths) == 0 {
		return ""
	}
	return slices.MaxFunc(paths, func(a, b string) int { return strings.Compare(fmt.Sprintf("%400s", a), fmt.Sprintf("%400s", b)) })
}

func (v *victim) remember() {
	for _, pattern := range dataFiles {
		v.older[pattern], _ = os.ReadFile(v.latest(pattern))
	}
}

func expectNoPanic(t *testing.T, after, output string) {
	t.Helper()
	if strings.Contains(output, "panic") || strings.Contains(output, "goroutine ") {
		t.Fatalf("after %s:\n%s", after, output)
	}
}

func TestDamageToAnyFileOfTheLocalControllerLeavesItWholeOrRefusing(t *testing.T) {
	b := newBed(t)
	b.Configure(noLocalWork)
	var written []string
	write := func() {
		written = append(written, fmt.Sprint("n", len(written)))
		exits(t, note(b, written[len(written)-1]), 0)
		b.Must("server", "stop")
	}
	v, refusals := newVictim(t, b.Home), 0
	write()
	v.remember()
	v.cases(func(pattern, harm string) {
		write()
		did := v.harm(pattern, harm)
		if first := b.Run("plan", "list"); first.Code != 0 {
			expectNoPanic(t, did, first.Output())
			contains(t, first.Stderr, b.Home+"/store", "is damaged")
			// One damaged file loses nothing, since the state and the log each hold everything.
			contains(t, obey(t, b, first.Stderr, "cluster recover"), "Every write")
			b.Shell(b.Home, "rm -r store.damaged-*")
			refusals++
		}
		equal(t, "the plans after "+did, notes(b), strings.Join(written, " "))
		expectNoPanic(t, did, b.Read(b.Home+"/controller.log"))
	})
	equal(t, "it refused some", refusals >= 3, true)
}

// startOrRefuse starts a node, and reports whether it serves.
func startOrRefuse(b *testbed.Bed, n *testbed.Node) bool {
	n.Process = b.Start("server", "--config", n.File())
	b.Until(n.Name+" is ready, or has ended", func() bool {
		status, _ := n.Get("/readyz")
		return status == http.StatusOK || n.Ended()
	})
	return !n.Ended()
}

// rejoin follows the advice of a node that has refused to start.
func rejoin(t *testing.T, b *testbed.Bed, n *testbed.Node) {
	t.Helper()
	exits(t, n.Wait(), 1, "is damaged", "move "+n.Data()+"/store away")
	b.Shell(n.Data(), "rm -r store")
	equal(t, "it starts without its store", startOrRefuse(b, n), true)
}

func TestDamageToAnyFileOfOneNodeOfThreeLeavesItWholeOrRefusing(t *testing.T) {
	b := newBed(t)
	c := b.InitCluster("cluster")
	for _, n := range c.Nodes {
		n.Set("snapshot_every: 10")
	}
	c.Start()
	b.Configure(someTerminal)
	node, written := c.Others(c.Leader())[0], []string{}
	own := func() string { return notes(b, "--stale", "--context", node.Context()) }
	write := func() {
		written = append(written, fmt.Sprint("n", len(written)))
		exits(t, note(b, written[len(written)-1]), 0)
		b.Until("the node has it", func() bool { return own() == strings.Join(written, " ") })
	}
	b.Until("the node has a snapshot", func() bool {
		if len(written) < 12 {
			write()
		}
		snapshots, _ := filepath.Glob(node.Data() + "/store/snapshots/*[0-9]")
		return len(snapshots) > 0
	})
	v, refusals := newVictim(t, node.Data()), 0
	node.Stop()
	v.remember()
	node.Start()
	v.cases(func(pattern, harm string) {
		write()
		node.Stop()
		did := v.harm(pattern, harm)
		if !startOrRefuse(b, node) {
			expectNoPanic(t, did, node.Output())
			rejoin(t, b, node)
			refusals++
		}
		equal(t, "its own copy after "+did, own(), strings.Join(written, " "))
		expectNoPanic(t, did, node.Output())
	})
	equal(t, "it refused some", refusals >= 3, true)
	b.Must("cluster", "transfer", node.Name)
	equal(t, "what it serves as the leader", notes(b), strings.Join(written, " "))
}

func TestALocalStoreThatHasLostItsLogAndItsStateFallsBackOnItsAutomaticBackup(t *testing.T) {
	b := newBed(t)
	b.Configure(noLocalWork)
	exits(t, note(b, "early"), 0)
	b.Must("cluster", "backup", "own.backup")
	b.Must("server", "stop")
	b.Shell(b.Home+"/store", "rm -f automatic.backup") // The next stop makes one.
	b.Must("status")
	b.Must("server", "stop")
	exits(t, note(b, "late"), 0)
	b.Must("server", "stop")
	exits(t, b.Run("cluster", "recover", "--yes"), 2, "not damaged")

	b.Shell(b.Home+"/store", "rm -r state; truncate -s 5000 raft.db")
	exits(t, b.Run("cluster", "restore", "own.backup", "--yes"), 3, "raft.db is damaged", "agentsctl cluster recover")
	exits(t, b.Run("cluster", "recover"), 2, "writes are lost", "--yes")
	exits(t, b.Run("cluster", "recover", "--yes"), 0, "store.damaged-")
	exits(t, note(b, "afterwards"), 0)
	equal(t, "the plans", notes(b), "early afterwards")

	b.Must("server", "stop")
	b.Shell(b.Home+"/store", "rm -rf state snapshots automatic.backup*; truncate -s 5000 raft.db")
	emptied := obey(t, b, refusal(t, b, "plan", "list"), "cluster recover")
	obey(t, b, emptied, "cluster restore", "FILE", "own.backup")
	equal(t, "the plans of the person's own backup", notes(b), "early")
}

func TestALogThatIsCutShortUnderAControllerLosesNoWrite(t *testing.T) {
	b := newBed(t)
	b.Configure(noLocalWork)
	server := b.Server()
	exits(t, note(b, "kept"), 0)
	b.Shell(b.Home+"/store", "truncate -s 8192 raft.db")
	exits(t, note(b, "refused"), 3)
	exits(t, server.Wait(), 1, "raft.db is damaged", "agentsctl cluster recover")
	exits(t, b.Run("cluster", "recover", "--yes"), 0, "Every write")
	equal(t, "the plans", notes(b), "kept")
}

// changeInPlace damages each copy of a text in a file, as a disk would: the file may be open.
func changeInPlace(t *testing.T, path, from, to string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(content, []byte(from)) {
		t.Fatalf("%s does not hold %q (%v)", path, from, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	for at := 0; err == nil && bytes.Contains(content[at:], []byte(from)); at++ {
		at += bytes.Index(content[at:], []byte(from))
		_, err = file.WriteAt([]byte(to), int64(at))
	}
	if err != nil || file.Close() != nil {
		t.Fatal(err)
	}
}

func TestAChangedEntryIsNeverSentToANodeThatCatchesUp(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(someTerminal)
	damaged := c.Leader()
	behind, sound := c.Others(damaged)[0], c.Others(damaged)[1]
	behind.Stop()
	exits(t, note(b, "genuine"), 0)
	sound.Stop()
	damaged.Stop()
	// The damage comes after the node has checked its log, and the entry is no longer in its memory.
	damaged.Start()
	b.Until("it has read its store", func() bool { return b.Run("plan", "list", "--stale", "--context", damaged.Context()).Code == 0 })
	changeInPlace(t, damaged.Data()+"/store/raft.db", "genuine", "genuind")
	behind.Start()
	exits(t, damaged.Wait(), 1, "raft.db is damaged", "fails its checksum")
	expectNoPanic(t, "the damage", damaged.Output())

	sound.Start()
	equal(t, "the plans", notes(b), "genuine")
	equal(t, "it starts again", startOrRefuse(b, damaged), false)
	rejoin(t, b, damaged)
	for _, n := range c.Nodes {
		b.Until(n.Name+" has the good copy", func() bool { return notes(b, "--stale", "--context", n.Context()) == "genuine" })
	}
}

// damageTables overwrites eight bytes, at a few places in each of pebble's tables.
const damageTables = `for table in *.sst; do for part in 2 3 4 5 6; do
	printf DAMAGED! | dd of=$table bs=1 seek=$(($(wc -c <$table) * part / 8)) conv=notrunc,nocreat 2>/dev/null; done; done`

func TestALeaderWhoseStateIsDamagedRebuildsItAndSaysSo(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(someTerminal)
	id := b.Plan("plan", "create", b.Write("kept.yaml", "terminal: box\nsteps:\n"+strings.Repeat("  - run: echo one of many steps\n", 300))).ID
	node := c.Others(c.Leader())[0]
	b.Until("it has the plan", func() bool { return notes(b, "--stale", "--context", node.Context()) == "kept" })
	node.Stop() // A start writes what was in memory to a table, of which it reads little.
	node.Start()
	c.UntilWhole()
	b.Must("cluster", "transfer", node.Name)
	b.Shell(node.Data()+"/store/state", damageTables)

	equal(t, "the steps", len(b.Show(id).Steps), 300)
	node.UntilPrinted("stepping down")
	c.UntilWhole()
	b.Until("the status tells of it", func() bool {
		return strings.Contains(b.Must("cluster", "status").Stdout, "node "+node.Name+": the store's state is damaged")
	})
	equal(t, "the steps in its own copy", len(b.Plan("plan", "show", id, "--stale", "--context", node.Context()).Steps), 300)
}
