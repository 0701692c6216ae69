package actors_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"agentsctl/actors"
	"agentsctl/actors/service"
	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/deploy/testbed"
	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// TestMain lets the test binary serve as the runner and the shim of the local terminal.
func TestMain(m *testing.M) {
	if code, handled := runner.Main(os.Args[1:]); handled {
		os.Exit(code)
	}
	os.Exit(m.Run())
}

// rig is the real actors and the real service on a one-node store, all within the test's process.
type rig struct {
	*testbed.Bed
	service.Service
	t     *testing.T
	store store.Store
	// stop ends the controller, and leaves its runs alive.
	stop func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Bed: testbed.New(t), t: t}
	r.start()
	t.Cleanup(func() { r.stop() })
	r.configure("")
	return r
}

func (r *rig) start() {
	log := slog.New(slog.DiscardHandler)
	runners, err := terminal.FindRunners()
	r.check(err)
	node, err := cluster.Open(r.Path("store"), log)
	r.check(err)
	running, cancel := context.WithCancel(context.Background())
	leading, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- node.Lead(running, func(term context.Context, leader *cluster.Leader) error {
			r.store = store.New(leader, config.Host{Cores: 2, Root: r.Path("root")}, log)
			if err := r.store.Migrate(); err != nil {
				return err
			}
			tree := actors.Start(term, system.Options{Store: r.store, Runners: runners, Log: log})
			defer tree.Stop()
			r.Service = service.Service{System: tree.System}
			close(leading)
			<-term.Done()
			return nil
		})
	}()
	<-leading
	r.stop = func() {
		cancel()
		r.check(<-ended)
		r.check(node.Close())
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// call makes one request of the service, which must succeed.
func call[Request, Reply any](r *rig, method func(context.Context, Request) (Reply, error), request Request) Reply {
	r.t.Helper()
	reply, err := method(r.t.Context(), request)
	r.check(err)
	return reply
}

// finish repeats a request that may take long, until it is done.
func finish[Request any, Reply interface{ Standing() api.Pending }](r *rig, method func(context.Context, Request) (Reply, error), request Request) (reply Reply) {
	r.t.Helper()
	r.Until("the request is done", func() bool {
		reply = call(r, method, request)
		return reply.Standing().Done
	})
	return reply
}

func newID() string { return strings.ToLower(rand.Text()[:api.IDLength]) }

func newRequest(id string) api.Intent { return api.Intent{Ref: api.Ref{ID: id}, Request: newID()} }

// agent answers with the file that the test names after its run.
const agent = `echo "$AGENTS_RUN_ID" | tee -a work >> "$BED/starts"; until [ -e "$BED/$AGENTS_RUN_ID" ]; do sleep 0.01; done; cat "$BED/$AGENTS_RUN_ID"`

func (r *rig) configFile(more string) api.ConfigFile {
	text := fmt.Sprintf("tick: 50ms\nruns: {grace: 100ms}\nagents: {script: {kind: command, command: %q}}\nterminals:\n  local: {env: {BED: %q}}\n%s", agent, r.Dir, more)
	return api.ConfigFile{File: document.File{Name: "agents.yaml", Data: []byte(text)}, Dir: r.Dir}
}

func (r *rig) configure(more string) {
	r.t.Helper()
	call(r, r.ApplyConfig, r.configFile(more))
}

func (r *rig) create(text string) api.Ref {
	r.t.Helper()
	draft := plan.Draft{File: document.File{Name: "plan.yaml", Data: []byte(text)}, Dir: r.Dir}
	return api.Ref{ID: call(r, r.CreatePlan, api.Create{ID: newID(), Draft: draft}).ID}
}

func (r *rig) run(text string) api.Ref {
	r.t.Helper()
	ref := r.create(text)
	call(r, r.StartPlan, api.Drive{Ref: ref})
	return ref
}

func (r *rig) untilPlanIs(ref api.Ref, state plan.State) (p api.Plan) {
	r.t.Helper()
	r.Until("the plan is "+string(state), func() bool {
		p = call(r, r.FollowPlan, api.Follow{Ref: ref, NoEvents: true}).Plan
		return p.State == state
	})
	return p
}

func (r *rig) checkpoints(id string) string {
	var kinds []string
	for _, record := range call(r, r.ListCheckpoints, api.Ref{ID: id}) {
		kinds = append(kinds, string(record.Kind))
	}
	return strings.Join(kinds, " ")
}

func (r *rig) starts() string { return strings.Join(strings.Fields(r.Read("starts")), " ") }

func (r *rig) untilStarted(starts string) {
	r.t.Helper()
	r.Until("these have started: "+starts, func() bool { return r.starts() == starts })
}

// board is the project GW, on a fake of GitHub.
type board struct {
	*testbed.GitHub
	rig *rig
}

func (r *rig) board() board {
	forge := r.GitHub()
	r.configure(fmt.Sprintf("projects:\n  GW: {tracker: %s, poll: 20ms, routes: {%s: {agent: script}}}\n", forge.Setting(forge.URL()), testbed.Bot))
	call(r, r.SetUpProject, api.Ref{ID: "GW"})
	return board{forge, r}
}

func (b board) queue() (number int) {
	number = b.Create(testbed.Maintainer, "Paint the shed", "")
	b.Assign(number, testbed.Bot)
	b.Move(number, "todo")
	return number
}

func (b board) answer(run, message string) {
	b.rig.check(os.Rename(b.rig.Write("draft", message), b.rig.Path(run)))
}

func (b board) untilIn(number int, state string) {
	b.rig.t.Helper()
	b.rig.Until(fmt.Sprintf("issue %d is in %s", number, state), func() bool { return b.Item(number).State == state })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
