package plan

import (
	"cmp"
	"strings"

	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// The tags with which an agent's final message can begin.
const (
	tagApprove  = "approve"
	tagChanges  = "changes"
	tagQuestion = "question"
	tagBlocked  = "blocked"
)

const reviewProtocol = `You are the reviewer of the work in the working directory. Look at whatever you need, but change nothing.
Begin your final message with one of these tags:
[approve] The work is right as it is.
[changes] It needs changes. Say which: whoever did the work gets your message.

What to review it for:`

func (m *Machine) writeDiff() work.WriteDiff {
	return work.WriteDiff{Delivery: m.Delivery(ApplyOptions{}), Owner: m.Plan.ID}
}

func (m *Machine) diffWritten(work.Done) {
	m.diffed = true
	m.advance()
}

// judgeReview handles a reviewer's final message. Whatever its verdict, anything that it changed is undone.
func (m *Machine) judgeReview() {
	message := m.step().Message
	switch run.LeadingTag(message, tagApprove, tagChanges) {
	case tagApprove:
		m.Plan.Try.Passed = true
		m.undo()
	case tagChanges:
		m.failWith(Rejected, shorten(message))
	default:
		m.failWith(Rejected, "its message does not begin with [approve] or [changes]: "+cmp.Or(shorten(strings.TrimSpace(message)), "it is empty"))
	}
}
