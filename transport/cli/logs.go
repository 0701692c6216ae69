package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// logLine is one element of the array that `logs --json` streams.
type logLine struct {
	Run    string          `json:"run"`
	Stream readable.Stream `json:"stream"`
	Text   string          `json:"text"`
}

type logPrinter struct {
	*app
	out         *bufio.Writer
	errOut      io.Writer
	follow, raw bool
}

func (a *app) logsCommand() *cobra.Command {
	p := logPrinter{app: a}
	cmd := a.command("logs ID", "Print the output of a plan's or an issue's runs, or of one run",
		"agentsctl logs k3v9 -f\nagentsctl logs k3v9-2 --raw > events.jsonl",
		func(ctx context.Context, args []string) error {
			p.out, p.errOut = bufio.NewWriter(readable.PassThrough(a.stdout)), readable.PassThrough(a.stderr)
			err := p.printRuns(ctx, args[0])
			array[logLine]{a, p.out}.end(err)
			return errors.Join(err, p.out.Flush())
		})
	cmd.Flags().BoolVarP(&p.follow, "follow", "f", false, "go on until the plan, the issue or the run stops")
	cmd.Flags().BoolVar(&p.raw, "raw", false, "print each log to its own stream; a pipe or a file gets the exact bytes")
	return cmd
}

func (p *logPrinter) printRuns(ctx context.Context, id string) error {
	for next := 1; ; {
		list, err := call(ctx, p.app, api.ListPlanRuns, api.ListRuns{Ref: api.Ref{ID: id}, From: next})
		if err != nil {
			return err
		}
		for _, r := range list.Runs {
			if err := p.printRun(ctx, r); err != nil {
				return err
			}
			next = r.Number + 1
		}
		if !p.follow || !list.Moving || list.Only && len(list.Runs) > 0 {
			return nil
		}
		if err := sleep(ctx, refresh); err != nil {
			return err
		}
	}
}

func (p *logPrinter) printRun(ctx context.Context, r api.Run) error {
	if !p.json && !p.raw {
		in := ""
		if r.ContainerID != "" {
			in = fmt.Sprintf("container %.12s of %s", r.ContainerID, readable.Text(r.Image))
		}
		about := slices.DeleteFunc([]string{"run " + r.ID, in, r.Failure.Describe(r.Verifies), readable.Usage(r.Usage)}, func(part string) bool { return part == "" })
		fmt.Fprintf(p.out, "==> %s (%s)\n", readable.Text(r.Title), strings.Join(about, ", "))
	}
	t := &readable.Tail{Run: r.ID, Raw: p.raw, Once: !p.follow, Emit: func(log readable.Stream, text string) { p.emit(logLine{r.ID, log, text}) }}
	for wasDown := false; ; {
		ended, err := t.CatchUp(p.logReader(ctx))
		down := p.follow && fault.Is(err, fault.Unreachable)
		if down && !wasDown {
			p.tell("waiting:", err.Error())
		}
		wasDown = down
		if err != nil && !down {
			return err
		}
		if err := p.out.Flush(); err != nil || ended || !p.follow {
			return err
		}
		if err := sleep(ctx, refresh); err != nil {
			return err
		}
	}
}

func (a *app) logReader(ctx context.Context) func(api.ReadLog) (api.Log, error) {
	return func(request api.ReadLog) (api.Log, error) { return call(ctx, a, api.ReadRunLog, request) }
}

func (p *logPrinter) emit(line logLine) {
	switch {
	case p.json:
		array[logLine]{p.app, p.out}.add(line)
	case !p.raw:
		fmt.Fprintln(p.out, readable.Text(line.Text))
	case line.Stream == readable.Stderr:
		fmt.Fprint(p.errOut, line.Text)
	default:
		fmt.Fprint(p.out, line.Text)
	}
}
