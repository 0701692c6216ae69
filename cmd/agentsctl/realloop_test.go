//go:build integration && release

package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// plantBugs breaks three tests of a module that this project depends on.
const plantBugs = `sed -i 's/"rd"/"RD"/' ordinals.go; sed -i 's/"KiB"/"KIB"/' bytes.go; sed -i 's/"ago", "from/"AGO", "from/' times.go`

const reviewedPlan = `name: reviewed
source: %s
terminal: box
steps:
  - {name: implement, agent: codex, prompt: Add notes., verify: '` + goTest + `'}
  - {name: review, agent: claude-code, review: "Are the notes complete?", retry_from: implement}
  - {name: gate, approve: "Ship it?", retry_from: implement}
`

// turn is an agent's run: one command, and then its message.
func turn(command, message string) []testbed.Reply {
	return []testbed.Reply{{Run: command}, {Say: message}}
}

// dayScript has the model's replies to a whole day's work, in order.
func dayScript() []testbed.Reply {
	approves := []testbed.Reply{{Say: "[approve] Fine."}}
	return slices.Concat(
		turn(`sed -i 's/"RD"/"rd"/' ordinals.go`, "One."), turn(`sed -i 's/"KIB"/"KiB"/' bytes.go`, "Two."), turn(`sed -i 's/"AGO"/"ago"/' times.go`, "Three."),
		turn("echo first > NOTES", "Wrote the notes."),
		turn("echo spoiled >> NOTES; cat NOTES", "[changes] Name the units."),
		turn("echo units >> NOTES", "Named them."), approves,
		turn("echo shorter >> NOTES", "Shortened."), approves,
		[]testbed.Reply{{Run: "echo half >> NOTES; sleep 600", Slow: true}},
		turn("echo whole >> NOTES", "Finished."), approves,
	)
}

// leaderKiller kills a cluster's leader once at each boundary that a plan passes. With no cluster it only waits.
type leaderKiller struct {
	bed     *testbed.Bed
	cluster *testbed.Cluster
	// passed has the boundaries at which a leader was killed. The next leader comes to some of them again.
	passed map[string]bool
	// commands counts those that were run.
	commands int
}

var loopBoundaries = []string{"after-drive", "after-marker", "after-exit", "after-Save", "after-WriteDiff", "after-Push", "after-commit"}

func (k *leaderKiller) arm() {
	for _, point := range loopBoundaries {
		k.bed.PauseAt(point)
	}
}

func (k *leaderKiller) until(what string, holds func() bool) {
	for {
		var reached string
		k.bed.Until(what, func() bool {
			at := slices.IndexFunc(loopBoundaries, func(point string) bool { return k.bed.Exists("failpoints/" + point + ".paused") })
			if at >= 0 {
				reached = loopBoundaries[at]
			}
			return at >= 0 || holds()
		})
		if reached == "" {
			return
		}
		k.pass(reached)
	}
}

func (k *leaderKiller) pass(point string) {
	events := slices.DeleteFunc(k.bed.Events(), func(e testbed.Event) bool { return e.Type == "run.fenced" || e.Owner == "cluster" })
	boundary := fmt.Sprint(point, " after event ", len(events))
	if point == "after-drive" { // The command repeats its request, while the plan goes on.
		boundary = fmt.Sprint(point, " of command ", k.commands)
	}
	if k.passed[boundary] {
		k.bed.PauseAt(point).Release()
		return
	}
	k.passed[boundary] = true
	leader := k.cluster.Leader()
	leader.Kill()
	k.bed.PauseAt(point).Release()
	leader.Start()
	k.cluster.UntilWhole()
}

func (k *leaderKiller) finish(p *testbed.Process) testbed.Result {
	k.commands++
	k.until("the command ends", p.Ended)
	return p.Wait()
}

func (k *leaderKiller) run(args ...string) testbed.Result { return k.finish(k.bed.Start(args...)) }

func TestADayWithRealAgents(t *testing.T) {
	b := newBed(t)
	workADay(t, b, &leaderKiller{bed: b})
}

func TestADayWithRealAgentsWhoseLeaderIsKilledAtEachBoundary(t *testing.T) {
	b, c := newCluster(t)
	k := &leaderKiller{bed: b, cluster: c, passed: map[string]bool{}}
	k.arm()
	workADay(t, b, k)
	for _, point := range loopBoundaries {
		killed := 0
		for boundary := range k.passed {
			if strings.HasPrefix(boundary, point+" ") {
				killed++
			}
		}
		t.Logf("%s: %d leaders killed", point, killed)
		equal(t, "a leader was killed "+point, killed > 0, true)
	}
}

func workADay(t *testing.T, b *testbed.Bed, k *leaderKiller) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/dustin/go-humanize").Output()
	if err != nil {
		t.Fatal(err)
	}
	gitea, sshd, receiver, model := b.Gitea(), b.SSHD("box"), b.Receiver(), b.Model(dayScript()...)
	terminal := sshd.Terminal("box") + model.Env(sshd)
	for name, value := range gitea.Credentials() {
		b.Env = append(b.Env, name+"="+value)
		terminal += fmt.Sprintf("      %s: %q\n", name, value)
	}
	b.Configure(quick + notifies(receiver) + "terminals:\n" + terminal +
		"projects: {APP: {tracker: " + gitea.Setting(gitea.URL()) + ", routes: {" + testbed.Bot + ": {terminals: [box], agent: codex}}}}")
	b.Shell(".", "git clone -q "+gitea.Source()+" app; cd app; cp -r "+strings.TrimSpace(string(module))+"/. .; chmod -R u+w .; git add -A; git commit -qm Import; "+
		plantBugs+"; git commit -qam Break; git push -q")

	t.Log("do fixes three failing tests in three tries")
	result := k.finish(b.Spawn("sh", "-c", `cd app && exec "$0" do "Fix the tests." --verify "$1" --terminal box --agent codex --apply`, b.Program, goTest))
	exits(t, result, 0, "FAIL: TestBytes", "Retry 2/3", "codex said:\n    Three.", "3 files changed")
	equal(t, "the checkpoints of do", kinds(b.Checkpoints(onlyPlan(b).ID)), "pre_execute:-1 try:0 try:0 step:0 pre_apply:0")
	b.Shell("app", "git commit -qam Fix; git diff --exit-code HEAD~2; git push -q")

	t.Log("a review sends the work back once, and a person rejects it once")
	result = k.run("run", "--json", b.Write("plan.yaml", fmt.Sprintf(reviewedPlan, gitea.Source())))
	exits(t, result, 4, "sends the plan back to [1/3] implement (1/3)", "Ship it?")
	p := testbed.Decode[testbed.Plan](b, result)
	exits(t, k.run("plan", "reject", p.ID, "-m", "Too long."), 0)
	exits(t, k.run("plan", "wait", p.ID), 4)
	exits(t, k.run("plan", "approve", p.ID), 0)
	exits(t, k.run("plan", "wait", p.ID), 0)

	t.Log("a follow-up is corrected while its agent runs")
	exits(t, k.run("plan", "say", p.ID, "Add a half.", "--detach"), 0)
	k.until("the agent is at work", func() bool { return strings.Contains(b.Read(p.Sandbox+"/NOTES"), "half") })
	exits(t, k.run("plan", "say", p.ID, "No, a whole."), 4, "Finished.")
	exits(t, k.run("plan", "approve", p.ID), 0)
	exits(t, k.run("plan", "wait", p.ID), 0)

	exits(t, k.run("plan", "apply", p.ID, "--pr", "--yes"), 0, "pull request: ")
	pulls := gitea.Pulls()
	if len(pulls) != 1 {
		t.Fatalf("the pull requests are %+v", pulls)
	}
	equal(t, "the notes", gitea.File(pulls[0].Branch, "NOTES"), "first\nunits\nshorter\nhalf\nwhole\n")
	checkDay(t, b, p.ID, model.Requests())
	equal(t, "notices", summary(receiver.UntilTaken(6)),
		"complete:Fix the tests. needs_you:reviewed needs_you:reviewed complete:reviewed needs_you:reviewed complete:reviewed")
}

// checkDay finds each run, message and verdict exactly once.
func checkDay(t *testing.T, b *testbed.Bed, id string, requests []testbed.Request) {
	equal(t, "requests to the model", len(requests), len(dayScript()))
	threads := map[string]bool{}
	for _, request := range requests {
		threads[request.Thread] = true
	}
	equal(t, "the threads of do, the implementer and the reviewer", len(threads), 3)
	contains(t, requests[8].Body, "Are the notes complete?", "+first")
	implementer := requests[len(requests)-2].Body
	for _, said := range []string{"Name the units.", "Too long.", "No, a whole."} {
		equal(t, "times that the implementer was told "+said, strings.Count(implementer, said), 1)
	}
	counts := map[string]int{}
	for _, e := range b.Events(id) {
		counts[e.Type]++
	}
	for kind, want := range map[string]int{"run.started": 13, "step.sent_back": 2, "step.approved": 2, "plan.followed_up": 2, "plan.waiting": 3} {
		equal(t, kind, counts[kind], want)
	}
}

func TestAPersonRepliesInABrowser(t *testing.T) {
	b := newBed(t)
	b.Write("hostile", markup)
	b.Configure(quick + withTurns(b, map[string][]string{"writer": {`echo "[question] Which port? $(cat "$BED/hostile")"`, "echo Done.", "echo Changed.", "echo Added."}}))
	b.Run("run", b.Write("serve.yaml", "steps: [{name: write, agent: writer, prompt: Go.}, {name: gate, approve: 'Ship it?', retry_from: write}]"))
	_, page := openDashboard(b)
	reply := func(within, verb, question, text string) {
		page.Press(within, verb)
		page.Shows("dialog[open]", question)
		page.Type("#text", text)
		looksRight(t, page, "reply")
		page.Press("dialog[open]", verb)
		page.Shows("body:not(:has(dialog[open]))", "agentsctl")
	}
	staysText(t, page)
	reply("#needs", "Answer", "Which port?", "8080")
	page.Shows("#needs", "needs approval")
	page.Press("#needs", "serve")
	looksRight(t, page, "waiting")
	reply(".title", "Reject", "Ship it?", "Too low")
	page.Shows("main", "Changed.", "needs approval")
	reply(".title", "Approve", "Ship it?", "")
	page.Shows("h1", "complete")
	reply(".title", "Follow up", "keeps its files", "Add more")
	page.Shows("main", "Added.", "Add more", "needs approval")
	contains(t, b.Read("writer.3.prompt"), "8080", "Too low")
}

func TestMessagesAndADiffReachARealContainer(t *testing.T) {
	b := newBed(t)
	engine := b.Podman()
	engine.Devcontainer("app")
	b.Configure(quick + "terminals:\n  local:\n" + engine.Settings() +
		`agents: {judge: {kind: command, command: 'grep -qx +new && grep -qx +new "$AGENTS_DIFF" && echo spoiled > file && echo "[approve]"'}}`)
	p := b.Plan("run", b.Write("plan.yaml", `source: app
container: true
steps:
  - {name: first, run: "echo new > file; printf '%s\\n' '\\c $(id)' two"}
  - {name: review, agent: judge, review: Look.}
  - {if: 'seq 100000 | grep -q 1', run: 'cat "$AGENTS_STEPS_DIR/first" "$AGENTS_STEPS_DIR/review" file'}`))
	equal(t, "what the last step read", p.Steps[len(p.Steps)-1].Message, "\\c $(id)\ntwo\n[approve]\nnew")
}
