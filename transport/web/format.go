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
	"github.com/dustin/go-humanize/english"

	"agentsctl/domain/run"
	"agentsctl/transport/readable"
)

func parseTemplates() *template.Template {
	// This matches a command in backticks, or one that ends a line.
	command := regexp.MustCompile("`([^`\n]+)`|(?m:(?:^|: )(agentsctl [^\n]+))")
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":   readable.Text,
		"clip":   func(most int, text string) string { return readable.Clip(strings.TrimSpace(readable.Text(text)), most) },
		"advice": func(text string) []span { return spans(command, readable.Text(text)) },
		"state":  readable.State, "usage": readable.Usage, "mirror": readable.Mirror,
		"cost": cost, "count": count, "join": strings.Join, "tone": toneOf, "short": shortID, "words": words,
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

func count(n int, noun string) string { return english.Plural(n, noun, "") }

// cost formats a cost briefly, for a table. A plus sign says that some tokens have no price.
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

// shortID strips the owner from the id of a checkpoint or a run.
func shortID(id string) string { return id[strings.LastIndex(id, "-")+1:] }

// words turns a snake_case name into words.
func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// tone is the CSS class that gives a state its colour.
type tone string

const (
	quiet  tone = "quiet"
	active tone = "active"
	good   tone = "good"
	warn   tone = "warn"
	bad    tone = "bad"
)

// toneOf returns the tone for the displayed state of a plan, an issue, a terminal or a node.
func toneOf(state string) tone {
	switch state {
	case "processing", "in_progress", "applying", "rolling back", "moving", "deleting", "joining":
		return active
	case "complete", "applied", "done", "review", "up", "leader":
		return good
	case "paused", "pausing", "proposed", "needs answer", "needs approval", "interrupted", "waiting", "busy", "draining", "drained":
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
