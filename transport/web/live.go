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
	// refresh is the shortest pause between two loads of a page's data. After a slow load, the pause is restShare times as long
	// as the load took, so that an open window puts little load on the leader.
	refresh   = 500 * time.Millisecond
	restShare = 10
	// loadTimeout limits one load, and also the pause after it.
	loadTimeout = 10 * time.Second
)

// content is the data of a page.
type content interface {
	heading() heading
}

// heading names a page's template, its title, and its place in the navigation.
type heading struct{ Template, Title, Tab string }

// loader loads a page's current data. It may keep state between calls, such as how much of a log it has read.
type loader func(context.Context, *api.Client) (content, error)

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

// live returns a handler that serves a page or, to an EventSource, a stream of the page's updates.
func (d *dashboard) live(open func(*http.Request) loader) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept") == "text/event-stream" {
			d.stream(r.Context(), w, open(r))
		} else {
			d.write(w, d.load(r.Context(), open(r)), true)
		}
	}
}

func (d *dashboard) write(w http.ResponseWriter, v view, live bool) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(v.status)
	_ = d.templates.ExecuteTemplate(w, "frame", frame{v, d.guard.prefix + "/", live}) // An error only means that the browser has gone.
}

// update is one server-sent event. If Main is empty, the browser keeps what it shows.
type update struct {
	Title   string        `json:"title"`
	Main    template.HTML `json:"main"`
	Trouble string        `json:"trouble"`
}

func (d *dashboard) stream(ctx context.Context, w http.ResponseWriter, read loader) {
	w.Header().Set("Content-Type", "text/event-stream")
	for last := (view{}); ; {
		began := time.Now()
		if now := d.load(ctx, read); now != last {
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
		case <-time.After(min(max(refresh, restShare*time.Since(began)), loadTimeout)):
		}
	}
}

// load loads and renders a page. If there is no leader, which is when a dashboard is most needed, it falls back on any node's
// own copy of the store.
func (d *dashboard) load(ctx context.Context, read loader) view {
	within := func(client api.Client) (content, error) {
		ctx, cancel := context.WithTimeout(ctx, loadTimeout)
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
