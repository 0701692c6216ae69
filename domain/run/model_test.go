package run_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/run"
)

// This file searches every history of one run under the real Due, Mark and Observe,
// against a model of a terminal: two terms, one crash, and any delay or loss.

type flaw string

const (
	sound         flaw = ""
	noFence       flaw = "a probe that finds nothing leaves no tombstone"
	lateLock      flaw = "the lock is taken after the claim"
	claimsCleaned flaw = "clean-up removes claims"
)

const modelDirs = 3

// The stages of a shim, in order.
const (
	absent = iota
	sent
	claimed
	locked
	running
	exited
)

type directory struct {
	shim             int
	claim, tombstone bool
	// asked is a fence or an await on its way; answer is one on its way back.
	asked  run.Effect
	answer run.State
}

type world struct {
	phase        run.Phase
	fenced       int
	marked, term uint64
	tried        bool
	dirs         [modelDirs]directory
	starts       int
}

func (w world) run() run.Run {
	return run.Run{Owner: "p", Number: 1, Kind: run.Shell, Phase: w.phase, Fenced: w.fenced, Epoch: run.Epoch{Term: w.marked}}
}

func (w world) with(r run.Run) world {
	w.tried = w.tried && r.Fenced == w.fenced
	w.phase, w.fenced, w.marked = r.Phase, r.Fenced, r.Epoch.Term
	return w
}

// broken also counts an agent that runs after its run has ended, since the owner is
// then free to start another.
func (w world) broken() bool {
	return w.starts > 1 || w.phase == run.Ended && slices.ContainsFunc(w.dirs[:], func(d directory) bool { return d.shim == running })
}

func (w world) controllerMoves(move func(string, world)) {
	if w.term == 1 {
		crashed := w
		crashed.term, crashed.tried = 2, false
		move("the controller crashes", crashed)
	}
	if w.fenced == modelDirs {
		return
	}
	epoch := run.Epoch{Term: w.term}
	if w.phase == run.Queued {
		move("mark", w.with(w.run().Mark(epoch, "")))
	}
	next, d := w, w.fenced
	switch effect := w.run().Due(epoch, w.tried); effect {
	case run.None:
	case run.Launch:
		next.tried, next.dirs[d].shim = true, sent
		move(fmt.Sprint("send launch ", d), next)
	default:
		next.dirs[d].asked = effect
		move(fmt.Sprint("send ", effect, " ", d), next)
	}
}

func (w world) terminalMoves(i int, f flaw, move func(string, world)) {
	change := func(name string, edit func(*world, *directory)) {
		next := w
		edit(&next, &next.dirs[i])
		move(fmt.Sprint(name, " ", i), next)
	}
	switch d := w.dirs[i]; {
	case d.shim == sent && (d.claim || d.tombstone):
		change("lose the claim", func(_ *world, d *directory) { d.shim = absent })
	case d.shim == sent && f == lateLock:
		change("claim", func(_ *world, d *directory) { d.shim, d.claim = claimed, true })
	case d.shim == sent || d.shim == claimed:
		change("claim, locked", func(_ *world, d *directory) { d.shim, d.claim = locked, true })
	case d.shim == locked:
		change("start", func(w *world, d *directory) { d.shim, d.answer = running, run.Alive; w.starts++ })
	case d.shim == running:
		change("exit", func(_ *world, d *directory) { d.shim = exited })
	}
	if w.dirs[i].asked != run.None {
		change("answer", func(_ *world, d *directory) { d.answerProbe(f) })
	}
	if d := w.dirs[i]; f == claimsCleaned && (d.tombstone || d.shim == exited) {
		change("clean", func(_ *world, d *directory) { d.claim, d.tombstone = false, false })
	}
	if state := w.dirs[i].answer; state != "" {
		change("drop the answer", func(_ *world, d *directory) { d.answer = "" })
		change("commit "+string(state), func(w *world, d *directory) {
			d.answer = ""
			seen := run.Observation{Dir: run.Run{Owner: "p", Number: 1, Fenced: i}.Dir(), State: state}
			after, _ := w.run().Observe(seen, run.Rules{}, time.Time{})
			*w = w.with(after)
		})
	}
}

func (d *directory) answerProbe(f flaw) {
	switch {
	case d.tombstone, !d.claim && d.asked == run.Fence:
		d.answer, d.tombstone = run.Fenced, f != noFence
	case d.shim == locked || d.shim == running:
		d.answer = run.Alive
	case d.shim == exited:
		d.answer = run.Exited
	default:
		d.answer = run.Vanished
	}
	d.asked = run.None
}

// search returns a shortest history that breaks the promise, and whether any history
// got the run to its end in a later directory.
func search(f flaw) (history []string, recovered bool) {
	first := world{phase: run.Queued, term: 1}
	histories := map[world][]string{first: nil}
	for queue := []world{first}; len(queue) > 0; queue = queue[1:] {
		w := queue[0]
		if w.broken() {
			return histories[w], recovered
		}
		recovered = recovered || w.phase == run.Ended && w.fenced > 0 && w.starts == 1
		move := func(name string, next world) {
			if _, seen := histories[next]; !seen {
				histories[next] = append(slices.Clip(histories[w]), name)
				queue = append(queue, next)
			}
		}
		w.controllerMoves(move)
		for i := range w.dirs {
			w.terminalMoves(i, f, move)
		}
	}
	return nil, recovered
}

func TestNoHistoryStartsARunTwice(t *testing.T) {
	history, recovered := search(sound)
	if history != nil {
		t.Errorf("the promise is broken by: %s", strings.Join(history, "; "))
	}
	if !recovered {
		t.Error("no history finished a fenced run, so the search proves little")
	}
}

func TestEachSafeguardIsNeeded(t *testing.T) {
	for _, f := range []flaw{noFence, lateLock, claimsCleaned} {
		t.Run(string(f), func(t *testing.T) {
			history, _ := search(f)
			if history == nil {
				t.Fatal("the search found no second agent")
			}
			t.Log(strings.Join(history, "; "))
		})
	}
}
