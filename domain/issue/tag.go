package issue

import (
	"regexp"
	"strings"

	"agentsctl/domain/run"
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

func (t Tag) String() string { return "[" + string(t) + "]" }

// tagPattern also accepts a tag that the model has formatted as a heading, in bold or as code.
var tagPattern = regexp.MustCompile("(?i)^[\\s\uFEFF#*_`]*\\[(review|question|blocked|progress)\\]")

// tagOf returns the tag that counts for a run, and whether the agent wrote it.
func tagOf(result run.Result) (tag Tag, written bool) {
	switch result.Class {
	case run.Timeout, run.Stalled, run.Lost, run.Stopped, run.ThreadLost:
		return "", false // What the run had printed is not its final message, or belongs to another thread.
	default:
	}
	if match := tagPattern.FindStringSubmatch(result.Message); match != nil {
		return Tag(strings.ToLower(strings.ToUpper(match[1]))), true // The pattern matches ſ as s. ToUpper folds that letter too, but ToLower does not.
	}
	if result.Succeeded() {
		return TagReview, false
	}
	return "", false
}
