package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"agentsctl/transport/readable"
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
			line = append(append(line, strings.ReplaceAll(firstLine(readable.Text(cell)), "\t", " ")...), '\t')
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

// shellWord quotes a path for a command that a person is to paste, if a shell would not take it as it is.
func shellWord(path string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+:@"+string(filepath.Separator), r)
	}
	switch {
	case !strings.ContainsFunc(path, special):
		return path
	case runtime.GOOS == "windows": // No path there has a double quote.
		return `"` + path + `"`
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }
