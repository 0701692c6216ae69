// Package web is the dashboard: pages that the command line serves on loopback, and keeps current
// with server-sent events. It has the credential of whoever started it, and no state of its own.
package web

import (
	"context"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"time"

	"agentsctl/transport/api"
)

//go:embed templates static
var files embed.FS

// Commands are the operations that the dashboard leaves to the command line, because they may touch this machine's files.
type Commands interface {
	// Perform carries out an action. If the action needs confirmation and Agreed is not set, Perform only returns the question
	// to ask.
	Perform(ctx context.Context, action Action) (question string, err error)
	// Diff writes a unified diff. If From is empty, the diff shows what an apply would do.
	Diff(ctx context.Context, request api.DiffCheckpoints, patch io.Writer) (api.Diff, error)
}

type dashboard struct {
	client    *api.Client
	commands  Commands
	templates *template.Template
	guard     *guard
}

// Serve serves the dashboard until ctx ends. It calls invite with a single-use link that lets one browser in, and again with a
// new link each time a link is used.
func Serve(ctx context.Context, listener net.Listener, client *api.Client, commands Commands, invite func(link string)) error {
	d := &dashboard{client: client, commands: commands, templates: parseTemplates()}
	d.guard = newGuard(func(token string) { invite(fmt.Sprintf("http://%s/?token=%s", listener.Addr(), token)) })

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", d.live(overview))
	mux.Handle("GET /plans", d.live(planList))
	mux.Handle("GET /plans/{id}", d.live(planTimeline))
	mux.Handle("GET /issues", d.live(issueList))
	mux.Handle("GET /issues/{id}", d.live(issueTimeline))
	mux.Handle("GET /fleet", d.live(fleet))
	mux.HandleFunc("GET /diff/{id}", d.serveDiff)
	mux.HandleFunc("GET /log/{id}", d.serveLog)
	mux.HandleFunc("POST /act", d.serveAction)
	mux.Handle("GET /static/{name}", http.FileServerFS(files))

	server := &http.Server{Handler: d.guard.protect(mux), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
