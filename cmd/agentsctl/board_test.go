package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"agentsctl/deploy/testbed"
)

// scriptedAgent keeps each run's prompt, and answers when and as the test says.
const scriptedAgent = `agents:
  script:
    kind: command
    command: |
      cat > "$BED/prompt-$AGENTS_RUN_ID"; env > "$BED/env-$AGENTS_RUN_ID"; echo "$AGENTS_RUN_ID" >> work
      echo $$ > "$BED/$AGENTS_RUN_ID.pid"; echo "$AGENTS_RUN_ID" >> "$BED/starts"
      until [ -e "$BED/answer-$AGENTS_RUN_ID" ]; do sleep 0.1; done
      cat "$BED/answer-$AGENTS_RUN_ID"
`

// board is a project, as its people see it.
type board struct {
	testbed.Tracker
	bed   *testbed.Bed
	proxy *testbed.Proxy
	name  string
}

func newBoard(b *testbed.Bed, name string, tracker testbed.Tracker) board {
	return board{tracker, b, b.Proxy(tracker), name}
}

// project is its entry under `projects`. route is that of testbed.Bot.
func (p board) project(route string, settings ...string) string {
	settings = append(settings, "tracker: "+p.Setting(p.proxy.URL()), "poll: 50ms", "owner: "+testbed.Maintainer, "reviewer: "+testbed.Reviewer,
		"routes: {"+testbed.Bot+": {"+route+"}}")
	return "  " + p.name + ":\n    " + strings.Join(settings, "\n    ") + "\n"
}

// serve has a server work the project with the scripted agent, two issues at a time.
func (p board) serve(settings ...string) *testbed.Process {
	p.bed.Configure(quick + scriptedAgent + "terminals: {local: {concurrency: 2}}\nprojects:\n" + p.project("agent: script", settings...))
	p.bed.Must("project", "setup", p.name)
	return p.bed.Server()
}

func (p board) key(number int) string { return fmt.Sprint(p.name, "-", number) }

func (p board) run(number, n int) string { return fmt.Sprint(p.key(number), "-", n) }

func (p board) queue(title string, labels ...string) int {
	number := p.Create(testbed.Maintainer, title, "Please do this.")
	p.Label(number, labels...)
	p.sendBack(number)
	return number
}

func (p board) sendBack(number int) {
	p.Assign(number, testbed.Bot)
	p.Move(number, "todo")
}

// started waits for a run, and returns its prompt.
func (p board) started(number, n int) string {
	p.bed.PID(p.run(number, n) + ".pid")
	return p.bed.Read("prompt-" + p.run(number, n))
}

func (p board) answer(number, n int, message string) {
	p.bed.Shell(".", fmt.Sprintf("mv %q answer-%s", p.bed.Write("draft-"+p.run(number, n), message), p.run(number, n)))
}

func (p board) until(number int, state, assignee string) testbed.Item {
	var item testbed.Item
	p.bed.Until(fmt.Sprintf("%s is in %s with %s", p.key(number), state, assignee), func() bool {
		item = p.Item(number)
		return item.State == state && slices.Equal(item.Assignees, []string{assignee})
	})
	return item
}

func (p board) untilWaitingFor(number int, reason string) (why testbed.Why) {
	p.bed.Until(p.key(number)+" waits for "+reason, func() bool {
		why = p.bed.Why(p.key(number))
		return why.Reason == reason
	})
	return why
}

var runAndKind = regexp.MustCompile(`(Started|Result|stopped|failed)`)

// told names each of the controller's comments by its run's number and what it says of that.
func (p board) told(number int) string {
	var told []string
	for _, c := range p.Item(number).Comments {
		if run := regexp.MustCompile(p.key(number) + `-(\d+)`).FindStringSubmatch(c.Text); c.Author == testbed.Controller && run != nil {
			told = append(told, run[1]+":"+runAndKind.FindString(c.Text))
		}
	}
	return strings.Join(told, " ")
}

func (p board) untilTold(number int, want string) {
	p.bed.Until(p.key(number)+" has the comments "+want, func() bool { return p.told(number) == want })
}

// untilAsked waits until the tracker has been asked some more times.
func (p board) untilAsked(times int) {
	from := len(p.proxy.Requests())
	p.bed.Until("the tracker has been asked again", func() bool { return len(p.proxy.Requests()) >= from+times })
}
