package cli

import (
	"bytes"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/run"
	"agentsctl/transport/agent"
	"agentsctl/transport/api"
)

// The names of a run's two logs.
const (
	stdoutLog = "stdout"
	stderrLog = "stderr"
)

const (
	// maxPlainLine is where a line with no end is broken.
	maxPlainLine = 64 << 10
	// maxLag is how far behind a tail that skips may fall, and keptOnSkip what it keeps.
	maxLag     = 1 << 20
	keptOnSkip = 4 << 10
)

// tail reads one run's logs as they grow.
type tail struct {
	run string
	// raw passes bytes on as they come. Otherwise emit gets a readable line at a time.
	raw bool
	// skips lets a flood of plain output be passed over.
	skips bool
	// once says that there will be no later look, so a line with no end yet is shown too.
	once bool
	emit func(log, text string)

	stdout, stderr position
}

type position struct {
	offset  int64
	partial []byte
}

// catchUp reads to the present end of both logs, and reports whether that is their last.
func (t *tail) catchUp(ctx context.Context, a *app) (ended bool, err error) {
	for {
		log, err := call(ctx, a, api.ReadRunLog, api.ReadLog{Run: t.run, Stdout: t.stdout.offset, Stderr: t.stderr.offset})
		if err != nil {
			return false, err
		}
		t.take(stdoutLog, &t.stdout, log.Stdout, log.Kind, log.Ended)
		t.take(stderrLog, &t.stderr, log.Stderr, run.Shell, log.Ended)
		behind := t.stdout.offset < log.Stdout.Size || t.stderr.offset < log.Stderr.Size
		// A follower has events to show too, so a run that prints for ever must not keep it here.
		if !behind || t.skips && !log.Ended {
			return log.Ended, nil
		}
	}
}

func (t *tail) take(name string, at *position, chunk api.Chunk, kind run.Kind, ended bool) {
	if t.skips && !kind.HasThreads() && chunk.Size-at.offset > maxLag {
		skipped := chunk.Size - keptOnSkip - at.offset
		at.offset, at.partial = at.offset+skipped, nil
		t.emit(name, fmt.Sprintf("[%s passed over; for all of it: agentsctl logs %s]", humanize.Bytes(uint64(skipped)), t.run))
		return
	}
	at.offset += int64(len(chunk.Data))
	if t.raw {
		if len(chunk.Data) > 0 {
			t.emit(name, string(chunk.Data))
		}
		return
	}
	longest := maxPlainLine
	if kind.HasThreads() {
		longest = agent.MaxEvent
	}
	last := (ended || t.once) && at.offset >= chunk.Size
	for at.partial = append(at.partial, chunk.Data...); len(at.partial) > 0; {
		line, rest, whole := bytes.Cut(at.partial, []byte("\n"))
		if !whole && !last && len(line) < longest {
			return
		}
		at.partial = rest
		// A progress bar redraws after each carriage return; its last state is enough.
		line = bytes.TrimRight(line, "\r")
		line = line[bytes.LastIndexByte(line, '\r')+1:]
		if text := agent.Describe(kind, line); text != "" || !kind.HasThreads() {
			t.emit(name, text)
		}
	}
}
