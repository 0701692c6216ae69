package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/travel"
)

// fields aligns names and their values, and leaves out those that have none.
func fields(w io.Writer, rows [][]string) {
	table(w, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

// table aligns rows. Each cell is cut to its first line.
func table(w io.Writer, rows [][]string) {
	var page strings.Builder
	out := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		line := make([]byte, 0, 128)
		for _, cell := range row {
			line = append(append(line, strings.ReplaceAll(firstLine(printable(cell)), "\t", " ")...), '\t')
		}
		_, _ = out.Write(append(line, '\n')) // A strings.Builder never fails.
	}
	_ = out.Flush()
	for line := range strings.Lines(page.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }

func describeUsage(u run.Usage) string {
	if u.Tokens() == 0 {
		return ""
	}
	switch tokens := humanize.Comma(u.Tokens()); {
	case u.CostUSD == nil:
		return tokens + " tokens, cost unknown"
	case u.UnpricedTokens > 0:
		return fmt.Sprintf("%s tokens, $%.4f and the unknown cost of %s of them", tokens, *u.CostUSD, humanize.Comma(u.UnpricedTokens))
	default:
		return fmt.Sprintf("%s tokens, $%.4f", tokens, *u.CostUSD)
	}
}

func describeMirror(m *travel.Mirror) string {
	switch {
	case m == nil:
		return ""
	case m.Behind == 0:
		return m.Terminal + ", up to date"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s, %s behind: %s", m.Terminal, plan.Count(m.Behind, "checkpoint"), m.Error), ": ")
}
