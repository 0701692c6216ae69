package issue_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// What people do.

// open makes an issue, and leaves it in Backlog.
func (w *world) open(number int, assignee string, labels ...string) *item {
	w.items[number] = &item{
		Item:        issue.Item{Ref: issue.Ref{Number: number}, Title: fmt.Sprint("Title ", number), State: issue.Backlog, Assignees: strings.Fields(assignee), Labels: labels},
		description: fmt.Sprint("Description ", number), queued: issue.Queueing{Trusted: true},
	}
	return w.items[number]
}

func (w *world) queue(number int, assignee string, labels ...string) {
	w.t.Helper()
	w.open(number, assignee, labels...)
	w.move(number, issue.Todo)
}

func (w *world) edit(number int, change func(*item)) {
	w.t.Helper()
	change(w.items[number])
	w.items[number].changes++
	w.settle()
}

func (w *world) move(number int, to issue.State) {
	w.t.Helper()
	w.edit(number, func(it *item) { it.State = to })
}

func (w *world) sendBack(number int, assignee string) {
	w.t.Helper()
	w.edit(number, func(it *item) { it.State, it.Assignees = issue.Todo, []string{assignee} })
}

func (w *world) label(number int, labels ...string) {
	w.t.Helper()
	w.edit(number, func(it *item) { it.Labels = labels })
}

func (w *world) comment(number int, author, body string) {
	w.t.Helper()
	w.edit(number, func(it *item) { it.add(issue.Comment{Author: author, Trusted: author != "outsider", Body: body}) })
}

// together has the controller see several things at once.
func (w *world) together(do func()) {
	w.t.Helper()
	w.paused = true
	do()
	w.paused = false
	w.settle()
}

func (w *world) after(d time.Duration) {
	w.t.Helper()
	w.now = w.now.Add(d)
	w.settle()
}

func (w *world) setDown(terminal string, down bool) {
	w.t.Helper()
	w.down[terminal] = down
	w.settle()
}

func (w *world) setTrackerDown(down bool) {
	w.t.Helper()
	w.trackerDown = down
	w.settle()
}

func (w *world) ask(number int, request func(*issue.Machine) error) (err error) {
	w.t.Helper()
	if err = request(w.loadToChange(number)); err == nil {
		w.commit(number, func(m *issue.Machine) { err = request(m) })
	}
	w.settle()
	return err
}

func (w *world) rollBack(number int, id string) error {
	return w.ask(number, func(m *issue.Machine) error { return m.RollBack(fmt.Sprint(w.now), work.Target{Checkpoint: id}) })
}

func (w *world) forget(number int) error {
	return w.ask(number, func(m *issue.Machine) error { return m.Delete(fmt.Sprint(w.now), false) })
}

func (w *world) abandon(terminal string) {
	w.t.Helper()
	for _, number := range w.numbers() {
		w.commit(number, func(m *issue.Machine) { m.Abandon(terminal) })
	}
	w.settle()
}

// What agents do.

func (w *world) alive(number int) (*directory, run.Run) {
	if r := w.load(number).Run; r != nil && w.dirs[r.Dir()] != nil && w.dirs[r.Dir()].seen.State == run.Alive {
		return w.dirs[r.Dir()], *r
	}
	return nil, run.Run{}
}

func (w *world) running(number int) (*directory, run.Run) {
	w.t.Helper()
	dir, r := w.alive(number)
	if dir == nil {
		w.t.Fatalf("%s is not running: %+v", key(number), w.why(number))
	}
	return dir, r
}

func (w *world) end(number int, exit run.Exit, report run.Report) {
	w.t.Helper()
	dir, r := w.running(number)
	report.Thread = cmp.Or(report.Thread, dir.thread(r))
	dir.seen = run.Observation{State: run.Exited, Exit: exit, Report: report}
	if !w.idle && r.Kind != run.Shell {
		w.items[number].edits++
	}
	w.settle()
}

func (w *world) answer(number int, message string) {
	w.t.Helper()
	w.end(number, run.Exit{}, run.Report{Finished: true, Message: message})
}

func (w *world) fail(number int, stderr string) {
	w.t.Helper()
	w.end(number, run.Exit{Code: 1}, run.Report{Stderr: stderr})
}

// What is to be so.

func (w *world) equal(what, got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// has takes a part that begins with ! for one that must be absent.
func (w *world) has(what, text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if absent, is := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == is {
			w.t.Fatalf("%s fails %q:\n%s", what, part, text)
		}
	}
}

func (w *world) wantItem(number int, state issue.State, assignees string) {
	w.t.Helper()
	w.equal(key(number), fmt.Sprint(w.items[number].State, " ", strings.Join(w.items[number].Assignees, " ")), fmt.Sprint(state, " ", assignees))
}

func (w *world) wantStarts(dirs string) {
	w.t.Helper()
	w.equal("starts", strings.Join(w.starts, " "), dirs)
}

func (w *world) ours(number int) (bodies []string) {
	for _, c := range w.items[number].comments {
		if c.Key != "" {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}

// wantComment looks at one of the controller's comments: the first is 1, and the last is -1.
func (w *world) wantComment(number, position int, parts ...string) {
	w.t.Helper()
	bodies, index := w.ours(number), position-1
	if position < 0 {
		index = len(bodies) + position
	}
	if index < 0 || index >= len(bodies) {
		w.t.Fatalf("%s has no comment %d: %q", key(number), position, bodies)
	}
	w.has("the comment", bodies[index], parts...)
}

func (w *world) wantComments(number, count int) {
	w.t.Helper()
	if bodies := w.ours(number); len(bodies) != count {
		w.t.Fatalf("want %d comments on %s: %q", count, key(number), bodies)
	}
}

func (w *world) command(number int) run.Command {
	w.t.Helper()
	dir, _ := w.running(number)
	return dir.command
}

func (w *world) wantPrompt(number int, parts ...string) {
	w.t.Helper()
	w.has("the prompt", w.command(number).Input, parts...)
}

func (w *world) wantThread(number int, thread string) {
	w.t.Helper()
	w.equal("the thread", w.command(number).Thread, thread)
}

func (w *world) wantTerminal(number int, terminal string) {
	w.t.Helper()
	_, r := w.running(number)
	w.equal("the terminal", r.Terminal, terminal)
}

func (w *world) why(number int) dispatch.Wait {
	m := w.load(number)
	if !m.Issue.Known() {
		return issue.Unwanted(w.config.Projects["GW"], w.look(number), "")
	}
	return *cmp.Or(m.Obstacle(), new(w.fleet().Admit(w.now).Waiting[key(number)]))
}

func (w *world) wantWait(number int, reason dispatch.Reason, parts ...string) {
	w.t.Helper()
	wait := w.why(number)
	w.equal("what "+key(number)+" waits for", string(wait.Reason), string(reason))
	w.has("the explanation", wait.Detail+"\n"+wait.Remedy, parts...)
}

func (w *world) wantCheckpoints(number int, kinds string) {
	w.t.Helper()
	var got []string
	for _, n := range slices.Sorted(maps.Keys(w.records[key(number)].checkpoints)) {
		got = append(got, string(w.records[key(number)].checkpoints[n].Kind))
	}
	w.equal("checkpoints", strings.Join(got, " "), kinds)
}

func (w *world) wantHistory(number int, outcomes string) {
	w.t.Helper()
	var got []string
	for _, e := range w.load(number).Issue.History {
		got = append(got, e.Outcome())
	}
	w.equal("history", strings.Join(got, " "), outcomes)
}

func (w *world) wantRefusal(err error, part string) {
	w.t.Helper()
	w.has("the refusal", fmt.Sprint(err), part)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}
