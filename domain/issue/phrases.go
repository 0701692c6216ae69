package issue

import (
	"fmt"

	"agentsctl/domain/config"
)

// phrase is part of a comment, in each locale. Both are formats for the same arguments.
type phrase struct{ en, zh string }

func (p phrase) in(locale config.Locale, args ...any) string {
	if locale == config.Chinese {
		return fmt.Sprintf(p.zh, args...)
	}
	return fmt.Sprintf(p.en, args...)
}

// Phrases about the start of a run.
var (
	started       = phrase{"Started round %d: ", "已开始第 %d 轮："}
	resumed       = phrase{"Going on with round %d: ", "继续第 %d 轮："}
	settingsOfRun = phrase{
		"run %s, agent %s, model %s, effort %s, tier %s, terminal %s, %s.",
		"运行 %s，代理 %s，模型 %s，推理强度 %s，服务等级 %s，终端 %s，%s。",
	}
	byDefault       = phrase{"default", "默认"}
	threadNew       = phrase{"new thread", "新会话"}
	threadNone      = phrase{"new thread (this agent keeps none)", "新会话（该代理不保留会话）"}
	threadContinued = phrase{"continued thread", "沿用原会话"}
	threadRebuilt   = phrase{"rebuilt thread, because %s", "已重建会话，原因：%s"}
	adopted         = phrase{"The run was adopted: it had started before its launch was confirmed.", "该运行已被接管：它在启动得到确认之前就已开始。"}
	configIgnored   = phrase{
		"That was started without the changes to %s. A configuration can run commands on the host, so read it first. To use it, once the container has stopped: %s",
		"该容器启动时未采用对 %s 的修改。容器配置可以在宿主机上执行命令，请先审阅。如需采用，请在容器停止后运行：%s",
	}
	contained = phrase{"It runs in the container %.12s, of the image %s.", "它在容器 %.12s（镜像 %s）中运行。"}
	refenced  = phrase{"An earlier launch did not start, so it runs in the directory %s.", "先前的启动未成功，因此本次在目录 %s 中运行。"}

	withheldComments = phrase{"Comments withheld from the agent, as their authors are not trusted: %d.", "有 %d 条评论因作者不受信任而未提供给代理。"}
	withheldCrowded  = phrase{"Older comments withheld from the agent, for lack of room in its prompt: %d.", "有 %d 条较早的评论因提示词容量不足而未提供给代理。"}
	withheldEdit     = phrase{
		"An edit to the issue was withheld from the agent: its author is not trusted, so it runs as it read when it was queued.",
		"该事项的一次修改未提供给代理：其作者不受信任，因此按排队时的内容执行。",
	}

	causes = map[Cause]phrase{
		Crashed:          {"the last run crashed on the old one", "上一次运行在原会话中崩溃"},
		ThreadLost:       {"the old one was lost", "原会话已丢失"},
		TooManyRounds:    {"the old one reached `max_thread_rounds`", "原会话已达到 `max_thread_rounds`"},
		TerminalChanged:  {"the terminal changed", "终端已更换"},
		WorkspaceChanged: {"the workspace changed", "工作区已更换"},
		AgentChanged:     {"the agent changed", "代理已更换"},
		TierChanged:      {"the tier changed", "服务等级已更改"},
		RolledBack:       {"the workspace was rolled back", "工作区已回滚"},
	}
)

// Phrases about a run's result.
var (
	resultOfRun = phrase{"Result of round %d: exit code %s, run %s, terminal %s.", "第 %d 轮结果：退出码 %s，运行 %s，终端 %s。"}
	unknown     = phrase{"unknown", "未知"}
	tagMissing  = phrase{"The tag was missing from the message's first line, so it counts as `[review]`.", "消息首行缺少标签，按 `[review]` 处理。"}
	denied      = phrase{"The agent was denied the following. If it needs that, give it `allow`, or raise its `permissions`.", "代理的以下操作被拒绝。如有需要，请为其设置 `allow`，或提高其 `permissions`。"}
	leftAlone   = phrase{"A person has changed the issue meanwhile, so its state is left alone.", "期间已有人更改该事项，因此其状态保持不变。"}
	sendBack    = phrase{
		"To send it back, move it to %s and assign it to %s, or write a comment that starts with %s.",
		"如需交回，请将其移至 %s 并指派给 %s，或发表一条以 %s 开头的评论。",
	}
	tooMuchProgress = phrase{
		"That is %d `[progress]` results in a row, the most that `max_progress_rounds` allows. Sending it back grants as many again.",
		"已连续 %d 次得到 `[progress]`，达到 `max_progress_rounds` 的上限。交回后将重新计数。",
	}
)

// Phrases about a failed run.
var (
	failed = phrase{
		"Run %s on terminal %s failed: class %s, exit code %s, retries used %d.",
		"运行 %s 在终端 %s 上失败：类别 %s，退出码 %s，已重试 %d 次。",
	}
	retrying      = phrase{"Its work is kept, and retry %d/%d follows in %s.", "已保留其工作，重试 %d/%d 将在 %s 后开始。"}
	lastMessage   = phrase{"Its last message:", "它的最后一条消息："}
	noRetryLeft   = phrase{"No retry is left. Its work is kept.", "重试次数已用完，其工作已保留。"}
	rebuilding    = phrase{"It starts again at once on a new thread, which spends no retry.", "将立即在新会话中重新开始，不计入重试次数。"}
	waitsForLimit = phrase{"%s is paused on %s until its usage limit resets. It then goes on, which spends no retry.", "%s 在 %s 上暂停，待用量限额重置后继续，不计入重试次数。"}
	overBudget    = phrase{"It was stopped at its time budget of %s. A label such as `budget:4h` sets another.", "已因达到 %s 的时间预算而停止。可用 `budget:4h` 之类的标签另行设置。"}
	fixLogin      = phrase{"%s is paused on %s. Fix its login there first.", "%s 已在 %s 上暂停。请先修复它在该终端上的登录。"}
	fixEnv        = phrase{"The cause is in how terminal %s is set up. Fix that first.", "原因在于终端 %s 的环境配置，请先修复。"}
	groupsShut    = phrase{"Nothing in the group %s starts until this issue leaves %s.", "分组 %s 中的事项均不会启动，直到本事项离开 %s。"}
	seeLog        = phrase{"For its whole output: %s", "查看完整输出：%s"}
	rescued       = phrase{
		"Run %s was lost when terminal %s was abandoned. The issue goes on from checkpoint %s, which the mirror %s has.",
		"运行 %s 因终端 %s 被放弃而丢失。该事项将从检查点 %s（镜像 %s 上）继续。",
	}
	abandoned = phrase{
		"Run %s was lost, with its workspace, when terminal %s was abandoned. The issue starts afresh.",
		"运行 %s 及其工作区因终端 %s 被放弃而丢失。该事项将重新开始。",
	}
)

// Phrases about caps.
var (
	capped         = phrase{"Parked: it has reached a cap, and starts no more until a person sends it back.", "已搁置：该事项已达到上限，在有人交回之前不会再启动。"}
	capLifted      = phrase{"The cap no longer applies, so it goes on with its work.", "该上限已不再适用，将继续其工作。"}
	spentRuns      = phrase{"its agent has been started %d times. ", "其代理已启动 %d 次。"}
	spentUnchanged = phrase{"%d rounds in a row have changed no file. ", "已连续 %d 轮未更改任何文件。"}
	spentTokens    = phrase{"%d tokens are used, of %d. ", "已使用 %d 个 token，上限为 %d。"}
	spentCost      = phrase{"$%.4f is spent, of $%.4f. ", "已花费 $%.4f，上限为 $%.4f。"}
	grantsAgain    = phrase{"Sending it back grants as much again.", "交回后将重新计数。"}
	grantsToday    = phrase{"That is the whole project's, since midnight UTC. Sending it back lets this issue go on today.", "这是整个项目自 UTC 零点以来的用量。交回后，该事项今天可以继续。"}
	noPrice        = phrase{
		"Not started. The project caps its cost, and the model %s has no entry in the `prices` of %s.",
		"未启动。该项目设有费用上限，但模型 %s 不在 %s 的 `prices` 中。",
	}
)

// Phrases about hooks.
var (
	hookFailed      = phrase{"The hook %s failed on terminal %s: class %s, exit code %s. ", "钩子 %s 在终端 %s 上失败：类别 %s，退出码 %s。"}
	hookSkipped     = phrase{"The hook %s could not be run.", "钩子 %s 无法运行。"}
	agentNotStarted = phrase{"The agent was not started. The hook runs again when the issue is sent back.", "代理未启动。事项交回后将再次运行该钩子。"}
)

// Phrases about pull requests.
var (
	pullOpened     = phrase{"Opened pull request %d, at commit %.12s: %s", "已创建拉取请求 %d，提交为 %.12s：%s"}
	pullUpdated    = phrase{"Updated pull request %d, to commit %.12s: %s", "已更新拉取请求 %d，提交为 %.12s：%s"}
	pullMerged     = phrase{"Pull request %d was merged: %s", "拉取请求 %d 已合并：%s"}
	pullClosed     = phrase{"Pull request %d was closed without a merge, so the next finished round opens another: %s", "拉取请求 %d 已关闭且未合并，下一轮完成后将另行创建：%s"}
	pullFooter     = phrase{"An agent's work on %s: %s", "代理针对 %s 所做的工作：%s"}
	nothingToOffer = phrase{"Nothing was pushed, so there is no pull request.", "没有推送任何内容，因此没有拉取请求。"}
	onlyPushed     = phrase{"The branch %s was pushed, but the project no longer has `pull_request`.", "分支 %s 已推送，但该项目已不再设有 `pull_request`。"}
	notPushed      = phrase{"The branch %s could not be pushed.", "无法推送分支 %s。"}
	fixPush        = phrase{
		"The work is kept in %s on terminal %s, and is pushed after the next finished round. In that round the agent is told why this push failed.",
		"工作保留在 %s（终端 %s）中，将在下一轮完成后推送。届时会告知代理本次推送失败的原因。",
	}
	addedFiles      = phrase{"These new files were left uncommitted, and were committed for the agent:", "以下新文件未被提交，已代为提交："}
	heldHookFiles   = phrase{"Held back, because only the project's hooks made them:", "以下内容仅由项目的钩子生成，因此未推送："}
	heldCredentials = phrase{
		"Held back, because they look like credentials. To have one pushed, give it the attribute `agentsctl-push` in `.gitattributes`.",
		"以下文件疑似凭据，因此未推送。如需推送，请在 `.gitattributes` 中为其设置 `agentsctl-push` 属性。",
	}
	keptCommits      = phrase{"These commits were not made in this workspace, so they stay although the work before them was taken back:", "以下提交并非在该工作区中产生，因此在其之前的工作被撤回后仍予以保留："}
	leftRefs         = phrase{"This work is not on the branch, and exists only in the workspace:", "以下工作不在该分支上，仅存在于工作区中："}
	lostUnpushed     = phrase{"The work was lost before it was pushed, when terminal %s was abandoned.", "终端 %s 已被放弃，工作在推送之前丢失。"}
	notOpened        = phrase{"The branch %s was pushed, but no pull request could be opened.", "分支 %s 已推送，但无法创建拉取请求。"}
	pullNeedsWork    = phrase{"Pull request %d needs work:", "拉取请求 %d 需要修改："}
	checkFailed      = phrase{"The check %s failed.", "检查 %s 未通过。"}
	changesRequested = phrase{"%s requested changes.", "%s 请求了更改。"}
	fixing           = phrase{"It goes back to the agent, for fix %d/%d.", "现交回代理，进行第 %d/%d 次修复。"}
	tooManyFixes     = phrase{
		"Parked: it has had the %d fixes that `pull_request.max_fixes` allows. Sending it back grants as many again.",
		"已搁置：已用完 `pull_request.max_fixes` 允许的 %d 次修复。交回后将重新计数。",
	}
	workspaceKept = phrase{
		"The workspace %s on terminal %s is kept: it has work that the merge may lack. To remove it: %s",
		"工作区 %s（终端 %s）已保留：其中有可能未被合并的工作。如需删除：%s",
	}
)

// All other phrases.
var (
	stoppedByMove     = phrase{"Run %s was stopped, because the issue was moved to %s. Its work and its thread are kept.", "运行 %s 已停止，因为该事项已被移至 %s。其工作和会话均已保留。"}
	stoppedByUnassign = phrase{"Run %s was stopped, because the issue was reassigned. Its work and its thread are kept.", "运行 %s 已停止，因为该事项已被重新指派。其工作和会话均已保留。"}
	stoppedByRollback = phrase{"Work was stopped, so that the workspace can be rolled back.", "工作已停止，以便回滚工作区。"}
	rolledBack        = phrase{"The workspace was rolled back to checkpoint %s. The next round starts a new thread.", "工作区已回滚到检查点 %s。下一轮将使用新会话。"}

	notStarted = phrase{"Not started. %s It starts once the label is corrected.", "未启动。%s更正标签后即会启动。"}
	badLabel   = phrase{"The label %s is malformed: %s.", "标签 %s 有误：%s。"}
	keepOne    = phrase{"it conflicts with %s, so keep one of the two", "与 %s 冲突，请只保留其中一个"}
	useOneOf   = phrase{"use one of %s", "请使用以下之一：%s"}
	writeLike  = phrase{"write it like %s", "请按此格式书写：%s"}

	alteredSinceQueued = phrase{
		"Not started. The issue's author is not trusted, and may have changed it since it was queued. Read it again first.",
		"未启动。该事项的作者不受信任，且可能在排队之后修改过内容。请先重新阅读。",
	}
	queuedByOutsider = phrase{
		"Not started. Neither the issue's author nor whoever queued it is trusted. A trusted person has to read it, and send it back.",
		"未启动。该事项的作者和将其排队的人均不受信任。需由受信任的人阅读后交回。",
	}
	noPrompt      = phrase{"Not started. The prompt could not be made; check the project's `prompt`.", "未启动。无法生成提示词，请检查项目的 `prompt`。"}
	noContainer   = phrase{"Not started. The project's `container` cannot be used.", "未启动。无法使用该项目的 `container`。"}
	noWorkspace   = phrase{"Not started. The workspace could not be made on terminal %s.", "未启动。无法在终端 %s 上创建工作区。"}
	notNoted      = phrase{"Not started. Git could not list the workspace's files, so those of a hook could have been pushed as work.", "未启动。Git 无法列出工作区的文件，钩子生成的文件可能会被当作工作推送。"}
	noCheckpoint  = phrase{"No checkpoint could be taken after the last run, so a rollback cannot return to it.", "上一次运行之后未能创建检查点，因此无法回滚到该位置。"}
	internalError = phrase{"The controller has met an internal error on this issue. A run that has started goes on.", "控制器处理该事项时发生内部错误。已开始的运行将继续。"}
)
