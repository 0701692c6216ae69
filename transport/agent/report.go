package agent

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"time"

	"agentsctl/domain/run"
)

const (
	// MaxMessage is how much of a final message is kept outside the log.
	MaxMessage = 64 << 10
	// MaxEvent is the longest line of an agent's output that is parsed.
	MaxEvent = 16 << 20

	maxTail   = 2 << 10
	maxDenied = 10
	cutNotice = "[cut to fit; the whole text is in the log]"
)

// Read says what an ended run's logs report, in memory that does not grow with them.
// ended is the time of the exit in the terminal's zone, which Codex's times are in.
func Read(kind run.Kind, stdout, stderr *io.SectionReader, ended time.Time) (run.Report, error) {
	report := run.Report{Silent: stdout.Size()+stderr.Size() == 0}
	var err error
	if report.Stderr, err = tail(stderr); err != nil {
		return report, err
	}
	switch kind {
	case run.Shell:
		report.Message, err = tail(stdout)
	case run.Custom:
		var head []byte
		head, err = io.ReadAll(io.LimitReader(stdout, MaxMessage+1))
		report.Message = string(head)
	case run.Codex:
		err = readCodex(stdout, &report, ended)
	case run.ClaudeCode:
		err = readClaude(stdout, &report)
	}
	report.Message, report.Error = fit(report.Message, MaxMessage), fit(report.Error, maxTail)
	return plausible(report), err
}

// deny keeps the first few refusals.
func deny(report *run.Report, action string) {
	if len(report.Denied) == maxDenied {
		action = "and more"
	}
	if len(report.Denied) <= maxDenied {
		report.Denied = append(report.Denied, action)
	}
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// fit measures text twice, since making it valid can make it longer or shorter.
func fit(text string, limit int) string {
	whole := len(text) <= limit
	if text = valid(text); whole && len(text) <= limit {
		return strings.TrimSpace(text)
	}
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(limit, len(text))], "")) + "\n" + cutNotice
}

func tail(log *io.SectionReader) (string, error) {
	from := max(0, log.Size()-maxTail)
	raw, err := io.ReadAll(io.NewSectionReader(log, from, maxTail))
	end := valid(string(raw))
	if from == 0 && len(end) <= maxTail {
		return strings.TrimSpace(end), err
	}
	end = strings.ToValidUTF8(end[max(0, len(end)-maxTail):], "")
	if _, wholeLines, _ := strings.Cut(end, "\n"); strings.TrimSpace(wholeLines) != "" {
		end = wholeLines
	}
	return cutNotice + "\n" + strings.TrimSpace(end), err
}

// eachLine skips lines over MaxEvent, which are tools' output, not results.
func eachLine(from io.Reader, use func(line []byte)) error {
	reader := bufio.NewReaderSize(from, 64<<10)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= MaxEvent {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if len(line) <= MaxEvent {
			use(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line = line[:0]
	}
}

// Describe turns one line of a run's stdout into text for a person; "" if it holds
// nothing of interest. The text may hold control codes.
func Describe(kind run.Kind, line []byte) string {
	switch {
	case !bytes.HasPrefix(line, []byte("{")):
	case kind == run.Codex:
		return describeCodex(line)
	case kind == run.ClaudeCode:
		return describeClaude(line)
	}
	return string(line)
}

// brief shortens a command or a path to one line.
func brief(text string) string {
	const width = 200
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return string(runes)
}

// phrase is wording by which a CLI's error is known.
type phrase struct {
	text  string
	class run.Class
}

func classOf(text string, phrases []phrase) run.Class {
	for _, p := range phrases {
		if strings.Contains(text, p.text) {
			return p.class
		}
	}
	return ""
}
