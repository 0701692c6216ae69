package web

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/readable"
)

func parseTemplates() *template.Template {
	// What ends in a command, or has one in backticks.
	command := regexp.MustCompile("`([^`\n]+)`|(?m:(?:^|: )(agentsctl [^\n]+))")
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":   readable.Text,
		"clip":   func(most int, text string) string { return readable.Clip(strings.TrimSpace(readable.Text(text)), most) },
		"advice": func(text string) []span { return spans(command, readable.Text(text)) },
		"state":  readable.State, "usage": readable.Usage, "mirror": readable.Mirror,
		"cost": cost, "count": plan.Count, "join": strings.Join, "tone": toneOf, "short": shortID, "words": words,
		"comma": func(n int) string { return humanize.Comma(int64(n)) },
		"bytes": func(n int64) string { return humanize.Bytes(uint64(n)) },
		"stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"next":  func(n int) int { return n + 1 },
	}).ParseFS(files, "templates/*.html"))
}

// span is part of a piece of advice, and the command that follows it.
type span struct{ Words, Command string }

func spans(command *regexp.Regexp, text string) (parts []span) {
	done := 0
	for _, at := range command.FindAllStringSubmatchIndex(text, -1) {
		if at[2] >= 0 {
			parts = append(parts, span{text[done:at[0]], text[at[2]:at[3]]})
		} else {
			parts = append(parts, span{text[done:at[4]], text[at[4]:at[5]]})
		}
		done = at[1]
	}
	return append(parts, span{Words: text[done:]})
}

// cost is short, for a table. A plus says that some tokens have no price.
func cost(u run.Usage) string {
	switch {
	case u.Tokens() == 0:
		return "–"
	case u.CostUSD == nil:
		return "unknown"
	case u.UnpricedTokens > 0:
		return fmt.Sprintf("$%.2f+", *u.CostUSD)
	case *u.CostUSD > 0 && *u.CostUSD < 0.005:
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", *u.CostUSD)
}

// shortID leaves out a checkpoint's owner.
func shortID(id string) string { return id[strings.LastIndex(id, "-")+1:] }

// words spaces a name that is written for scripts.
func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// tone is the colour of a state, and a class of the style sheet.
type tone string

const (
	quiet  tone = "quiet"
	active tone = "active"
	good   tone = "good"
	warn   tone = "warn"
	bad    tone = "bad"
)

// toneOf takes the state of anything, as it is shown.
func toneOf(state string) tone {
	switch state {
	case "processing", "in_progress", "applying", "rolling back", "moving", "deleting", "joining":
		return active
	case "complete", "applied", "done", "review", "up", "leader":
		return good
	case "paused", "pausing", "proposed", "interrupted", "waiting", "busy", "draining", "drained":
		return warn
	case "errored", "constrained", "down":
		return bad
	}
	return quiet
}

func explain(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "The controller did not answer in time. This page keeps trying."
	}
	return readable.Text(err.Error())
}
