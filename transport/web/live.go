package web

import (
	"context"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
	"agentsctl/transport/api"
)

const (
	// refresh is the least pause between two looks at a page's data. After a slow look it is
	// restShare times as long as that, so that an open window takes little of the leader.
	refresh   = 500 * time.Millisecond
	restShare = 10
	// patience bounds one look, and the pause after it.
	patience = 10 * time.Second
)

// content is the data of a page.
type content interface {
	heading() heading
}

// heading names a page's template, its title, and its place in the navigation.
type heading struct{ Template, Title, Tab string }

// look reads a page's data afresh. It may remember how far it has read.
type look func(context.Context, *api.Client) (content, error)

// view is a page without its frame.
type view struct {
	heading
	Main template.HTML
	// Trouble says why the page is missing, or may be out of date.
	Trouble string
	status  int
}

// frame is a whole page.
type frame struct {
	view
	Base string
	Live bool
}

// live serves a page, and to an EventSource each later state of it.
func (d *dashboard) live(open func(*http.Request) look) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept") == "text/event-stream" {
			d.stream(r.Context(), w, open(r))
		} else {
			d.write(w, d.take(r.Context(), open(r)), true)
		}
	}
}

func (d *dashboard) write(w http.ResponseWriter, v view, live bool) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(v.status)
	_ = d.templates.ExecuteTemplate(w, "frame", frame{v, d.guard.prefix + "/", live}) // The browser has gone.
}

// update is one server-sent event. With no Main, what is shown stays.
type update struct {
	Title   string        `json:"title"`
	Main    template.HTML `json:"main"`
	Trouble string        `json:"trouble"`
}

func (d *dashboard) stream(ctx context.Context, w http.ResponseWriter, read look) {
	w.Header().Set("Content-Type", "text/event-stream")
	for last := (view{}); ; {
		began := time.Now()
		if now := d.take(ctx, read); now != last {
			last = now
			data, _ := json.Marshal(update{now.Title, now.Main, now.Trouble}) // Strings always encode.
			fmt.Fprintf(w, "retry: 1000\ndata: %s\n\n", data)
			if http.NewResponseController(w).Flush() != nil {
				return
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(refresh, restShare*time.Since(began)), patience)):
		}
	}
}

// take falls back on any node's own copy when there is no leader, which is when a dashboard is most wanted.
func (d *dashboard) take(ctx context.Context, read look) view {
	within := func(client api.Client) (content, error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return read(ctx, &client)
	}
	data, err := within(*d.client)
	if !fault.Is(err, fault.Unavailable) {
		return d.render(data, err)
	}
	d.client.HangUp()
	anyNode := *d.client
	anyNode.Stale = true
	data, again := within(anyNode)
	if again != nil {
		return d.render(nil, err)
	}
	v := d.render(data, nil)
	v.Trouble = "This is one node's copy, and may be behind: " + err.Error()
	return v
}

func (d *dashboard) render(data content, err error) view {
	var main strings.Builder
	if err == nil {
		err = d.templates.ExecuteTemplate(&main, data.heading().Template, data)
	}
	if err != nil {
		return view{heading: heading{Title: "Trouble"}, Trouble: explain(err), status: api.StatusOf(err)}
	}
	return view{heading: data.heading(), Main: template.HTML(main.String()), status: http.StatusOK}
}
