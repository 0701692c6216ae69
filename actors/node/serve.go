package node

import (
	"context"
	"log"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// httpLog returns a logger for the messages that net/http would otherwise print.
func (n *node) httpLog(level slog.Level) *log.Logger {
	return slog.NewLogLogger(n.Log.With("part", "http").Handler(), level)
}

// serve serves HTTP in the background. The function that it returns gives requests a moment to finish, and then ends them.
func (n *node) serve(listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, IdleTimeout: 5 * time.Minute, ErrorLog: n.httpLog(slog.LevelWarn)}
	go server.Serve(listener) //nolint:errcheck // It ends with Shutdown.
	return func() {
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
	}
}
