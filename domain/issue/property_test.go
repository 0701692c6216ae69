package issue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

const mostRuns = 3

// People, agents, faults and each stage of the controller take turns in any order.
func TestNoOrderOfEventsBreaksAPromise(t *testing.T) {
	accounts := []string{"bot", "spare-bot", "pool-bot", "script-bot", "shared-bot", "owner"}
	states := []issue.State{issue.Todo, issue.Todo, issue.Backlog, issue.InProgress, issue.Waiting, issue.Done}
	rapid.Check(t, func(t *rapid.T) {
		settings := func() []string {
			extras := rapid.SampledFrom([][]string{nil, {allHooks}, delivering, append([]string{allHooks}, delivering...)}).Draw(t, "settings")
			return append([]string{"max_thread_rounds: 2", "max_progress_rounds: 3", fmt.Sprintf("caps: {runs: %d}", mostRuns)}, extras...)
		}
		w := newWorld(t, settings()...)
		for number := range 3 {
			w.queue(number+1, rapid.SampledFrom(accounts).Draw(t, "account"), "db")
		}
		w.paused = true
		number := func() int { return rapid.IntRange(1, 3).Draw(t, "item") }
		terminal := func() string { return rapid.SampledFrom([]string{"box", "spare"}).Draw(t, "terminal") }
		stages := func(*rapid.T) {
			for _, stage := range rapid.SliceOfN(rapid.IntRange(0, len(w.stages())-1), 1, 20).Draw(t, "stages") {
				w.stages()[stage]()
				w.checkSlotsAndGroups()
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"stages": stages, "more stages": stages, "yet more stages": stages,
			"settle": func(*rapid.T) { w.together(func() {}); w.paused = true },
			"move":   func(*rapid.T) { w.move(number(), rapid.SampledFrom(states).Draw(t, "state")) },
			"assign": func(*rapid.T) { w.sendBack(number(), rapid.SampledFrom(accounts).Draw(t, "account")) },
			"label": func(*rapid.T) {
				w.label(number(), rapid.SampledFrom([]string{"db", "cap:gpu", "tier:x", "bug"}).Draw(t, "label"))
			},
			"comment": func(*rapid.T) { w.comment(number(), "owner", "/continue") },
			"end": func(*rapid.T) {
				n, how := number(), rapid.SampledFrom([]string{"[progress]", "[review]", "panic", "status 503", "no space left"}).Draw(t, "how")
				if dir, _ := w.alive(n); dir != nil {
					w.end(n, run.Exit{Code: map[bool]int{false: 1}[how[0] == '[']}, run.Report{Message: how, Stderr: how})
				}
			},
			"a write whose answer is lost": func(*rapid.T) {
				n := number()
				if write := w.load(n).Task().Write; write != nil {
					w.write(n, *write)
				}
			},
			"a proposal whose answer is lost": func(*rapid.T) {
				if proposal := w.load(number()).Task().Proposal; proposal != nil {
					w.propose(*proposal)
				}
			},
			"the forge": func(*rapid.T) {
				if len(w.pulls) > 0 {
					act := rapid.SampledFrom([]func(int){w.failCheck, w.failCheck, w.merge, w.closePull, func(n int) { w.requestChanges(n, "reviewer", "No.") }}).Draw(t, "act")
					act(rapid.IntRange(1, len(w.pulls)).Draw(t, "pull"))
				}
			},
			"the config": func(*rapid.T) {
				w.configure(settings()...)
				for _, n := range w.numbers() {
					if _, live := w.load(n).Digest(); live {
						w.commit(n, (*issue.Machine).Settle)
					}
				}
			},
			"a launch goes wrong": func(*rapid.T) { w.launches = append(w.launches, launch(rapid.IntRange(1, 2).Draw(t, "fate"))) },
			"failover":            func(*rapid.T) { w.epoch.Term++ },
			"tracker":             func(*rapid.T) { w.trackerDown = !w.trackerDown },
			"link":                func(*rapid.T) { name := terminal(); w.down[name] = !w.down[name] },
			"abandon":             func(*rapid.T) { w.abandon(terminal()) },
			"rollback":            func(*rapid.T) { _ = w.rollBack(number(), "c1") },
			"forget":              func(*rapid.T) { _ = w.forget(number()) },
			"time":                func(*rapid.T) { w.after(3 * time.Minute) },
		})

		w.paused, w.trackerDown, w.down = false, false, map[string]bool{}
		for range 60 {
			w.after(10 * time.Minute)
			for _, n := range w.numbers() {
				if dir, _ := w.alive(n); dir != nil {
					w.answer(n, "[review]")
				}
			}
		}
		w.checkAllIsTold()
	})
}

func (w *world) checkSlotsAndGroups() {
	taken := map[string]string{}
	for _, number := range w.numbers() {
		m := w.load(number)
		if m.Run == nil || !m.Run.HoldsSlot() {
			continue
		}
		if spent := m.Issue.Spent.Runs; m.Run.Agent != "" && spent >= mostRuns {
			w.t.Fatalf("%s has started after %d runs", m.Run.ID(), spent)
		}
		for _, claim := range append([]string{m.Run.Terminal}, m.Issue.Turn.Groups...) {
			w.equal("who else has "+claim, taken[claim], "")
			taken[claim] = key(number)
		}
	}
}

func (w *world) checkAllIsTold() {
	started := map[string]bool{}
	for _, dir := range w.starts {
		id, _, _ := strings.Cut(dir, "-r")
		if started[id] {
			w.t.Fatalf("%s started twice", id)
		}
		started[id] = true
	}
	proposed := map[string]bool{}
	for _, p := range w.pulls {
		if proposed[p.keys[0]] {
			w.t.Fatalf("run %s has opened two pull requests", p.keys[0])
		}
		proposed[p.keys[0]] = true
	}
	for _, number := range w.numbers() {
		m, told := w.load(number), map[string]bool{}
		for _, c := range w.items[number].comments {
			told[c.Key] = true
		}
		for _, e := range m.Issue.History {
			if !told[e.Run+":start"] || e.Tag != "" && !told[e.Run+":result"] {
				w.t.Fatalf("people were not told of %+v: %q", e, w.ours(number))
			}
		}
		if wait := w.why(number); m.Run != nil || len(m.Issue.Outbox) > 0 || m.Issue.Offer != nil || m.Issue.Activity != work.Idle || wait.Reason == "" || wait.Reason == dispatch.Slot {
			w.t.Fatalf("%s is left hanging (%+v): %s", key(number), wait, w.records[key(number)].issue)
		}
	}
}
