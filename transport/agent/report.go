package agent

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"time"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/run"
)

const (
	// MaxMessage is how much of a final message is kept outside the log.
	MaxMessage = 64 << 10
	// MaxEvent is the longest line of an agent's output that is parsed.
	MaxEvent = 16 << 20

	maxTail   = 2 << 10
	cutNotice = "[cut to fit; the whole text is in the log]"
)

// Read builds a report from the logs of a run that has ended. Its memory use does not grow with the logs. ended is the time of
// the exit in the terminal's time zone, which matters if NeedsZone is true for the kind.
func Read(kind run.Kind, stdout, stderr *io.SectionReader, ended time.Time) (run.Report, error) {
	report := run.Report{Silent: stdout.Size()+stderr.Size() == 0}
	var err error
	report.Stderr, err = tail(stderr)
	if err != nil {
		return report, err
	}
	switch driver := drivers.For(kind); {
	case kind == run.Shell:
		report.Message, err = tail(stdout)
		report.Opening = strings.TrimSpace(opening(stdout) + "\n" + opening(stderr))
	case kind == run.Custom:
		var head []byte
		head, err = io.ReadAll(io.LimitReader(stdout, MaxMessage+1))
		report.Message = string(head)
	case driver.Exists():
		lines := func(yield func([]byte) bool) { err = eachLine(stdout, yield) }
		driver.Read(lines, &report, ended)
		if err == nil && report.Totals.Tokens()+report.Metered.Tokens() == 0 && driver.Meter != nil {
			report.Metered, err = meter(driver.Meter(), stdout)
		}
	}
	report.Remark = fit(report.Remark, MaxMessage)
	report.Message, report.Error = fit(report.Message, MaxMessage), fit(report.Error, maxTail)
	return plausible(report), err
}

func meter(meter drivers.Meter, stdout *io.SectionReader) (run.Usage, error) {
	err := eachLine(io.NewSectionReader(stdout, 0, stdout.Size()), func(line []byte) bool {
		meter.Event(line)
		return true
	})
	return meter.Used(), err
}

// NeedsZone reports whether Read has to know the time zone that a run of this kind had.
func NeedsZone(kind run.Kind) bool { return drivers.For(kind).NeedsZone }

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// fit makes text valid UTF-8 and cuts it to limit bytes, with a notice. It checks the length both before and after the first
// step, which can make the text longer or shorter.
func fit(text string, limit int) string {
	whole := len(text) <= limit
	text = valid(text)
	if whole && len(text) <= limit {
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

// opening returns the start of a log, as far as tail leaves that out. Where it can, it ends with a whole line.
func opening(log *io.SectionReader) string {
	raw, _ := io.ReadAll(io.NewSectionReader(log, 0, min(maxTail, max(0, log.Size()-maxTail)))) // Reading its tail reports any error.
	if end := bytes.LastIndexByte(raw, '\n'); end > 0 {
		raw = raw[:end]
	}
	return strings.ToValidUTF8(string(raw), "")
}

// eachLine calls use with each line. It skips lines longer than MaxEvent, which are tools' output and not results.
func eachLine(from io.Reader, use func(line []byte) (more bool)) error {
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
		if len(line) <= MaxEvent && !use(line) {
			return nil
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
	if driver := drivers.For(kind); driver.Exists() && bytes.HasPrefix(line, []byte("{")) {
		return driver.Describe(line)
	}
	return string(line)
}
