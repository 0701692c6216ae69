package agent

import (
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
)

// claudeTurns finds the result that is a run's answer. Claude Code does not exit while a background command runs, and
// takes another turn when that ends. What it says then is about the command, and must not replace the answer.
type claudeTurns struct {
	// delegated says that a subagent or a workflow is at work. The answer is still to come, in a later turn.
	delegated bool
	// prompted says that the prompt's own turn has ended. A resumed thread first reports on the tasks that its last run left.
	prompted bool
	answered bool
	// over says that another turn has begun since the answer.
	over bool
}

func (t *claudeTurns) take(e claudeEvent) {
	switch {
	case e.Subtype == "background_tasks_changed":
		t.delegated = slices.ContainsFunc(e.Tasks, claudeTask.isDelegated)
	case e.Type == "result":
		t.prompted = t.prompted || e.Origin.Kind != "task-notification"
		t.answered = t.answered || t.prompted && !t.delegated
	case e.Subtype == "init", e.Type == "assistant":
		t.over = t.answered
	}
}

type claudeTask struct {
	Type string `json:"task_type"`
}

func (t claudeTask) isDelegated() bool { return t.Type == "local_agent" || t.Type == "local_workflow" }

// recentReplies is more than the replies whose events can be interleaved, which is one for each subagent.
const recentReplies = 128

// claudeMeter adds up the model's replies. Their events give the input in full, but only the first tokens of the output.
type claudeMeter struct {
	turns claudeTurns
	used  run.Usage
	// counted holds the latest replies' ids, since each block of a reply repeats its usage.
	counted []string
}

func (m *claudeMeter) Event(line []byte) {
	e := parseClaude(line)
	m.turns.take(e)
	id, usage := brief(e.Message.ID), e.Message.Usage
	if e.Type != "assistant" || slices.Contains(m.counted, id) {
		return
	}
	m.counted = append(m.counted[max(0, len(m.counted)+1-recentReplies):], id)
	reply := run.Usage{InputTokens: usage.Input + usage.CacheRead + usage.CacheWrite, CachedTokens: usage.CacheRead, OutputTokens: usage.Output}
	m.used = m.used.Plus(reply.Plausible()).Plausible()
}

func (m *claudeMeter) Used() run.Usage { return m.used }

func (m *claudeMeter) answered() bool { return m.turns.answered }

// Claude Code writes its total when it exits, also on TERM.
var claudeJournal = &Journal{
	Thread: func(event []byte) string {
		if e := parseClaude(event); e.Subtype == "init" {
			return e.SessionID
		}
		return ""
	},
	Mark: `"cost-state"`,
	Totals: func(record []byte) run.Usage {
		var state struct {
			Cost   *float64     `json:"totalCostUSD"`
			Models claudeModels `json:"modelUsage"`
		}
		_ = json.Unmarshal(record, &state) // A line of another form has no total.
		return state.Models.totals(state.Cost)
	},
}

// claudeModels holds a session's running figures for each model.
type claudeModels map[string]struct {
	Input      int64 `json:"inputTokens"`
	Output     int64 `json:"outputTokens"`
	CacheRead  int64 `json:"cacheReadInputTokens"`
	CacheWrite int64 `json:"cacheCreationInputTokens"`
}

func (models claudeModels) totals(cost *float64) run.Usage {
	totals := run.Usage{CostUSD: cost}
	for _, model := range models {
		totals.InputTokens += model.Input + model.CacheRead + model.CacheWrite
		totals.CachedTokens += model.CacheRead
		totals.OutputTokens += model.Output
	}
	return totals
}
