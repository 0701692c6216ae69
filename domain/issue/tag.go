package issue

import (
	"agentsctl/domain/run"
	"strings"
)

// Tag is the word with which an agent says how its round ended.
type Tag string

// The tags.
const (
	TagReview   Tag = "review"
	TagQuestion Tag = "question"
	TagBlocked  Tag = "blocked"
	TagProgress Tag = "progress"
)

var tags = []Tag{TagReview, TagQuestion, TagBlocked, TagProgress}

func (t Tag) String() string { return "[" + string(t) + "]" }

// tagOf returns the tag that counts for a run, and whether the agent wrote it.
func tagOf(result run.Result) (tag Tag, written bool) {
	switch result.Class {
	case run.Timeout, run.Stalled, run.Lost, run.Stopped, run.ThreadLost:
		return "", false // What the run had printed is not its final message, or belongs to another thread.
	default:
	}
	if tag := run.LeadingTag(result.Message, tags...); tag != "" {
		return tag, true
	}
	if result.Succeeded() {
		return TagReview, false
	}
	return "", false
}

func withoutTag(message string) string {
	if run.LeadingTag(message, tags...) != "" {
		_, message, _ = strings.Cut(message, "]")
	}
	return strings.TrimLeft(message, "*_`:")
}
