package container_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

var start = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// rig is a machine, with a terminal that does at once whatever is due.
type rig struct {
	container.Machine
	// effects lists what the terminal was asked; fails is one that it cannot do.
	effects []string
	fails   container.Effect
}

func newRig(name string, kind container.Type) *rig {
	return &rig{Machine: container.Machine{Now: start, Resource: container.Resource{Name: name, Type: kind, Terminal: "box", Location: "/srv/api", State: container.Inactive}}}
}

func devcontainer() *rig { return newRig("local/api", container.Devcontainer) }

func (r *rig) step() bool {
	due, outcome := r.Resource.Due(), container.Outcome{Intent: r.Resource.Intent, Started: container.Started{ID: fmt.Sprint("id", len(r.effects))}}
	if due == container.None || r.Erased {
		return false
	}
	r.effects = append(r.effects, string(due))
	if due == container.Up && r.Resource.Recreate {
		r.effects[len(r.effects)-1] = "recreate"
	}
	r.Now = r.Now.Add(time.Second)
	if due == r.fails {
		outcome.Error = fault.New(fault.Failed, "engine trouble")
	}
	r.Finish(outcome)
	return true
}

func (r *rig) settle() *rig {
	r.Settle()
	for n := 0; n < 10 && r.step(); n++ {
		r.Settle()
	}
	return r
}

func (r *rig) queue(owner, session string) *rig {
	r.Runs = append(r.Runs, run.Run{Owner: owner, Phase: run.Queued})
	r.Use(owner, session)
	return r
}

func (r *rig) set(owner string, phase run.Phase) *rig {
	for n := range r.Runs {
		if r.Runs[n].Owner == owner {
			r.Runs[n].Phase = phase
		}
	}
	return r
}

func (r *rig) end(owner string) *rig {
	r.set(owner, run.Ended).Release(owner)
	return r
}

func (r *rig) ask(id string, verb container.Verb) error {
	return r.Ask(id, container.Request{Verb: verb, Timeout: time.Minute}, "")
}

func (r *rig) want(t *testing.T, state container.State, effects string) {
	t.Helper()
	if got := strings.Join(r.effects, " "); r.Resource.State != state || got != effects {
		t.Fatalf("it is %s after %q; want %s after %q", r.Resource.State, got, state, effects)
	}
}

func TestAContainerStartsOnceForAllWhoAskAndStopsAfterTheLast(t *testing.T) {
	r := devcontainer()
	r.settle().want(t, container.Inactive, "")
	r.queue("a", "nightly").Settle()
	r.queue("b", "other").settle().want(t, container.Running, "up")
	r.set("b", run.Ended).end("a").settle().want(t, container.Running, "up") // b is between two steps.
	r.end("b").settle().want(t, container.Stopped, "up down")
	want := []container.Transition{
		{From: container.Inactive, To: container.Starting, At: start}, {From: container.Starting, To: container.Running, At: start.Add(time.Second)},
		{From: container.Running, To: container.Stopping, At: start.Add(time.Second)}, {From: container.Stopping, To: container.Stopped, At: start.Add(2 * time.Second)},
	}
	if !slices.Equal(r.Resource.Transitions, want) || r.Resource.Session != "nightly" {
		t.Errorf("got %+v", r.Resource)
	}
	r.Release("b")
	r.settle().want(t, container.Stopped, "up down")
}

func TestCleanUpSparesAContainerInWhichSomethingIsAlive(t *testing.T) {
	r := devcontainer().queue("a", "").settle().set("a", run.Running)
	r.Release("a") // Cancelled, and not yet stopped.
	r.settle().want(t, container.Running, "up")
	_ = r.ask("x", container.Exec)
	r.set("a", run.Ended).settle().want(t, container.Running, "up")
	r.Now = r.Now.Add(time.Hour) // Its client has gone.
	r.settle().want(t, container.Stopped, "up down")
}

func TestAContainerWhoseUserLeftWhileItStartedIsStopped(t *testing.T) {
	r := devcontainer().queue("a", "")
	r.Settle()
	r.end("a").settle().want(t, container.Stopped, "up down")
}

func TestAFailedStartEndsThoseWhoWaitedAndTheNextRecreates(t *testing.T) {
	r := devcontainer()
	r.fails = container.Up
	_ = r.ask("x", container.Exec)
	r.queue("a", "").settle().want(t, container.Failed, "up")
	if result := r.Ended[0].Result; result.Class != run.Env || !strings.Contains(result.Detail, "local/api, did not start: engine trouble") || r.Resource.Requests["x"].Failure == "" {
		t.Errorf("got %+v and %+v", result, r.Resource.Requests)
	}
	r.fails = container.None
	r.queue("b", "").settle().want(t, container.Running, "up recreate")
}

func TestOnlyRepeatedFailuresOrARemovalCondemnAContainer(t *testing.T) {
	var checkups container.Checkups
	bad, verdicts := container.Health{Trouble: "paused"}, ""
	for _, health := range []container.Health{bad, bad, {}, bad, bad, bad, {}, {Trouble: "gone", Missing: true}} {
		verdicts += map[bool]string{true: "x", false: "."}[checkups.Fatal("id", health, 3)]
	}
	if verdicts != ".....x.x" {
		t.Errorf("got %s", verdicts)
	}
}

func TestALostContainerIsNotRecreatedUnderARun(t *testing.T) {
	r := devcontainer().queue("a", "").settle().set("a", run.Running)
	r.Lose("an earlier one", "gone")
	r.want(t, container.Running, "up")
	r.Lose(r.Resource.ID, "gone")
	r.queue("b", "").settle().want(t, container.Failed, "up")
	r.set("a", run.Ended).settle().want(t, container.Running, "up recreate")
}

func TestALostContainerIsNotRecreatedUnderACommand(t *testing.T) {
	r := devcontainer()
	_ = r.ask("x", container.Exec)
	r.settle().Lose(r.Resource.ID, "slow")
	r.queue("a", "").settle().want(t, container.Failed, "up")
	r.Leave("x")
	r.settle().want(t, container.Running, "up recreate")
}

func TestAContainerThatFailedItsChecksIsStillStoppedAtTheEnd(t *testing.T) {
	r := devcontainer().queue("a", "").settle().set("a", run.Running)
	r.Lose(r.Resource.ID, "slow")
	r.end("a").settle().want(t, container.Failed, "up down")
	if r.Resource.Busy() {
		t.Errorf("more is to come of %+v", r.Resource)
	}
}

func TestARetryStartsNoContainerBeforeItIsDue(t *testing.T) {
	r := devcontainer().queue("a", "")
	r.Runs[0].NotBefore = start.Add(time.Minute)
	r.settle().want(t, container.Inactive, "")
	r.Now = r.Now.Add(time.Minute)
	r.settle().want(t, container.Running, "up")
}

func TestACommandWhoseContainerIsGoneGetsOneMore(t *testing.T) {
	r := devcontainer()
	_ = r.ask("x", container.Exec)
	for range 2 {
		r.settle().Miss("x", "gone")
	}
	r.settle().want(t, container.Failed, "up recreate")
	if r.Resource.Requests["x"].Failure != "gone" {
		t.Errorf("got %+v", r.Resource.Requests)
	}
}

func TestWhatAPersonCannotAsk(t *testing.T) {
	in := func(state container.State) *rig {
		r := devcontainer()
		r.Resource.State = state
		return r
	}
	nowhere := devcontainer()
	nowhere.Resource.Location = ""
	for want, err := range map[string]error{
		"git-checkout, which is not a stoppable container type":       newRig("a", container.Checkout).ask("x", container.Stop),
		"container-instance, which is not a stoppable container type": newRig("a", container.Existing).ask("x", container.Stop),
		"Cannot stop local/api: its state is stopped":                 in(container.Stopped).ask("x", container.Stop),
		"Cannot stop local/api: its state is starting":                in(container.Starting).ask("x", container.Stop),
		"rebuild requires devcontainer":                               newRig("a", container.Existing).ask("x", container.Rebuild),
		"has no location":                                             nowhere.ask("x", container.Rebuild),
		"Cannot rebuild local/api: its state is running":              in(container.Running).ask("x", container.Rebuild),
		"Cannot rebuild local/api: its state is inactive":             in(container.Inactive).ask("x", container.Rebuild),
		"has no container":                                            newRig("a", container.Checkout).ask("x", container.Exec),
		"in use by plan":                                              devcontainer().queue("plan", "").ask("x", container.Remove),
	} {
		if !fault.Is(err, fault.Refused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSomeoneElsesContainerIsNeverStopped(t *testing.T) {
	r := newRig("local/db", container.Existing)
	r.queue("a", "").settle().end("a").settle().want(t, container.Running, "up")
	_ = r.ask("x", container.Remove)
	r.settle().want(t, container.Running, "up discard")
	if !r.Erased || r.Resource.In("") {
		t.Errorf("got %+v", r.Machine)
	}
}

func TestOnlyTheOldestRecordsOfSandboxesAreSurplus(t *testing.T) {
	var all []container.Resource
	for n, entry := range []string{"local/api stopped", "sandbox/d running", "sandbox/c error", "sandbox/b stopped", "sandbox/a stopped"} {
		name, state, _ := strings.Cut(entry, " ")
		all = append(all, container.Resource{Name: name, State: container.State(state), Transitions: []container.Transition{{At: start.Add(time.Duration(n))}}})
	}
	slices.Reverse(all)
	if got := container.OverLimit(all, 1); len(got) != 2 || got[0].Name != "sandbox/c" || got[1].Name != "sandbox/b" {
		t.Errorf("got %+v", got)
	}
}

func TestNoOrderOfEventsMakesAForbiddenTransitionOrLeavesAnyoneWaiting(t *testing.T) {
	allowed := "inactive>starting stopped>starting error>starting starting>running running>stopping stopping>stopped starting>error running>error stopping>error"
	rapid.Check(t, func(t *rapid.T) {
		r, asked := devcontainer(), 0
		owner := func() string { return rapid.SampledFrom([]string{"a", "b"}).Draw(t, "owner") }
		t.Repeat(map[string]func(*rapid.T){
			"queue":  func(*rapid.T) { r.queue(owner(), "") },
			"end":    func(*rapid.T) { r.end(owner()) },
			"effect": func(*rapid.T) { r.step() },
			"late":   func(*rapid.T) { r.Finish(container.Outcome{Intent: r.Resource.Intent - 1}) },
			"break": func(*rapid.T) {
				r.fails = rapid.SampledFrom([]container.Effect{"", container.Up, container.Down}).Draw(t, "effect")
			},
			"lose": func(*rapid.T) { r.Lose(r.Resource.ID, "gone") },
			"miss": func(*rapid.T) { r.Miss(fmt.Sprint(asked), "gone") },
			"ask": func(*rapid.T) {
				asked++
				_ = r.ask(fmt.Sprint(asked), rapid.SampledFrom([]container.Verb{container.Exec, container.Stop, container.Rebuild}).Draw(t, "verb"))
			},
			"": func(*rapid.T) { r.Settle() },
		})
		for id, q := range r.Resource.Requests {
			if q.In.ID != "" { // Its command ends.
				r.Leave(id)
			}
		}
		r.settle()
		at := container.Inactive
		for _, transition := range r.Resource.Transitions {
			if transition.From != at || !slices.Contains(strings.Fields(allowed), fmt.Sprint(at, ">", transition.To)) {
				t.Fatalf("it went %+v", r.Resource.Transitions)
			}
			at = transition.To
		}
		for _, q := range r.Resource.Requests {
			if !q.Done && q.In.ID == "" {
				t.Fatalf("%+v waits on %+v", q, r.Resource)
			}
		}
		if at != container.Running && slices.ContainsFunc(r.Runs, func(r run.Run) bool { return r.Phase == run.Queued }) {
			t.Fatalf("a run waits on %+v", r.Resource)
		}
	})
}
