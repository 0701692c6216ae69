package issue_test

import (
	"fmt"
	"testing"
	"time"

	"agentsctl/domain/issue"
	"agentsctl/domain/run"
)

const howToSendBack = "To send it back, move it to `Todo` and assign it to `bot`, or write a comment that starts with `/continue`."

func TestTheTagDecidesWhoGetsTheIssue(t *testing.T) {
	for message, want := range map[string]struct {
		state    issue.State
		assignee string
	}{
		"[review] Done.":                     {issue.Review, "reviewer"},
		"[question] Which one?":              {issue.Waiting, "owner"},
		"[blocked] No access.":               {issue.Waiting, "owner"},
		"**[Question]** Which?\n[review] No": {issue.Waiting, "owner"},
	} {
		w := newWorld(t)
		w.queue(1, "bot")
		w.answer(1, message)
		w.wantItem(1, want.state, want.assignee)
		w.equal("the comment", w.ours(1)[1], "[codex] Result of round 1: exit code 0, run GW-1-1, terminal box.\n\n"+message+"\n\n"+howToSendBack)
	}
}

func TestProgressIsPickedUpAgainAtOnceAheadOfLaterIssues(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.queue(2, "bot")
	w.answer(1, "[progress] Half way.")
	w.wantStarts("GW-1-1 GW-1-2")
	w.wantThread(1, "thread-of-GW-1-1")
	w.wantItem(1, issue.InProgress, "bot")
	w.wantComment(1, 2, "Half way.", "!send it back")
	w.wantComment(1, 3, "round 2", "continued thread")
	w.answer(1, "[review] Done.")
	w.wantHistory(1, "[progress] [review]")
}

func TestATrustedCommentSendsAnIssueBackOnce(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.comment(1, "owner", "/continue was said before there was a question")
	w.answer(1, "[question] Which?")
	w.comment(1, "outsider", "/continue")
	w.comment(1, "owner", "/continued fractions, then /continue")
	w.wantItem(1, issue.Waiting, "owner")
	w.comment(1, "owner", "/continue The blue one.")
	w.wantItem(1, issue.InProgress, "bot")
	w.wantPrompt(1, "The blue one.")
	w.answer(1, "[review]")
	w.comment(1, "reviewer", "Thanks.")
	w.wantStarts("GW-1-1 GW-1-2")
}

func TestNoTagCountsAsReviewOnlyAfterASuccess(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.answer(1, "All done, ready for [review].")
	w.wantItem(1, issue.Review, "reviewer")
	w.wantComment(1, -1, "The tag was missing")

	w.queue(2, "script-bot")
	w.end(2, run.Exit{Code: 3}, run.Report{Message: "[question] Which?"})
	w.wantComment(2, -1, "[script] Result of round 1: exit code 3", "Which?", "!missing")

	w.queue(3, "script-bot")
	w.end(3, run.Exit{Code: 3}, run.Report{Message: "Done."})
	w.wantComment(3, -1, "[worker]", "class crash")
}

func TestWhatARunPrintedBeforeItWasCutShortIsNoResult(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "script-bot")
	dir, _ := w.running(1)
	dir.seen = run.Observation{State: run.Vanished, Report: run.Report{Message: "[review] Done."}}
	w.settle()
	w.wantHistory(1, "lost")
	w.wantComment(1, -1, "class lost, exit code unknown", "retry 1/2")
}

func TestEndlessProgressGoesToTheOwnerWhoCanGrantMore(t *testing.T) {
	w := newWorld(t, "max_progress_rounds: 3")
	w.queue(1, "bot")
	for range 2 {
		for range 3 {
			w.answer(1, "[progress]")
		}
		w.wantItem(1, issue.Waiting, "owner")
		w.wantComment(1, -1, "3 `[progress]` results in a row", howToSendBack)
		w.sendBack(1, "bot")
	}
	w.wantStarts("GW-1-1 GW-1-2 GW-1-3 GW-1-4 GW-1-5 GW-1-6 GW-1-7")
}

func TestWhatTheAgentWasDeniedIsReported(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "claude-bot", "tier:fast")
	w.wantComment(1, 1, "tier default")
	w.end(1, run.Exit{}, run.Report{Finished: true, Message: "[review]", Denied: []string{"Write ```a```"}})
	w.wantComment(1, -1, "was denied", "````\nWrite ```a```\n````")
}

func TestEachRunIsChargedItsOwnShareOfAThreadsTotal(t *testing.T) {
	w := newWorld(t)
	w.queue(1, "bot")
	w.end(1, run.Exit{}, run.Report{Finished: true, Message: "[progress]", Totals: run.Usage{InputTokens: 100}})
	w.end(1, run.Exit{}, run.Report{Finished: true, Message: "[review]", Totals: run.Usage{InputTokens: 130}})
	i := w.load(1).Issue
	w.equal("tokens", fmt.Sprint(i.History[0].Usage.Tokens(), i.History[1].Usage.Tokens(), i.Usage.Tokens()), "100 30 130")
}

func TestCommentsAreInTheProjectsLocale(t *testing.T) {
	w := newWorld(t, "locale: zh")
	w.queue(1, "bot")
	w.fail(1, "connection reset")
	w.after(2 * time.Minute)
	w.answer(1, "[question] 用哪一个？")
	w.wantComment(1, 1, "[worker] 已开始第 1 轮：运行 GW-1-1", "新会话")
	w.wantComment(1, 2, "类别 transient", "重试 1/2")
	w.wantComment(1, 4, "[codex] 第 1 轮结果：退出码 0", "用哪一个？", "如需交回", "`/continue`", "!send")
}
