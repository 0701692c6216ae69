//go:build integration

package main

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

var (
	screenshots = flag.String("dashboard.screenshots", "", "save a screenshot of each page in this `directory`")
	crowd       = flag.Int("dashboard.runs", 55, "how many runs are alive for the pages of a crowded fleet")
)

func openDashboard(b *testbed.Bed) (*testbed.Process, *testbed.Browser) {
	ui, link := serveDashboard(b)
	page := b.Browser()
	page.Open(link)
	page.Shows("#pulse", "Live")
	return ui, page
}

// looksRight checks a page wide and light, and narrow and dark.
func looksRight(t *testing.T, page *testbed.Browser, name string) {
	t.Helper()
	const brightness = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] > 128 ? "light" : "dark"`
	for _, window := range []struct {
		width, height int64
		scheme        string
	}{{375, 700, "dark"}, {1280, 720, "dark"}, {1280, 720, "light"}} {
		page.Emulate(window.width, window.height, window.scheme)
		what := fmt.Sprintf("%s-%d-%s", name, window.width, window.scheme)
		equal(t, what+" is", page.Eval(brightness), window.scheme)
		equal(t, what+" scrolls sideways", page.Eval("document.documentElement.scrollWidth > innerWidth"), "false")
		if *screenshots != "" {
			page.Screenshot(*screenshots + "/" + what + ".png")
		}
	}
	equal(t, name+" loads from elsewhere", page.Eval(`performance.getEntriesByType("resource").filter((r) => !r.name.startsWith(location.origin)).length`), "0")
}

func agree(page *testbed.Browser, within, verb string, question ...string) {
	page.Press(within, verb)
	page.Shows("dialog[open]", question...)
	page.Press("dialog[open]", verb)
	page.Shows("body:not(:has(dialog[open]))", "agentsctl")
}

const markup = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>`

func staysText(t *testing.T, page *testbed.Browser) {
	t.Helper()
	page.Shows("main", markup)
	equal(t, "elements made of text", page.Eval(`document.querySelectorAll("main :is(img, script)").length`), "0")
	equal(t, "has control codes", strings.ContainsAny(page.Text("main"), "\x1b\u202e"), false)
}

func TestAPlanIsSteeredFromTheDashboard(t *testing.T) {
	b := newBed(t)
	b.Server()
	sshd := b.SSHD("box")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("build1"))
	ui, page := openDashboard(b)
	page.Shows("main", "Nothing has run yet")
	looksRight(t, page, "empty")

	b.Write("app/notes.txt", "one\ntwo\n")
	b.Write("hostile", "\x1b[31m"+markup+"\x1b[m\u202e\n")
	id := b.Plan("plan", "create", b.Write("plan.yaml", "name: upgrade-deps\nsource: ./app\nterminal: build1\nsteps:\n"+
		logged("bump", `cat "$BED/hostile" | tee -a notes.txt; echo downloading >&2; `+gate("more")+"; seq 100; echo bumped; "+gate("go"))+
		logged("test", `cat "$BED/hostile"; test -e "$BED/fixed"`)+logged("tidy", "sed -i 1d notes.txt"))).ID
	page.Press("header", "Plans")
	page.Press("main", "upgrade-deps")
	agree(page, ".title", "Start", "This starts upgrade-deps on build1")
	page.Shows("[role=log]", "downloading")
	staysText(t, page)
	page.Eval(`getSelection().selectAllChildren(document.querySelector(".lines .stderr"))`)
	b.Write("more", "")
	page.Shows("[role=log]", "bumped")
	equal(t, "the selection after an update", strings.TrimSpace(page.Eval("getSelection()")), "downloading")
	equal(t, "the log follows its end", page.Eval(`document.querySelector("[role=log]").scrollTop > 0`), "true")

	page.Press(".title", "Cancel")
	page.Shows("dialog[open]", "for good")
	page.Press("dialog[open]", "Close")
	agree(page, ".title", "Pause", "lets the current step finish")
	b.Write("go", "")
	page.Shows("h1", "paused")
	agree(page, ".title", "Resume", "1/3 steps complete")
	page.Shows("h1", "errored")
	looksRight(t, page, "plan")

	page.Press("header", "Overview")
	page.Shows("#needs", "Plan errored", "upgrade-deps", "Fix the cause")
	staysText(t, page)
	b.Write("fixed", "")
	agree(page, "#needs", "Resume", "1/3")
	page.Shows("#needs", "Nothing needs you")
	finishes(t, b, id)

	page.Open("plans/" + id)
	page.Press("#step-1", "Log")
	page.Shows(".log", "[1/3] bump", "bumped")
	page.Press("#step-3", "Changes")
	page.Shows("main", "From c4 to c5", "-one")
	page.Press("main", "Back to")
	agree(page, "#step-1", "Roll back", "checkpoint "+id+"-c2", "It discards these steps: test, tidy")
	page.Shows("main", "paused", "pre rollback")
	agree(page, ".title", "Resume", "1/3")
	page.Shows("h1", "complete")
	equal(t, "starts", starts(b), "bump test test tidy test tidy")

	b.Write("app/notes.txt", "mine\n")
	page.Press(".title", "Apply")
	page.Shows("dialog[open]", "conflict", "notes.txt")
	page.Press("dialog[open]", "Close")
	b.Write("app/notes.txt", "one\ntwo\n")
	page.Press(".title", "Changes")
	page.Shows("main", "What an apply would do", "notes.txt", "-one")
	staysText(t, page)
	looksRight(t, page, "diff")
	page.Press("main", "Back to")
	agree(page, ".title", "Apply", "This makes 1 change", "notes.txt")
	page.Shows("h1", "applied")
	equal(t, "the source", b.Read("app/notes.txt"), "two\n"+b.Read("hostile"))

	ui.Kill()
	page.Shows("#trouble", "Run `agentsctl ui` again")
}

// pricedAgent answers as Claude Code does, with the file named for its run; until that exists, it works.
const pricedAgent = `#!/bin/sh
cat > /dev/null
echo "$AGENTS_RUN_ID" >> work
echo '{"type":"system","subtype":"init","session_id":"s"}'
echo '{"type":"assistant","message":{"content":[{"type":"text","text":"I will start with the failing test."},{"type":"tool_use","name":"Bash","input":{"command":"go test ./..."}}]}}'
cat "$BED/reply-$AGENTS_RUN_ID" 2>/dev/null || exec sleep 3600
`

func TestTheDashboardOpensOnWhatNeedsAPerson(t *testing.T) {
	b, _ := newCluster(t)
	p, sshd, lost := newBoard(b, "GW", b.GitHub()), b.SSHD("box"), b.SSHD("lost")
	config := "tick: 500ms\nagents: {claude-code: {binary: " + b.Write("claude", pricedAgent) + "}}\nprojects:\n" +
		strings.Replace(p.project("agent: claude-code, terminal: build1"), "poll: 50ms", "poll: 500ms", 1) + "terminals:\n" +
		sshd.Terminal("build1") + "    concurrency: 4\n" + lost.Terminal("gpu1") + "    concurrency: 2\n"
	b.Configure(config)
	b.Must("project", "setup", p.name)
	queue := func(number int, title, reply string, cost float64) {
		if reply != "" {
			b.Write("reply-"+p.run(number, 1), fmt.Sprintf(`{"type":"result","subtype":"success","session_id":"s","result":%q,"total_cost_usd":%v,`+
				`"modelUsage":{"m":{"inputTokens":182000,"outputTokens":9400}}}`+"\n", reply, cost))
		}
		equal(t, "the issue's number", p.queue(title), number)
	}
	queue(1, "Expire sessions after a password change", "[question] Should API tokens be revoked as well, or only browser sessions?", 0.84)
	queue(2, "Retry uploads that time out", "[review] Uploads are now retried three times, with back-off.", 1.37)
	queue(3, "Move the search index to Postgres", "", 0)
	for _, work := range [][3]string{{"gpu1", "tune-ranking", "train"}, {"build1", "upgrade-deps", "bump"}} {
		b.Must("run", b.Write(work[1]+".yaml", "steps: [{name: "+work[2]+", run: exec sleep 3600}]"), "--terminal", work[0], "--detach")
	}
	_, page := openDashboard(b)
	b.Until("three runs are in flight", func() bool { return len(b.Status().Inflight) == 3 })
	lost.Link.Cut()
	page.Shows("#needs", "Terminal down", "agentsctl terminal check gpu1", "Question", "Should API tokens", "/continue", "To review")
	page.Shows(".figures", "$2.21")
	page.Shows("aside", "2/4", "leader", "follower")
	looksRight(t, page, "overview")

	queue(4, markup, "[blocked] "+markup, 0.02)
	page.Shows("#needs", "Blocked")
	staysText(t, page)
	page.Press("header", "Issues")
	page.Shows("#state-waiting", "2 issues", "$0.84")
	staysText(t, page)
	looksRight(t, page, "issues")
	page.Press("main", "GW-4")
	page.Shows(".log", "$ go test ./...")
	staysText(t, page)
	looksRight(t, page, "issue")
	agree(page, "#start", "Roll back", "before the first round")
	page.Shows("main", "pre rollback")
	equal(t, "the workspace has the round's file", b.Exists(b.Issue("GW-4").Workspace+"/work"), false)

	const each = 10
	for n := range (*crowd + each - 1) / each {
		config += sshd.Terminal(fmt.Sprint("node", n)) + fmt.Sprintf("    root: ~/node%d\n    concurrency: %d\n", n, each)
	}
	b.Configure(strings.Replace(config, "tick: 500ms", "tick: 5s", 1))
	shard := b.Write("shard.yaml", "steps: [{name: shard, run: exec sleep 3600}]")
	for n := range *crowd {
		b.Must("run", shard, "--terminal", fmt.Sprint("node", n/each), "--detach")
	}
	page.Press("header", "Fleet")
	page.Shows("#terminal-node0", "10/10")
	page.Shows("#runs", "1–50 of")
	looksRight(t, page, "fleet")
	page.Press("header", "Overview")
	page.Shows("#needs", "Terminal down")
	looksRight(t, page, "crowded")
	page.Press("header", "Plans")
	page.Shows("main", "1–50 of")
	looksRight(t, page, "plans")
	page.Type("[type=search]", "upgrade")
	b.Must("plan", "create", shard, "--terminal", "build1")
	page.Shows(".filter", "not started") // What was typed has outlasted an update.
	page.Type("[type=search]", "\r")
	page.Shows(".filter", "all 1\n")
	page.Shows("tbody", "upgrade-deps")
}
