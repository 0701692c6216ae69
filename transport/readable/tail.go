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
	// maxPlainLine is where a line with no end is broken.
	maxPlainLine = 64 << 10
	// maxLag is how far behind a tail that skips may fall.
	maxLag = 1 << 20
)

// Tail reads one run's logs as they grow.
type Tail struct {
	Run string
	// Raw passes bytes on as they come. Otherwise Emit gets a line at a time, with an agent's
	// events put into words. Either may hold control codes.
	Raw bool
	// Keeps, if it is set, lets a flood of plain output be passed over, but for that many bytes.
	// SkipsEvents lets an agent's be.
	Keeps       int64
	SkipsEvents bool
	// Once says that there will be no later look, so a line with no end yet is shown too.
	Once bool
	Emit func(stream Stream, text string)

	stdout, stderr position
}

type position struct {
	offset  int64
	partial []byte
	// torn says that the start of the present line was passed over.
	torn bool
}

// CatchUp reads to the present end of both logs, and reports whether that is their last.
func (t *Tail) CatchUp(read func(api.ReadLog) (api.Log, error)) (ended bool, err error) {
	for {
		log, err := read(api.ReadLog{Run: t.Run, Stdout: t.stdout.offset, Stderr: t.stderr.offset})
		if err != nil {
			return false, err
		}
		t.take(Stdout, &t.stdout, log.Stdout, log.Kind, log.Ended)
		t.take(Stderr, &t.stderr, log.Stderr, run.Shell, log.Ended)
		behind := t.stdout.offset < log.Stdout.Size || t.stderr.offset < log.Stderr.Size
		// A follower has more to show than this, so a run that prints for ever must not keep it here.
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
