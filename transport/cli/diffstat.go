package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

const (
	// longestBar is how many signs the file with the most changes gets.
	longestBar = 40
	// widestName keeps one long name from pushing every count off the screen.
	widestName = 50
)

// printDiffstat prints how many lines a plan changes in each file, and notes what an apply would refuse or leave out. With --json
// it prints a value instead, so a command that has a value of its own must not call it then.
func (a *app) printDiffstat(ctx context.Context, id string, options diffOptions) error {
	return a.diffPlan(ctx, a.diffRequest(id, options, true), options.to, a.showStat)
}

func (a *app) showStat(diff api.Diff, writePatch func(io.Writer) error) error {
	stat := readable.PatchStat{Files: []readable.FileStat{}}
	if writePatch != nil {
		if err := writePatch(&lineWriter{use: func(line string) { stat.Take(line) }}); err != nil {
			return err
		}
	}
	var err error
	if a.json {
		err = show(a, diffResult{Comparison: diff.Comparison, Files: stat.Files}, nil)
	} else {
		_, err = io.WriteString(a.stdout, describeStat(newScreen(a.stdout), stat.Files, diff.Changes))
	}
	if err == nil {
		a.printDiffNotes(diff)
	}
	return err
}

// describeStat lays out the counts as git does. A patch has no lines for a directory, so those are taken from changes.
func describeStat(s *screen, files []readable.FileStat, changes []checkpoint.Change) string {
	var width, most, added, removed int
	for _, file := range files {
		width = max(width, min(utf8.RuneCountInString(file.Name()), widestName))
		most = max(most, file.Added+file.Removed)
		added += file.Added
		removed += file.Removed
	}
	bar := func(with style, sign string, lines int) string {
		if lines == 0 {
			return ""
		}
		if most > longestBar {
			lines = max(lines*longestBar/most, 1)
		}
		return s.styled(with, strings.Repeat(sign, lines))
	}
	var page strings.Builder
	row := func(name, what string) {
		fmt.Fprintf(&page, " %-*s | %s\n", width, readable.Text(name), strings.TrimRight(what, " "))
	}
	for _, file := range files {
		if file.Binary {
			row(file.Name(), "binary")
			continue
		}
		row(file.Name(), fmt.Sprintf("%*d %s%s", len(strconv.Itoa(most)), file.Added+file.Removed, bar(green, "+", file.Added), bar(red, "-", file.Removed)))
	}
	for _, change := range changes {
		if strings.HasSuffix(string(change.Path), "/") {
			row(change.Path.String(), string(change.Action))
		}
	}
	fmt.Fprintf(&page, " %s changed, %s(+), %s(-)\n", plan.Count(len(files), "file"), plan.Count(added, "insertion"), plan.Count(removed, "deletion"))
	return page.String()
}
