package cluster

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// raftLogger passes raft's warnings and errors on with their levels and attributes.
func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	logger.RegisterSink(raftSink{log.With("part", "raft")})
	return logger
}

type raftSink struct{ log *slog.Logger }

func (s raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level < hclog.Warn {
		return
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if err, ok := arg.(error); ok && errors.Is(err, raft.ErrTransportShutdown) {
			return // Every clean stop gives this.
		}
		if lazy, ok := arg.(hclog.Format); ok && len(lazy) > 0 {
			args[i] = fmt.Sprintf(fmt.Sprint(lazy[0]), lazy[1:]...)
		}
	}
	if level == hclog.Warn {
		s.log.Warn(message, args...)
	} else {
		s.log.Error(message, args...)
	}
}

type pebbleLogger struct {
	log *slog.Logger
	// fatal does not return.
	fatal func(error)
}

func (l pebbleLogger) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Fatalf(format string, args ...any) { l.fatal(fmt.Errorf(format, args...)) }
