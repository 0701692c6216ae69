package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// secretPath makes a receiver's URL one that keepsSecrets looks for.
const secretPath = "/services/walrus-tusk"

func notifies(r *testbed.Receiver) string { return "notify: [{url: " + r.URL + "}]\n" }

// runNamed runs a plan of one step to its end.
func runNamed(b *testbed.Bed, name, script string) testbed.Plan {
	return b.Plan("run", b.Write(name+".yaml", "steps:\n"+logged("a", script)))
}

func summary(posts []testbed.Post) string {
	var list []string
	for _, post := range posts {
		list = append(list, post.Type+":"+post.Name)
	}
	return strings.Join(list, " ")
}

func untilStatusSays(b *testbed.Bed, text string) (all string) {
	b.Until("the status says "+text, func() bool {
		all = strings.Join(b.Status().Errors, "\n")
		return strings.Contains(all, text)
	})
	return all
}

func countEvents(b *testbed.Bed, kind string) int {
	return len(slices.DeleteFunc(b.Events(), func(e testbed.Event) bool { return e.Type != kind }))
}

func TestTheExampleOfNoticesReachesSlackNtfyAndACommand(t *testing.T) {
	b := newBed(t)
	slack, ntfy := b.Receiver(), b.Receiver()
	b.Write("home/.config/agentsctl/ntfy", ntfy.URL+secretPath+"\r\n")
	b.Configure(b.Read(testbed.Repository("deploy/examples/notify.yaml")) + "secrets: {NPM_TOKEN: {file: npm}}\n")
	b.Must("config", "apply", "-f", b.Write("shown.yaml", b.Must("config", "show").Stdout))
	b.Write("npm", loginValue)
	b.Env = append(b.Env, "SLACK_HOOK="+slack.URL+secretPath) // The controller that is running lacks it.

	runNamed(b, "fine", `env > "$BED/env"`)
	const text = "<!channel> $(touch $BED/pwned) <https://example.com|here>"
	failed := b.Plan("run", b.Write("broken.yaml", "secrets: [NPM_TOKEN]\nsteps:\n"+logged("a", `echo "$NPM_TOKEN" '`+text+`' >&2; false`)))

	posts := slack.UntilTaken(2)
	contains(t, posts[0].Body, "is complete: fine")
	contains(t, posts[1].Body, `*** \u0026lt;!channel\u0026gt;`, "agentsctl plan resume "+failed.ID)
	pushed := ntfy.UntilTaken(1)[0]
	equal(t, "ntfy's title", pushed.Header.Get("X-Title"), "Plan "+failed.ID+" failed: broken")
	contains(t, pushed.Body, "*** "+text)
	b.Until("the command has had both", func() bool { return strings.Count(b.Read("home/agentsctl-notices.jsonl"), "\n") == 2 })
	_, line, _ := strings.Cut(b.Read("home/agentsctl-notices.jsonl"), "\n")
	n := testbed.Decode[testbed.Notice](b, testbed.Result{Stdout: line})
	equal(t, "the notice", fmt.Sprint(n.Type, n.Owner, n.Name, n.Remedy, n.ID),
		fmt.Sprint("errored", failed.ID, "broken", "To go on: agentsctl plan resume "+failed.ID, pushed.Header.Get("X-Sequence-ID")))
	contains(t, n.Message, "*** "+text)
	equal(t, "the text was run", b.Exists("pwned"), false)
	keepsSecrets(t, "the notices", posts[1].Body+pushed.Body+line)
	keepsSecrets(t, "a step's environment", b.Read("env"))

	exits(t, b.Run("notify", "test"), 0, "$SLACK_HOOK", "cat")
	contains(t, ntfy.Taken()[1].Body, "This is a test")
	slack.Answer(http.StatusNotFound)
	tried := b.Run("notify", "test")
	exits(t, tried, 1, "404 Not Found", "did not reach $SLACK_HOOK")
	runNamed(b, "later", "true")
	keepsSecrets(t, "the errors", tried.Output()+untilStatusSays(b, "notices for $SLACK_HOOK are waiting"))
	storesNoSecret(t, b, "SLACK_HOOK", b.Home)
}

func TestAReceiverThatIsDownLosesNothingAndHoldsUpNoOther(t *testing.T) {
	b := newBed(t)
	down, up := b.Receiver(), b.Receiver()
	b.Configure(quick)
	runNamed(b, "history", "true")
	down.Answer(testbed.NoAnswer)
	b.Configure(quick + fmt.Sprintf("notify: [{url: %s}, {url: %s}]", down.URL, up.URL))
	first := runNamed(b, "first", "true")
	runNamed(b, "second", "false")
	equal(t, "the other receiver", summary(up.UntilTaken(2)), "complete:first errored:second")
	unanswered := down.UntilPosted()
	b.Must("plan", "delete", first.ID, "--yes")

	down.Answer(http.StatusServiceUnavailable)
	b.Kill(b.Status().Controller.PID)
	untilStatusSays(b, "503 Service Unavailable")
	b.Configure(quick + fmt.Sprintf("notify: [{url: %s}, {url: %s, events: [errored, complete]}]", up.URL, down.URL))
	b.Configure(quick + fmt.Sprintf("notify: [{url: %s}, {url: %s/corrected}]", up.URL, down.URL))
	down.Answer(http.StatusOK)
	taken := down.UntilTaken(2)
	equal(t, "once it is back", summary(taken), "complete:first errored:second")
	equal(t, "the notice that was sent again", taken[0].Body, unanswered.Body)
	b.Until("the status is clear", func() bool { return len(b.Status().Errors) == 0 })
}

func TestANoticeThatIsAlwaysRefusedIsReportedAndBlocksNoOther(t *testing.T) {
	b := newBed(t)
	r := b.Receiver()
	r.AnswerBy(func(post testbed.Post) int {
		if post.Name == "refused" {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	monitor := b.Monitor()
	b.Configure(quick + notifies(r))
	b.Server()
	refused := runNamed(b, "refused", "true")
	monitor.UntilMetric("agentsctl_notices_waiting", "1")
	runNamed(b, "next", "true")
	contains(t, untilStatusSays(b, "of "+refused.ID+" was not delivered"), "400 Bad Request")
	equal(t, "taken", summary(r.Taken()), "complete:next")
	monitor.UntilMetric("agentsctl_notices_waiting", "0")
	contains(t, b.Must("events").Stdout, "of "+refused.ID+" was not delivered")
	b.Configure(quick + notifies(r))
	equal(t, "errors once the config is applied again", len(b.Status().Errors), 0)
}

func TestAControllerOnDemandStaysForANoticeButNotForADeadReceiver(t *testing.T) {
	needsProc(t)
	b := newBed(t)
	dead := b.Receiver()
	dead.Answer(http.StatusServiceUnavailable)
	b.Env = append(b.Env, "AGENTSCTL_IDLE_EXIT=100ms")
	// The command outlasts the idle time, and would be killed if the controller ended.
	b.Configure(quick + "notify: [{run: 'sleep 0.5; cat > told'}, {url: " + dead.URL + "}]")
	b.Must("run", planFile(b, logged("a", "true")), "--detach")
	b.Until("the controller has ended", func() bool { return len(b.Descendants("server --on-demand")) == 0 })
	contains(t, b.Read("told"), `"type":"complete"`)

	dead.Answer(http.StatusOK)
	b.Status()
	equal(t, "what the next controller sends", summary(dead.UntilTaken(1)), "complete:plan")
}

func TestPeopleAreToldOfProposedStepsAndNotOfCtrlC(t *testing.T) {
	b := newBed(t)
	r := b.Receiver()
	b.Configure(quick + notifies(r) + `agents: {script: {kind: command, command: "echo 'steps: [{name: tidy, run: ls}]'"}}`)
	interrupted := b.Start("run", planFile(b, logged("a", gate("go"))))
	b.PID("go.pid")
	interrupted.UntilPrinted("[1/1] a")
	interrupted.Signal(os.Interrupt)
	interrupted.Wait()
	equal(t, "Ctrl-C stopped the plan", countEvents(b, "plan.interrupted"), 1)

	goal := b.Plan("run", b.Write("goal.yaml", "agent: script\ngoal: Tidy up."), "--detach")
	asked := r.UntilTaken(1)[0]
	contains(t, asked.Message+asked.Remedy, "run: ls", "agentsctl plan start "+goal.ID)
	b.Must("plan", "start", goal.ID)
	equal(t, "notices", summary(r.UntilTaken(2)), "needs_you:goal complete:goal")
}

func TestPeopleAreToldWhenAnIssueIsHandedToThem(t *testing.T) {
	b, p := onPlane(t)
	r := b.Receiver()
	b.Configure(quick + scriptedAgent + notifies(r) + "projects:\n" + p.project("agent: script"))
	b.Must("project", "setup", p.name)
	b.Server()
	n := p.queue("Shed")
	for i, answer := range []string{"[question] Which colour?", "[blocked] No paint."} {
		p.answer(n, i+1, answer)
		told := r.UntilTaken(i + 1)[i]
		contains(t, told.Message, answer)
		contains(t, told.Remedy, "/continue")
		equal(t, "the issue", told.Owner+" "+told.URL, p.key(n)+" "+testbed.Decode[struct{ URL string }](b, b.Must("issue", "show", p.key(n), "--json")).URL)
		p.until(n, "waiting", testbed.Maintainer)
		p.sendBack(n)
	}
	p.answer(n, 3, "[progress] First coat.")
	p.answer(n, 4, "[review] Painted.")
	p.until(n, "review", testbed.Reviewer)
	b.Must("config", "apply", "-f", b.Write("broken.yaml", strings.Replace(b.Read("agents.yaml"), `cat > "$BED/prompt`, `exit 3; "`, 1)))
	p.sendBack(n)
	equal(t, "notices", summary(r.UntilTaken(4)), "needs_you:Shed needs_you:Shed complete:Shed errored:Shed")
}

func TestPeopleAreToldOfAnAgentThatNeedsALogin(t *testing.T) {
	b := newBed(t)
	r := b.Receiver()
	codex := b.Write("codex", `#!/bin/sh
echo '{"type":"turn.failed","error":{"message":"unexpected status 401 Unauthorized"}}'; exit 1`)
	b.Configure(quick + "notify: [{url: " + r.URL + ", events: agent_paused}]\nagents: {codex: {permissions: full, binary: " + codex + "}}")
	b.Must("run", b.Write("plan.yaml", "steps: [{agent: codex, prompt: Go.}]"), "--detach")
	told := r.UntilTaken(1)[0]
	equal(t, "the notice", told.Type+" "+told.Owner+" "+told.Name, "agent_paused local codex")
	contains(t, told.Remedy, "agentsctl terminal check local --agent codex")
}

func TestANoticeOutlivesItsLeaderAndANewTermAddsNone(t *testing.T) {
	b, c := newCluster(t)
	r := b.Receiver()
	r.Answer(testbed.NoAnswer)
	b.Configure(quick + notifies(r) + "terminals: {box: &down {ssh: 'nobody@127.0.0.1:1'}, later: *down}")
	start := func(terminal string) {
		b.Must("plan", "start", b.Plan("plan", "create", b.Write("work.yaml", "terminal: "+terminal+"\nsteps: [{run: 'true'}]")).ID)
	}
	start("box")
	unanswered := r.UntilPosted()
	r.Answer(http.StatusOK)
	c.Leader().Kill()
	equal(t, "what the next leader sends", r.UntilTaken(1)[0].Body, unanswered.Body)

	// By the time that a second terminal is reported, this leader has found the first one down for longer.
	b.Until("the new leader finds the terminal down", func() bool { return len(b.Status().Down) == 1 })
	start("later")
	r.UntilTaken(2)
	b.Must("terminal", "abandon", "box", "--yes")
	equal(t, "notices", summary(r.UntilTaken(3)), "terminal_down:box terminal_down:later errored:work")
	equal(t, "events", countEvents(b, "terminal.down"), 2)
}

func TestAReceiversCommandHasNoForgesTokenAndEndsWithItsController(t *testing.T) {
	needsProc(t)
	b := newBed(t)
	b.Env = append(b.Env, "FORGE_TOKEN=for-the-forge", "OTHER=kept")
	b.Configure(quick + `notify: [{run: 'echo "[$FORGE_TOKEN] $OTHER" > seen; echo $$ > receiver; exec sleep 4321'}]`)
	server := b.Server()
	b.Mkdir("source")
	b.Must("run", b.Write("plan.yaml", "source: source\nforge: {kind: gitea, url: 'http://127.0.0.1:1', repo: team/app, token_env: FORGE_TOKEN}\nsteps: [{run: 'true'}]"))
	receiver := b.PID("receiver")
	equal(t, "its variables", b.Read("seen"), "[] kept\n")
	server.Kill()
	b.Until("the command has ended", func() bool { return !b.Alive(receiver) })
}
