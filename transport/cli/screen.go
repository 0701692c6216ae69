package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"agentsctl/transport/readable"
)

// style is the parameter of an SGR escape.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

const (
	frameTime = 100 * time.Millisecond
	// reminder is how often plain output says that a step is still going.
	reminder = time.Minute
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// screen prints lines. On a TTY it also keeps a status line below them, which shows the current activity and how long it has
// lasted.
type screen struct {
	out          *os.File
	live, colour bool
	// footnote, if it is set, returns a line to print under a text, or nothing.
	footnote func(text string) string

	mu    sync.Mutex
	doing string
	since time.Time
	timer *time.Timer
}

func newScreen(out *os.File) *screen {
	live := term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"
	return &screen{out: out, live: live, colour: live && os.Getenv("NO_COLOR") == ""}
}

func (s *screen) styled(with style, text string) string {
	if !s.colour || with == plain {
		return text
	}
	return "\x1b[" + string(with) + "m" + text + "\x1b[m"
}

func (s *screen) print(with style, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.styled(with, readable.Text(text)) + "\n"
	if s.footnote != nil {
		if note := s.footnote(text); note != "" {
			lines += note + "\n"
		}
	}
	fmt.Fprint(s.out, s.erase(), lines, s.footer())
}

// show sets the current activity. An empty string means that there is none.
func (s *screen) show(doing string, since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if doing == s.doing {
		return
	}
	s.doing, s.since = doing, since
	if s.timer != nil {
		s.timer.Stop()
	}
	if s.live {
		fmt.Fprint(s.out, s.erase(), s.footer())
	}
	s.schedule()
}

// update changes the text of the current activity, and keeps its start time. The next frame shows the new text.
func (s *screen) update(doing string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doing = doing
}

func (s *screen) schedule() {
	if s.doing == "" {
		return
	}
	pause := reminder
	if s.live {
		pause = frameTime
	}
	var timer *time.Timer
	timer = time.AfterFunc(pause, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.timer != timer || s.doing == "" {
			return
		}
		if s.live {
			fmt.Fprint(s.out, s.erase(), s.footer())
		} else {
			fmt.Fprintf(s.out, "%s: %s so far\n", readable.Text(s.doing), s.elapsed())
		}
		s.schedule()
	})
	s.timer = timer
}

func (s *screen) elapsed() time.Duration { return time.Since(s.since).Truncate(time.Second) }

func (s *screen) erase() string {
	if !s.live {
		return ""
	}
	return "\r\x1b[K"
}

// footer must stay on one row, or erase would leave part of it behind.
func (s *screen) footer() string {
	if !s.live || s.doing == "" {
		return ""
	}
	const wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	frame := spinner[time.Now().UnixMilli()/frameTime.Milliseconds()%int64(len(spinner))]
	text := fmt.Sprintf("%c %s  %s", frame, s.elapsed(), firstLine(readable.Text(s.doing)))
	return wrapOff + s.styled(dim, text) + wrapOn
}
