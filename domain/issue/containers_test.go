package issue_test

import (
	"fmt"
	"testing"
	"time"

	"agentsctl/domain/container"
	"agentsctl/domain/work"
)

func TestAnIssueKeepsItsContainerUntilItLeavesInProgressForGood(t *testing.T) {
	w := newWorld(t)
	project := w.config.Projects["GW"]
	project.Container = container.Own
	w.config.Projects["GW"] = project
	w.queue(1, "bot")
	w.wantStarts("")
	w.resources = map[string]container.Resource{"sandbox/GW-1": {State: container.Running, Started: container.Started{ID: "0123456789abcdef", Image: "go:1"}}}
	w.settle()
	w.wantComment(1, 1, "container 0123456789ab, of the image `go:1`")
	uses := func() string { return fmt.Sprint(w.load(1).UsesContainers()) }
	w.fail(1, "connection reset")
	w.equal("it uses one while it backs off", uses(), "true")
	w.after(2 * time.Minute)
	w.answer(1, "[question]")
	w.equal("it uses one in Waiting", uses(), "false")
}

func TestAnIssueWorksInTheFolderOfANamedDevcontainer(t *testing.T) {
	w := newWorld(t, "container: spare/api")
	w.queue(1, "pool-bot")
	w.wantComment(1, 1, "Not started", "Resource not found: spare/api")
	w.resources = map[string]container.Resource{"spare/api": {Name: "spare/api", Type: container.Devcontainer, Terminal: "spare", Location: "/srv/api", State: container.Running}}
	w.sendBack(1, "pool-bot")
	w.wantTerminal(1, "spare")
	w.equal("where it works", w.command(1).Dir, "/srv/api")
	w.queue(2, "bot")
	w.wantComment(2, 1, "is on terminal spare, not on box")
}

func TestAContainerThatIsRemovedWhileTheWorkspaceIsMadeIsNotWaitedFor(t *testing.T) {
	w := newWorld(t, "container: box/db")
	w.resources, w.slow = map[string]container.Resource{"box/db": {Name: "box/db", Type: container.Existing, Terminal: "box", Location: "db"}}, work.Preparing
	w.queue(1, "bot")
	w.resources, w.slow = nil, work.Idle
	w.settle()
	w.wantComment(1, 1, "Resource not found: box/db")
}
