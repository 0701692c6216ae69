package main

import (
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAHookThatFailsOrOverrunsIsReported(t *testing.T) {
	b := newBed(t)
	p := newBoard(b, "GW", b.GitHub())
	p.serve(`hooks: {timeout: 1s, before_run: 'test -e "$BED/fixed" || { echo no database >&2; exit 3; }', after_run: sleep 600, before_remove: 'echo busy >&2; false'}`)
	n := p.queue("Paint the shed")
	p.until(n, "waiting", testbed.Maintainer)
	contains(t, p.lastComment(n), "before_run", "exit code 3", "no database")
	equal(t, "starts", starts(b), "")

	b.Write("fixed", "")
	p.answer(n, 3, "[review]")
	p.sendBack(n)
	p.until(n, "review", testbed.Reviewer)
	p.untilNotices(n, "timed out after 1s", 1)
	b.Until("the outbox is empty", func() bool { return b.Issue(p.key(n)).Outbox == 0 })
	workspace := b.Issue(p.key(n)).Workspace
	exits(t, b.Run("issue", "forget", p.key(n), "--yes"), 0, "before_remove", "busy")
	equal(t, "the workspace exists", b.Exists(workspace), false)
	equal(t, "forgetting left a comment", strings.Contains(p.lastComment(n), "busy"), false)
}
