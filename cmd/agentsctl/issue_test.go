package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func onEachFake(t *testing.T, test func(*testing.T, *testbed.Bed, board)) {
	t.Parallel()
	for name, start := range map[string]func(*testbed.Bed) testbed.Tracker{
		"plane":  func(b *testbed.Bed) testbed.Tracker { return b.Plane() },
		"github": func(b *testbed.Bed) testbed.Tracker { return b.GitHub() },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			test(t, b, newBoard(b, "GW", start(b)))
		})
	}
}

func onPlane(t *testing.T) (*testbed.Bed, board) {
	b := newBed(t)
	return b, newBoard(b, "GW", b.Plane())
}

func TestAnIssueGoesFromTodoToReview(t *testing.T) {
	onEachFake(t, func(t *testing.T, b *testbed.Bed, p board) {
		b.Shell("source", "git init -q; echo one > file; git add file; git commit -qm one")
		p.serve("source: file://" + b.Path("source"))
		n := p.queue("Paint the shed")
		key := p.key(n)
		contains(t, p.started(n, 1), "[question]", "Paint the shed", "Please do this.")
		p.until(n, "in_progress", testbed.Bot)
		equal(t, "in flight", b.Status().Inflight[0], testbed.Flight{Run: p.run(n, 1), Terminal: "local"})
		p.answer(n, 1, "[question] Which colour?")
		contains(t, p.until(n, "waiting", testbed.Maintainer).Comments[1].Text, "[script] Result of round 1", "Which colour?", "/continue")

		p.Comment(testbed.Outsider, n, "/continue Pink.")
		p.Comment(testbed.Maintainer, n, "/continue Blue.")
		prompt := p.started(n, 2)
		contains(t, prompt, "Blue.", "not trusted")
		equal(t, "the outsider's comment is in the prompt", strings.Contains(prompt, "Pink"), false)
		p.answer(n, 2, "[progress] First coat.")
		p.answer(n, 3, "[review] Painted.")
		p.until(n, "review", testbed.Reviewer)
		equal(t, "comments", p.told(n), "1:Started 1:Result 2:Started 2:Result 3:Started 3:Result")

		shown := b.Issue(strings.ToLower(key))
		equal(t, "the workspace", b.Shell(shown.Workspace, "git branch --show-current; cat file; wc -l < work"), "agents/"+key+"\none\n3\n")
		equal(t, "tags", shown.History[0].Tag+" "+shown.History[1].Tag+" "+shown.History[2].Tag, "question progress review")
		equal(t, "checkpoints", kinds(b.Checkpoints(key)), "pre_execute:-1 round:0 round:1 round:2")
		contains(t, b.Must("checkpoint", "diff", key, "c2", "c3").Stdout, "+"+p.run(n, 2))
		contains(t, b.Must("logs", key, "-f").Stdout, "Which colour?", "Painted.")
		equal(t, "one run's log", b.Must("logs", p.run(n, 2), "--raw").Stdout, "[progress] First coat.")
		contains(t, b.Must("events", key).Stdout, "sent back by "+testbed.Maintainer, "issue.handed_over")
		contains(t, b.Must("issue", "list").Stdout, key, "Paint the shed")

		p.Move(n, "done")
		b.Must("events", key, "-f")
		contains(t, b.Must("issue", "list").Stdout, "No issue")
		contains(t, b.Must("issue", "list", "--all").Stdout, key)
	})
}

const hostile = "$(touch \"$BED/pwned\") `id` {{.Title}} {{end}} <script>alert(1)</script> @" + testbed.Maintainer + " 修复登录"

// arrivesAsText is for every kind of tracker.
func arrivesAsText(t *testing.T, b *testbed.Bed, p board) (number int) {
	p.serve(`prompt: "{{.Title}}\n{{.Description}}\n{{range .Comments}}{{.Body}}{{end}}"`)
	n := p.Create(testbed.Maintainer, "T "+hostile, "D "+hostile)
	p.Comment(testbed.Maintainer, n, "C "+hostile)
	p.sendBack(n)
	contains(t, p.started(n, 1), "T "+hostile, "D "+hostile, "C "+hostile)
	first := p.until(n, "in_progress", testbed.Bot).Comments[1].Source
	p.answer(n, 1, "[review] "+hostile+" @"+testbed.OtherBot+" \x00 \x1b[2J\n\n"+first+"\n```")
	result := p.until(n, "review", testbed.Reviewer).Comments[2]
	contains(t, result.Text, `$(touch "$BED/pwned")`, "{{.Title}} {{end}} <script>alert(1)</script>", "修复登录", "␀", "To send it back")
	equal(t, "live HTML", strings.Contains(result.HTML, "<script"), false)
	equal(t, "a command ran", b.Exists("pwned"), false)
	equal(t, "a control code reached the terminal", strings.ContainsAny(b.Must("issue", "show", p.key(n)).Stdout, "\x1b\x00"), false)
	return n
}

func TestAnIssuesTextStaysText(t *testing.T) {
	onEachFake(t, func(t *testing.T, b *testbed.Bed, p board) { arrivesAsText(t, b, p) })
}

func TestAPersonsMoveStopsARunAndFreesItsGroup(t *testing.T) {
	onEachFake(t, func(t *testing.T, b *testbed.Bed, p board) {
		p.serve("serialize: [db]")
		first := p.queue("One", "db")
		p.until(first, "in_progress", testbed.Bot)
		second := p.queue("Two", "db")
		contains(t, p.untilWaitingFor(second, "group").Detail, p.key(first))
		p.Move(first, "backlog")
		p.started(second, 1)
		equal(t, "the first is alive", b.Alive(b.PID(p.run(first, 1)+".pid")), false)
		p.untilTold(first, "1:Started 1:stopped")
		equal(t, "its state", p.Item(first).State, "backlog")

		p.Delete(second)
		b.Until("a deleted issue's run has ended", func() bool { return !b.Alive(b.PID(p.run(second, 1) + ".pid")) })
	})
}

func TestWhySaysWhatAnIssueWaitsFor(t *testing.T) {
	b, p := onPlane(t)
	dead := fmt.Sprintf("terminals:\n  local: {concurrency: 1}\n  far: {ssh: '127.0.0.1:%d', ssh_config: /dev/null, capabilities: [gpu]}\n", b.DeadPort())
	b.Configure("tick: 50ms\n" + scriptedAgent + dead + "projects:\n" + p.project("agent: script, terminals: [local, far]"))
	b.Must("project", "setup", "GW")
	running := p.queue("Running")
	paste(t, b, p.untilWaitingFor(running, "tracker").Remedy, "server").UntilPrinted("msg=serving")
	p.started(running, 1)
	contains(t, p.untilWaitingFor(running, "nothing").Detail, p.key(running))

	unrouted := p.Create(testbed.Maintainer, "For a person", "")
	contains(t, p.untilWaitingFor(unrouted, "person").Remedy, "Move it to Todo")
	p.Move(unrouted, "todo")
	contains(t, p.untilWaitingFor(unrouted, "no_route").Remedy, testbed.Bot)
	contains(t, p.untilWaitingFor(999, "person").Detail, "no such issue")
	p.untilWaitingFor(p.queue("Incapable", "cap:fpga"), "cap")
	p.untilWaitingFor(p.queue("Mislabelled", "budget:soon"), "label")
	contains(t, p.untilWaitingFor(p.queue("Far", "cap:gpu"), "terminal_down").Remedy, "terminal abandon far")
	equal(t, "down", fmt.Sprint(b.Status().Down), "[far]")

	next := p.Create(testbed.Maintainer, "Next", "")
	p.Block(next, unrouted)
	p.sendBack(next)
	p.untilWaitingFor(next, "slot")
	b.Kill(b.PID(b.Home + "/local/runs/" + p.run(running, 1) + "/launch.pid"))
	p.untilWaitingFor(running, "back_off")
	contains(t, p.untilWaitingFor(next, "blocker").Detail, p.key(unrouted))
	p.Move(unrouted, "done")
	p.started(next, 1)

	exits(t, b.Run("issue", "why", "GX-1"), 1, `did you mean "GW"`)
	exits(t, b.Run("issue", "why", "12"), 2, "GW-12")
	exits(t, b.Run("issue", "show", "GW-999"), 1, "issue why GW-999")
}

func TestAnIssueIsRolledBackAndForgotten(t *testing.T) {
	b, p := onPlane(t)
	p.serve()
	n := p.queue("Work")
	key := p.key(n)
	p.answer(n, 1, "[progress]")
	p.started(n, 2)
	workspace := b.Issue(key).Workspace
	exits(t, b.Run("issue", "forget", key, "--yes"), 1, "is running")
	exits(t, b.Run("issue", "rollback", key, "c2"), 2, "after run "+p.run(n, 1), "It stops round 2", "--yes")
	back := testbed.Decode[testbed.RolledBack](b, b.Must("issue", "rollback", key, "c2", "--yes", "--json"))
	equal(t, "the work", b.Read(workspace+"/work"), p.run(n, 1)+"\n")
	p.until(n, "waiting", testbed.Maintainer)

	b.Must("server", "stop") // The rest needs no server.
	b.Must("issue", "rollback", key, back.UndoCheckpointID, "--yes")
	equal(t, "the work", b.Read(workspace+"/work"), p.run(n, 1)+"\n"+p.run(n, 2)+"\n")
	b.Must("checkpoint", "delete", key, b.Checkpoint(key).ID, "--yes")
	exits(t, b.Run("checkpoint", "delete", key, "c1", "--yes"), 1, "issue forget")
	exits(t, b.Run("issue", "forget", key, "--yes"), 1, "has yet to take")

	b.Server()
	b.Until("the outbox is empty", func() bool { return b.Issue(key).Outbox == 0 })
	b.Must("issue", "forget", key, "--yes")
	equal(t, "what is left", b.Shell(b.Home+"/local", "find workspaces checkpoints runs -path 'workspaces/*' -o -name '*.log' -o -path '*/packs/*'"), "")
	exits(t, b.Run("issue", "show", key), 1, "not found")
	p.sendBack(n)
	p.answer(n, 3, "[review]")
	p.until(n, "review", testbed.Reviewer)
	equal(t, "the work", b.Read(b.Issue(key).Workspace+"/work"), p.run(n, 3)+"\n")
}

func TestItemsOfARouteWithAWorkdirShareIt(t *testing.T) {
	b, p := onPlane(t)
	b.Configure(quick + scriptedAgent + "projects:\n" + p.project("agent: script, workdir: "+b.Mkdir("shared")))
	b.Must("project", "setup", "GW")
	b.Server()
	n := p.queue("Work")
	p.answer(n, 1, "[review]")
	p.until(n, "review", testbed.Reviewer)
	exits(t, b.Run("checkpoint", "create", p.key(n)), 1, "workdir")
	p.untilWaitingFor(n, "person")
	b.Must("issue", "forget", p.key(n), "--yes")
	equal(t, "the work", b.Read("shared/work"), p.run(n, 1)+"\n")
}

func TestATokenReachesNoTerminalLogStoreOrComment(t *testing.T) {
	b, p := onPlane(t)
	token := p.Token()
	b.Env = append(b.Env, "PLANE_KEY="+token)
	byVariable := regexp.MustCompile(`token_file: [^,}]+`).ReplaceAllString(p.project("agent: script"), "token_env: PLANE_KEY")
	b.Configure(quick + scriptedAgent + "projects:\n" + byVariable)
	b.Must("project", "setup", "GW")
	server := b.Server()
	n := p.queue("The key is " + token)
	p.Comment(testbed.Maintainer, n, "Use "+token)
	p.answer(n, 1, "[progress]")
	contains(t, p.started(n, 2), "The key is [redacted]", "Use [redacted]")
	p.proxy.Nonsense()
	p.untilAsked(2 * len(testbed.AllNonsense))
	b.Must("run", planFile(b, logged("a", `env > "$BED/env-plan"`)))
	shown := b.Must("status").Output() + b.Must("config", "show").Output() + b.Must("events").Output() + b.Run("project", "setup", "GW").Output()
	b.Must("server", "stop")
	equal(t, "it was shown", strings.Contains(shown+server.Output(), token), false)
	equal(t, "files that hold it", b.Shell(".", "grep -rlF "+token+" state env-* prompt-* || true"), "")
}

func TestSetupNamesWhatIsWrong(t *testing.T) {
	onEachFake(t, func(t *testing.T, b *testbed.Bed, p board) {
		project := p.project("agent: codex")
		b.Configure("projects:\n" + strings.Replace(project, testbed.Reviewer+"\n", testbed.Stranger+"\n", 1))
		exits(t, b.Run("project", "setup", "GW"), 1, "created", "GW is not ready (account "+testbed.Stranger+")")
		b.Configure("projects:\n" + project)
		equal(t, "something was created twice", strings.Contains(b.Must("project", "setup", "GW").Stdout, "created"), false)
		b.Shell(".", "for file in *token*; do echo wrong-token > $file; done")
		exits(t, b.Run("project", "setup", "GW"), 1, "token")
		b.Server()
		b.Until("the list says so", func() bool { return strings.Contains(b.Must("project", "list").Stdout, "down: ") })
	})
}

func TestAConfigThatWouldStrandAnIssueIsRefused(t *testing.T) {
	b, p := onPlane(t)
	p.serve()
	n := p.queue("Work")
	p.until(n, "in_progress", testbed.Bot)
	b.Until("its move is recorded", func() bool { return b.Issue(p.key(n)).State == "in_progress" })
	apply := func(projects string) testbed.Result {
		return b.Run("config", "apply", "-f", b.Write("next.yaml", scriptedAgent+projects))
	}
	exits(t, apply(""), 1, "leaves out project GW", p.key(n))
	exits(t, apply("projects:\n"+p.project("agent: script", "states: {in_progress: Doing}")), 1, "renames the state In Progress")
	exits(t, apply("projects:\n"+newBoard(b, "GW", b.GitHub()).project("agent: script")), 1, "points GW at github team/app", "another name")
	p.answer(n, 1, "[review]")
	p.until(n, "review", testbed.Reviewer)
	p.untilWaitingFor(n, "person")
	exits(t, apply(""), 0)
	contains(t, b.Why(p.key(n)).Detail, "not in the config")
}

func TestTheDemoShowsTheWholeLoop(t *testing.T) {
	b := newBed(t)
	exits(t, quickStart(t, b, "./deploy/examples/demo", "-agentsctl "+b.Program), 0, "[question]", "in Waiting", "[progress]", "[review]", "in Review", "+++ b/greet_test.sh")
	b.Until("it has left nothing running", func() bool { return len(b.Descendants("")) == 0 })
}

// worksAsInTheExample changes nothing of a tracker's example but its addresses, its secrets and its agent's program.
func worksAsInTheExample(t *testing.T, b *testbed.Bed, kind string, p board, changes ...string) {
	b.Shell("source", "git init -q; git commit -q --allow-empty -m start")
	b.Write("home/.config/agentsctl/plane-key", p.Token())
	b.Write("home/.config/agentsctl/gitea-token", p.Token())
	b.Env = append(b.Env, "GITHUB_TOKEN="+p.Token())
	example := strings.NewReplacer(changes...).Replace(b.Read(testbed.Repository("deploy/examples/trackers/" + kind + ".yaml")))
	example = regexp.MustCompile(`source: \S+`).ReplaceAllString(example, "source: file://"+b.Path("source")+"\n    poll: 50ms")
	b.Configure(example + "agents: {codex: &script {kind: command, command: 'echo [question] Why?'}, claude-code: *script}")
	b.Must("project", "setup", p.name)
	b.Server()
	contains(t, p.until(p.queue("Work"), "waiting", testbed.Maintainer).Comments[1].Text, "Why?")
}

func TestThePlaneExampleWorks(t *testing.T) {
	b, p := onPlane(t)
	worksAsInTheExample(t, b, "plane", p, "https://plane.example.com", p.URL(), "@example.com", "@example.test")
}

func TestTheGitHubExampleWorks(t *testing.T) {
	b := newBed(t)
	p := newBoard(b, "APP", b.GitHub())
	worksAsInTheExample(t, b, "github", p, "kind: github", "kind: github, url: '"+p.URL()+"'")
}
