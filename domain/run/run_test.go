package run_test

import (
	"strings"
	"testing"
	"time"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
)

var (
	now   = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	epoch = run.Epoch{Generation: 1, Term: 5}
)

func marker() run.Run {
	return run.Run{Owner: "p", Number: 7, Title: "step", Kind: run.Shell}.Mark(epoch, "root")
}

func TestWhatIsDue(t *testing.T) {
	for name, tc := range map[string]struct {
		edit  func(*run.Run)
		tried bool
		want  run.Effect
	}{
		"a fresh marker is launched":             {func(*run.Run) {}, false, run.Launch},
		"a launch is never sent again":           {func(*run.Run) {}, true, run.Fence},
		"an earlier leader's marker is in doubt": {func(r *run.Run) { r.Epoch.Term-- }, false, run.Fence},
		"a suspended marker spends nothing":      {func(r *run.Run) { r.Suspended = true }, false, run.Fence},
		"an unwanted marker is stopped":          {func(r *run.Run) { r.Unwanted = true }, false, run.Stop},
		"a run in flight is awaited":             {func(r *run.Run) { r.Phase = run.Running }, true, run.Await},
		"a queued run needs nothing":             {func(r *run.Run) { r.Phase = run.Queued }, false, run.None},
	} {
		r := marker()
		tc.edit(&r)
		if r.Due(epoch, tc.tried) != tc.want {
			t.Errorf("%s: got %q, want %q", name, r.Due(epoch, tc.tried), tc.want)
		}
	}
}

func TestAnswersMoveARun(t *testing.T) {
	launched := run.Observation{Dir: "p-7", State: run.Alive, Launched: true}
	seen := func(dir string, state run.State) run.Observation { return run.Observation{Dir: dir, State: state} }
	for name, tc := range map[string]struct {
		answers []run.Observation
		want    string // The phase, the directory, then each notice.
	}{
		"a confirmed launch":               {[]run.Observation{launched}, "running p-7|step"},
		"an unconfirmed launch is adopted": {[]run.Observation{seen("p-7", run.Alive), launched}, "running p-7|step (adopted: it had already started)"},
		"a repeated exit is counted once":  {[]run.Observation{launched, seen("p-7", run.Exited), seen("p-7", run.Exited)}, "ended p-7|step|step succeeded"},
		"a vanished shim is not a success": {[]run.Observation{launched, seen("p-7", run.Vanished)}, "ended p-7|step|step ended: lost"},
		"a started run is never sent back": {[]run.Observation{launched, seen("p-7", run.Fenced)}, "ended p-7|step|step ended: lost"},
		"a fenced directory's news is stale": {
			[]run.Observation{seen("p-7", run.Fenced), seen("p-7", run.Fenced), {Dir: "p-7-r2", State: run.Alive, Launched: true}},
			"running p-7-r2|step did not start in p-7, which is now fenced; it will start in p-7-r2|step (in p-7-r2)",
		},
	} {
		r, notices := marker(), ""
		for _, answer := range tc.answers {
			next, events := r.Observe(answer, run.Rules{}, now)
			for _, e := range events {
				notices += "|" + e.Message
			}
			r = next
			if r.Phase == run.Queued {
				r = r.Mark(epoch, "root")
			}
		}
		if got := string(r.Phase) + " " + r.Dir() + notices; got != tc.want || r.ID() != "p-7" {
			t.Errorf("%s:\n got %s, as run %s\nwant %s", name, got, r.ID(), tc.want)
		}
	}
}

func TestAnUnwantedMarkerIsFencedAndDropped(t *testing.T) {
	r := marker().Withdraw(now)
	if !r.HoldsSlot() {
		t.Fatal("the slot was freed before the terminal confirmed anything")
	}
	r, _ = r.Observe(run.Observation{Dir: "p-7", State: run.Fenced}, run.Rules{}, now)
	if r.Phase != run.Ended || r.Result.Class != run.Stopped || !r.StartedAt.IsZero() {
		t.Errorf("got %+v", r)
	}
}

func TestLaunchesThatAlwaysFailEndTheRun(t *testing.T) {
	r := marker()
	for range 100 {
		r, _ = r.Observe(run.Observation{Dir: r.Dir(), State: run.Fenced, LaunchError: "cannot fork"}, run.Rules{}, now)
		if r.Phase == run.Queued {
			r = r.Mark(epoch, "root")
		}
	}
	if r.Result.Class != run.Env || !strings.Contains(r.Result.Detail, "cannot fork") {
		t.Errorf("got %+v", r.Result)
	}
}

func TestFailuresAreClassified(t *testing.T) {
	failed := run.Exit{Code: 1}
	rules := run.Rules{TransientPatterns: []string{`mirror \d+ is resting`}, EnvPatterns: []string{"no GPU"}}
	for name, tc := range map[string]struct {
		kind   run.Kind
		exit   run.Exit
		report run.Report
		want   run.Class
	}{
		"a reset connection":                    {run.Custom, failed, run.Report{Stderr: "read: Connection reset by peer"}, run.Transient},
		"a 503":                                 {run.Custom, failed, run.Report{Stderr: "HTTP 503"}, run.Transient},
		"a failed banner exchange":              {run.Custom, failed, run.Report{Stderr: "banner exchange: invalid format"}, run.Transient},
		"a number that is no status":            {run.Custom, failed, run.Report{Stderr: "main.go:503: undefined"}, run.Crash},
		"the project's transient pattern":       {run.Custom, failed, run.Report{Stderr: "mirror 3 is resting"}, run.Transient},
		"the project's env pattern":             {run.Custom, failed, run.Report{Stderr: "no GPU"}, run.Env},
		"an agent's prose is no evidence":       {run.Custom, failed, run.Report{Message: "connection reset"}, run.Crash},
		"a tool's output is no evidence":        {run.Shell, failed, run.Report{Stderr: "connection reset"}, run.Crash},
		"the error field outranks stderr":       {agent.Codex, failed, run.Report{Error: "bad request", Stderr: "connection reset"}, run.Crash},
		"a success with a frightening stderr":   {run.Custom, run.Exit{}, run.Report{Stderr: "connection reset"}, ""},
		"exit 0 without a finished turn":        {agent.ClaudeCode, run.Exit{}, run.Report{}, run.Crash},
		"a program that is not there":           {run.Custom, run.Exit{Code: 127}, run.Report{}, run.Env},
		"a deadline, whatever the exit code":    {run.Shell, run.Exit{Stopped: run.ByDeadline}, run.Report{}, run.Timeout},
		"a stall":                               {agent.Codex, run.Exit{Code: 1, Stopped: run.ByStall}, run.Report{}, run.Stalled},
		"a shutdown":                            {agent.Codex, run.Exit{Code: 1, Stopped: run.ByShutdown}, run.Report{}, run.Lost},
		"a stop that the owner did not ask for": {run.Shell, run.Exit{Stopped: run.ByRequest}, run.Report{}, run.Lost},
	} {
		r := marker()
		r.Kind = tc.kind
		r, _ = r.Observe(run.Observation{Dir: r.Dir(), State: run.Exited, Exit: tc.exit, Report: tc.report}, rules, now)
		if r.Result.Class != tc.want {
			t.Errorf("%s: got %q, want %q", name, r.Result.Class, tc.want)
		}
	}
}

func TestAGenerationOutranksAnyTerm(t *testing.T) {
	old, restored := run.Epoch{Generation: 1, Term: 99}, run.Epoch{Generation: 2, Term: 1}
	if !old.Before(restored) || restored.Before(old) || old.Before(old) {
		t.Errorf("%s and %s are out of order", old, restored)
	}
}
