package main

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/deploy/testbed/githubfake"
)

// turns stands in for an agent. Its Nth run keeps its prompt as NAME.N.prompt, and then runs the script NAME.N.
const turns = `#!/bin/sh
echo "$1" >> "$BED/starts"
turn="$BED/$1.$(grep -cx "$1" "$BED/starts")"
cat > "$turn.prompt"
. "$turn"
`

// withTurns configures an agent for each name, which runs the given scripts in turn.
func withTurns(b *testbed.Bed, scripts map[string][]string) (agents string) {
	program := b.Write("bin/turns", turns)
	agents = "agents:\n"
	for name, list := range scripts {
		agents += "  " + name + ": {kind: command, command: [" + program + ", " + name + "]}\n"
		for i, script := range list {
			b.Write(name+"."+string(rune('1'+i)), script)
		}
	}
	return agents
}

func waitsForApproval(t *testing.T, b *testbed.Bed, id string) testbed.Result {
	t.Helper()
	result := b.Run("plan", "wait", id)
	exits(t, result, 4)
	p := b.Show(id)
	equal(t, "the plan", p.State+" "+p.Needs, "queued approval")
	return result
}

func TestTheExampleOfAReviewGoesBackAndForth(t *testing.T) {
	b := newBed(t)
	b.Write("bin/go", "#!/bin/sh\necho \"$1 says: \\$(touch owned)\"\n")
	b.Shell(".", "cp -r "+testbed.Repository("deploy/examples/greeter")+" .; cd greeter; git init -q; echo '*.out' > .gitignore; git add -A; "+commits("file"))
	b.Configure(quick + withTurns(b, map[string][]string{
		"writer": {"echo '// shout' >> main.go; echo ignored > test.out; echo First.", "echo '// tested' >> main.go; echo Second.", "echo '// kept' >> main.go; echo Third.", "echo '// documented' >> main.go; echo Fourth."},
		"judge":  {`echo spoiled >> main.go; cp "$AGENTS_DIFF" "$BED/diff"; echo '[changes] No test.'`, "echo '[approve]'", "echo '[approve]'", "echo '[approve]'"},
	}))
	example := strings.NewReplacer("agent: codex", "agent: writer", "agent: claude-code", "agent: judge", "steps:", `env: {PATH: "`+b.Path("bin")+`:/usr/bin:/bin"}`+"\nsteps:").
		Replace(b.Read(testbed.Repository("deploy/examples/review.yaml")))
	result := b.Run("run", b.Write("plan.yaml", example))
	id := onlyPlan(b).ID
	exits(t, result, 4, "sends the plan back to [2/5] feature (1/2)", "that is undone", "Keep it? The agent says: Second.")
	contains(t, b.Read("writer.1.prompt"), "vet says: $(touch owned)")
	contains(t, b.Read("judge.1.prompt"), "Is the flag tested", "+// shout")
	contains(t, b.Read("diff"), "+// shout")
	equal(t, "the reviewer is shown what git ignores", strings.Contains(b.Read("judge.1.prompt"), "test.out"), false)
	contains(t, b.Read("writer.2.prompt"), "[changes] No test.")
	contains(t, b.Must("plan", "list").Stdout, "needs approval")

	exits(t, b.Run("plan", "apply", id, "--yes"), 1, "not complete")
	exits(t, b.Run("plan", "resume", id, "--yes"), 4)
	exits(t, b.Run("plan", "reject", id), 2, "-m TEXT")
	obey(t, b, result.Stderr, "reject", "TEXT", "Keep-the-old-flag.")
	obey(t, b, waitsForApproval(t, b, id).Stderr, "approve")
	contains(t, b.Read("writer.3.prompt"), "Keep-the-old-flag.")
	p := finishes(t, b, id)
	exits(t, b.Run("plan", "approve", id), 1, "waits for no approval")

	exits(t, b.Run("plan", "say", id, "Document it."), 4, "The agent says: Fourth.")
	b.Must("plan", "approve", id, "-m", "Good.")
	finishes(t, b, id)
	equal(t, "starts", starts(b), "writer judge writer judge writer judge writer judge")
	equal(t, "the work", b.Shell(p.Sandbox, "tail -4 main.go; cat NOTES.txt"), "// shout\n// tested\n// kept\n// documented\nThird.\n")
	contains(t, b.Must("plan", "show", id).Stdout, "to feature: Document it.")

	b.RollBack(id, p.LastCheckpointID)
	b.Must("plan", "apply", id, "--yes")
	equal(t, "the source", b.Shell("greeter", "tail -1 main.go; git status --short"), "// kept\n M main.go\n?? NOTES.txt\n")
}

func TestAQuestionIsAnsweredAndARunningAgentIsCorrected(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + withTurns(b, map[string][]string{
		"writer": {"echo one > work; echo '[question] Which port?'", "echo two >> work; " + gate("never"), "echo three >> work", "echo four >> work; echo fixed > ok"},
	}))
	result := b.Run("run", "--json", b.Write("plan.yaml", "steps: [{agent: writer, prompt: Serve it., verify: test -e ok}]"))
	p := testbed.Decode[testbed.Plan](b, result)
	exits(t, result, 4, "Which port?")
	equal(t, "the plan", p.State+" "+p.Needs+" "+p.Steps[0].Message, "queued answer [question] Which port?")
	obey(t, b, b.Run("plan", "approve", p.ID).Stderr, "say", "TEXT", "8080 --detach")
	b.PID("never.pid")
	result = b.Run("plan", "say", p.ID, "No, 9090.")
	exits(t, result, 1, "failed its verify")
	contains(t, b.Read("writer.3.prompt"), "Serve it.", "Which port?", "8080", "No, 9090.")
	obey(t, b, result.Stderr, "say", "TEXT", "Finish.")
	equal(t, "the work", b.Shell(p.Sandbox, "cat work"), "one\ntwo\nthree\nfour\n")
}

func TestOnATTYTheQuestionIsAskedThere(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + withTurns(b, map[string][]string{"writer": {"echo '[question] Which port?'", "echo 1 > work", "echo 2 > work"}}))
	asking := b.StartOnTTY("run", b.Write("plan.yaml", "steps: [{name: w, agent: writer, prompt: Go.}, {approve: '{{.steps.w.message}} Fine?', retry_from: w}]"))
	asking.UntilPrinted("Your answer")
	asking.Type("8080\n")
	asking.UntilPrinted("Approve?")
	asking.Type("n\n")
	asking.UntilPrinted("Why not?")
	asking.Type("Too low.\n")
	b.Until("it asks again", func() bool { return strings.Count(asking.Output(), "Approve?") == 2 })
	asking.Type("\n")
	exits(t, asking.Wait(), 4, "plan approve")
	contains(t, b.Read("writer.2.prompt"), "8080")
	contains(t, b.Read("writer.3.prompt"), "Too low.")

	asking = b.StartOnTTY("plan", "resume", onlyPlan(b).ID)
	asking.UntilPrinted("Approve?")
	asking.Type("y\n")
	exits(t, asking.Wait(), 0, "2 steps complete")
}

func TestTheDashboardTakesAReplyOnlyToTheQuestionThatItShowed(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + withTurns(b, map[string][]string{"writer": {"echo '[question] <b>Which</b>?'", "true", "echo more > work"}}))
	b.Run("run", b.Write("plan.yaml", "steps: [{agent: writer, prompt: Go.}, {approve: First}, {approve: Second}]"))
	id := onlyPlan(b).ID
	_, link := serveDashboard(b)
	v := visit(t, link)
	reply := func(page, verb, text string) string {
		button := regexp.MustCompile(`data-verb="` + verb + `"[^>]*data-asked="([^"]*)"`).FindStringSubmatch(page)
		if button == nil {
			t.Fatalf("no button says %s:\n%s", verb, page)
		}
		form := url.Values{"verb": {verb}, "id": {id}, "asked": {button[1]}, "text": {text}, "agreed": {"yes"}}
		_, body := v.read("act", form, "Origin", "http://"+v.base.Host)
		return body
	}
	contains(t, v.page(""), "&lt;b&gt;Which")
	reply(v.page(""), "Answer", "That one.")
	waitsForApproval(t, b, id)
	first := v.page("plans/" + id)
	reply(first, "Approve", "")
	waitsForApproval(t, b, id)
	contains(t, reply(first, "Approve", ""), "has gone on since you read")
	reply(v.page("plans/"+id), "Reject", "Not yet.")
	rejected := b.Run("plan", "wait", id)
	exits(t, rejected, 1, "did not approve: Not yet.", "plan say")
	reply(v.page("plans/"+id), "Follow up", "More.")
	waitsForApproval(t, b, id)
	contains(t, b.Read("writer.2.prompt")+b.Read("writer.3.prompt"), "That one.", "Not yet.", "More.")
}

func TestTheDashboardChecksAFixByHandAndOpensItsPullRequest(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	b.Env = append(b.Env, "GITHUB_TOKEN="+forge.Token())
	b.Configure(quick + withTurns(b, map[string][]string{"writer": {"echo new > new"}}))
	b.Shell(".", "git init -q app; cd app; git config url."+forge.Source()+".insteadOf work:team/app; git remote add origin work:team/app; git pull -q origin main")
	b.Run("run", b.Write("plan.yaml", "source: app\nforge: {kind: github, url: "+forge.URL()+githubfake.Prefix+", repo: team/app, token_env: GITHUB_TOKEN}\n"+
		"steps: [{agent: writer, prompt: Go., verify: test -e fixed}]"))
	p := onlyPlan(b)
	b.Write(p.Sandbox+"/fixed", "by hand\n")
	_, link := serveDashboard(b)
	v := visit(t, link)
	for _, verb := range []string{"Run the check", "Make a branch", "Open a pull request"} {
		contains(t, v.page("plans/"+p.ID), `data-verb="`+verb+`"`)
		equal(t, verb+" asks first", v.press(verb, p.ID, "") != "", true)
		equal(t, verb, v.press(verb, p.ID, "yes"), "")
		finishes(t, b, p.ID)
	}
	equal(t, "the pull request", forge.File(forge.Pulls()[0].Branch, "fixed"), "by hand\n")
}

func TestStepsReadEachOthersMessagesWhereverTheyRun(t *testing.T) {
	const steps = `steps:
  - {name: a/b, run: "printf '%s\\n' '[tag] $(touch owned) \\n \\c' 'two  lines'"}
  - {name: skipped, if: "[[ -e nothing ]]", run: exit 1}
  - {name: piped, if: "seq 1000000 | grep -q 1", run: echo piped}
  - {name: reads, run: 'cd "$AGENTS_STEPS_DIR"; cat a%2Fb skipped piped; ls | wc -l'}
`
	const want = "[tag] $(touch owned) \\n \\c\ntwo  lines\npiped\n3"
	check := func(t *testing.T, b *testbed.Bed, settings string) {
		p := b.Plan("run", b.Write("plan.yaml", settings+steps))
		equal(t, "what the last step read", strings.ReplaceAll(p.Steps[3].Message, "\n       ", "\n"), want)
		equal(t, "skipped", [2]bool{p.Steps[1].Skipped, p.Steps[2].Skipped}, [2]bool{true, false})
		b.Must("plan", "delete", p.ID, "--yes")
		equal(t, "what is left", b.Shell(".", "find . -path '*/notes/*'"), "")
	}
	t.Run("on the host", func(t *testing.T) { check(t, newBed(t), "") })
	t.Run("confined", func(t *testing.T) {
		needsConfinement(t)
		check(t, newBed(t), "permissions: workspace\n")
	})
	t.Run("in a container", func(t *testing.T) {
		b, _ := withFakeEngine(t, "")
		check(t, b, "container: local/api\n")
	})
}

func TestAServerDoesNotGiveAPlanAnotherEnvironment(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	server := b.Server()
	file := planFile(b, logged("a", gate("go")), logged("b", `echo "$FLAVOUR" > "$BED/flavour"`))
	b.Spawn("env", "FLAVOUR=mine", b.Program, "run", file, "--detach").Succeed()
	b.PID("go.pid")
	server.Kill()
	b.Server()
	b.Write("go", "")
	p := onlyPlan(b)
	exits(t, b.Run("plan", "wait", p.ID), 1, "interrupted")
	told := b.Must("events", p.ID).Stdout
	contains(t, told, "this server has another")
	b.Spawn("env", append([]string{"FLAVOUR=mine", b.Program}, advice(t, told, "resume")...)...).Succeed()
	equal(t, "starts", starts(b)+" "+b.Read("flavour"), "a b mine\n")
}
