package readable

import (
	"bytes"
	"fmt"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/run"
	"agentsctl/transport/agent"
	"agentsctl/transport/api"
)

// Stream names one of a run's two logs.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

const (
	// maxPlainLine is the length at which an unfinished line of plain output is emitted anyway.
	maxPlainLine = 64 << 10
	// maxLag is how many bytes a Tail with Keeps set may fall behind before it skips ahead.
	maxLag = 1 << 20
)

// Tail reads one run's logs as they grow.
type Tail struct {
	Run string
	// Raw passes bytes on as they come. Otherwise Emit gets a line at a time, with an agent's
	// events put into words. Either may hold control codes.
	Raw bool
	// Keeps, if it is set, lets the Tail skip plain output that comes too fast, and keep only the last Keeps bytes. SkipsEvents
	// lets it skip an agent's events in the same way.
	Keeps       int64
	SkipsEvents bool
	// Once says that CatchUp will not be called again, so an unfinished last line is emitted too.
	Once bool
	Emit func(stream Stream, text string)

	stdout, stderr position
}

type position struct {
	offset  int64
	partial []byte
	// torn says that the start of the current line was skipped.
	torn bool
}

// CatchUp reads to the current end of both logs, and reports whether the logs are complete.
func (t *Tail) CatchUp(read func(api.ReadLog) (api.Log, error)) (ended bool, err error) {
	for {
		log, err := read(api.ReadLog{Run: t.Run, Stdout: t.stdout.offset, Stderr: t.stderr.offset})
		if err != nil {
			return false, err
		}
		t.take(Stdout, &t.stdout, log.Stdout, log.Kind, log.Ended)
		t.take(Stderr, &t.stderr, log.Stderr, run.Shell, log.Ended)
		behind := t.stdout.offset < log.Stdout.Size || t.stderr.offset < log.Stderr.Size
		// A caller that sets Keeps has other things to show, so a run that never stops printing must not keep it in this loop.
		if !behind || t.Keeps > 0 && !log.Ended {
			return log.Ended, nil
		}
	}
}

func (t *Tail) take(stream Stream, at *position, chunk api.Chunk, kind run.Kind, ended bool) {
	if t.Keeps > 0 && (t.SkipsEvents || !kind.HasThreads()) && chunk.Size-at.offset > maxLag {
		skipped := chunk.Size - t.Keeps - at.offset
		*at = position{offset: at.offset + skipped, torn: kind.HasThreads()}
		t.Emit(stream, fmt.Sprintf("[%s passed over; for all of it: agentsctl logs %s]", humanize.Bytes(uint64(skipped)), t.Run))
		return
	}
	at.offset += int64(len(chunk.Data))
	if t.Raw {
		if len(chunk.Data) > 0 {
			t.Emit(stream, string(chunk.Data))
		}
		return
	}
	longest := maxPlainLine
	if kind.HasThreads() {
		longest = agent.MaxEvent
	}
	last := (ended || t.Once) && at.offset >= chunk.Size
	for at.partial = append(at.partial, chunk.Data...); len(at.partial) > 0; {
		line, rest, whole := bytes.Cut(at.partial, []byte("\n"))
		if !whole && !last && len(line) < longest {
			return
		}
		at.partial = rest
		if at.torn {
			at.torn = !whole
			continue
		}
		// A progress bar redraws after each carriage return; its last state is enough.
		line = bytes.TrimRight(line, "\r")
		line = line[bytes.LastIndexByte(line, '\r')+1:]
		if text := agent.Describe(kind, line); text != "" || !kind.HasThreads() {
			t.Emit(stream, text)
		}
	}
}
