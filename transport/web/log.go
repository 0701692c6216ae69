package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// A page shows only the end of a log, with a link to all of it.
const (
	shownLines  = 500
	longestLine = 2000
	keptBytes   = 256 << 10
	// logTimeout keeps a terminal that hangs from holding up the rest of the page.
	logTimeout = 3 * time.Second
)

// logPanel is one run's output. Run is zero if none has started.
type logPanel struct {
	Run   api.Run
	Lines []logLine
	// Earlier counts the lines that are left out.
	Earlier        int
	Previous, Next string
	Trouble        string
}

type logLine struct {
	// Number identifies the line, so that the page can drop old lines without redrawing the others.
	Number int
	Stream readable.Stream
	Text   string
}

// logReader follows the log of the run that a page's URL names, or else of the latest run of the plan or issue.
type logReader struct {
	at    *url.URL
	runs  []api.Run
	tail  readable.Tail
	ended bool
	panel logPanel
}

func newLogReader(at *url.URL) *logReader { return &logReader{at: at} }

func (l *logReader) read(ctx context.Context, c *api.Client, owner string) logPanel {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	err := l.choose(ctx, c, owner)
	if err == nil && l.tail.Run != "" && !l.ended {
		l.ended, err = l.tail.CatchUp(readLog(ctx, c))
	}
	l.panel.Trouble = ""
	if err != nil {
		l.panel.Trouble = explain(err)
	}
	return l.panel
}

func (l *logReader) choose(ctx context.Context, c *api.Client, owner string) error {
	request := api.ListRuns{Ref: api.Ref{ID: owner}}
	settled := max(len(l.runs)-1, 0) // Only the last can have changed.
	if len(l.runs) > 0 {
		request.From = l.runs[settled].Number
	}
	list, err := api.ListPlanRuns.Call(ctx, c, request)
	if err != nil || len(list.Runs) == 0 {
		return err
	}
	l.runs = append(l.runs[:settled], list.Runs...)
	n := slices.IndexFunc(l.runs, func(r api.Run) bool { return strconv.Itoa(r.Number) == l.at.Query().Get("run") })
	if n < 0 {
		n = len(l.runs) - 1
	}
	if l.tail.Run != l.runs[n].ID {
		l.tail = readable.Tail{Run: l.runs[n].ID, Keeps: keptBytes, SkipsEvents: true, Emit: l.add}
		l.ended = false
		l.panel = logPanel{}
	}
	l.panel.Run = l.runs[n]
	if n > 0 {
		l.panel.Previous = linkTo(l.at, "run", strconv.Itoa(l.runs[n-1].Number))
	}
	switch last := len(l.runs) - 1; {
	case n+1 == last:
		l.panel.Next = linkTo(l.at, "run", "") // With no run named, the page follows the latest run.
	case n < last:
		l.panel.Next = linkTo(l.at, "run", strconv.Itoa(l.runs[n+1].Number))
	}
	return nil
}

func (l *logReader) add(stream readable.Stream, text string) {
	line := logLine{l.panel.Earlier + len(l.panel.Lines), stream, readable.Clip(readable.Text(text), longestLine)}
	l.panel.Lines = append(l.panel.Lines, line)
	if len(l.panel.Lines) > shownLines {
		l.panel.Lines, l.panel.Earlier = l.panel.Lines[1:], l.panel.Earlier+1
	}
}

func readLog(ctx context.Context, c *api.Client) func(api.ReadLog) (api.Log, error) {
	return func(request api.ReadLog) (api.Log, error) { return api.ReadRunLog.Call(ctx, c, request) }
}

// serveLog streams the whole of a run's output as plain text.
func (d *dashboard) serveLog(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	tail := readable.Tail{Run: r.PathValue("id"), Once: true, Emit: func(_ readable.Stream, text string) { fmt.Fprintln(w, readable.Text(text)) }}
	if _, err := tail.CatchUp(readLog(r.Context(), d.client)); err != nil {
		fmt.Fprintf(w, "[the log could not be read to its end: %s]\n", explain(err))
	}
}
