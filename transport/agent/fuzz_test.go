package agent_test

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/agent"
)

func FuzzRead(f *testing.F) {
	files, _ := filepath.Glob("testdata/*/*.jsonl")
	for _, file := range files {
		stdout, _ := os.ReadFile(file)
		stderr, _ := os.ReadFile(strings.TrimSuffix(file, "jsonl") + "stderr")
		f.Add(string(stdout), string(stderr))
	}
	for _, stdout := range []string{
		`{"type":"thread.started","thread_id":"--last"}`,
		`{"type":"system","subtype":"init","session_id":"a\u0000b"}`,
		`{"type":"thread.started","thread_id":"` + strings.Repeat("a", 300) + `"}`,
		`{"type":"turn.failed","error":{"message":"hit your usage limit, try again at Dec 31st, 9999 11:59 PM"}}`,
		`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1798201559000}}`,
		`{"type":"turn.completed","usage":{"input_tokens":9223372036854775807,"cached_input_tokens":-1,"output_tokens":1}}`,
		`{"type":"result","total_cost_usd":1e308,"modelUsage":{"m":{"inputTokens":-5}}}`,
		`{"type":"result","total_cost_usd":-1}`,
		`{"type":"usage","used":{"input_tokens":9223372036854775807,"output_tokens":-1,"cost_usd":1e308}}`,
		strings.Repeat(`{"type":"item.completed","item":{"status":"declined","command":"ls"}}`+"\n", 12),
	} {
		f.Add(stdout, "")
	}
	f.Fuzz(func(t *testing.T, stdout, stderr string) {
		for _, kind := range append(drivers.Kinds(), run.Shell, run.Custom) {
			report := read(t, kind, stdout, stderr)
			expectUsable(t, kind, report)
			if !kind.HasThreads() || report.Silent {
				continue
			}
			if noisy := read(t, kind, "noise\n"+strings.ReplaceAll(stdout, "\n", "\n{\"type\":\"new\"}\n"), stderr); !reflect.DeepEqual(noisy, report) {
				t.Errorf("%s: unknown lines changed %+v to %+v", kind, report, noisy)
			}
			for line := range strings.Lines(stdout) {
				if text := agent.Describe(kind, []byte(line)); line[0] != '{' && text != line || len(text) > 3*len(line)+100 {
					t.Errorf("%s: %q is described as %q", kind, line, text)
				}
			}
		}
	})
}

// expectUsable checks what the controller does with a report: it stores it, adds it up, and passes its thread as an argument.
func expectUsable(t *testing.T, kind run.Kind, report run.Report) {
	t.Helper()
	const notice = 100
	for _, text := range append([]string{report.Error, report.Stderr}, report.Denied...) {
		if !utf8.ValidString(text) || len(text) > 2<<10+notice {
			t.Errorf("%s: a text of %d bytes: %.80q", kind, len(text), text)
		}
	}
	if !utf8.ValidString(report.Message) || len(report.Message) > agent.MaxMessage+notice || len(report.Denied) > 11 {
		t.Errorf("%s: a message of %d bytes, and %d denials", kind, len(report.Message), len(report.Denied))
	}
	if strings.HasPrefix(report.Thread, "-") || strings.ContainsFunc(report.Thread, unicode.IsControl) || len(report.Thread) > 256 {
		t.Errorf("%s: the thread %q", kind, report.Thread)
	}
	if report.Finished && report.Class != "" {
		t.Errorf("%s: it finished, and failed as %s", kind, report.Class)
	}
	for range 10 {
		report.Totals = report.Totals.Plus(report.Totals).Plus(report.Metered)
		if u := report.Totals; min(u.InputTokens, u.CachedTokens, u.OutputTokens, u.Tokens()) < 0 || u.KnownCost() < 0 {
			t.Fatalf("%s: a sum of its totals is %+v, for $%v", kind, u, u.KnownCost())
		}
	}
	if _, err := json.Marshal(report); err != nil {
		t.Errorf("%s: it cannot be stored: %v", kind, err)
	}
}

func TestTextThatIsNotUTF8StaysWithinTheLimits(t *testing.T) {
	for _, size := range []int{2 << 10, agent.MaxMessage, 2 * agent.MaxMessage} {
		text := strings.Repeat("a\xff", size/2)
		for _, kind := range []run.Kind{run.Shell, run.Custom} {
			expectUsable(t, kind, read(t, kind, text, text))
		}
	}
}

// atEnd is a log that notes how much memory is in use when its last byte is read.
type atEnd struct {
	*strings.Reader
	inUse uint64
}

func (l *atEnd) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) >= l.Size() {
		l.inUse = heapInUse()
	}
	return l.Reader.ReadAt(p, offset)
}

func heapInUse() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestMemoryDoesNotGrowWithDenials(t *testing.T) {
	for kind, line := range map[run.Kind]string{
		drivers.Codex:      `{"type":"item.completed","item":{"status":"declined","changes":[{"path":"` + strings.Repeat("a", 200) + `"}]}}`,
		drivers.ClaudeCode: `{"type":"result","permission_denials":[{"tool_name":"` + strings.Repeat("a", 200) + `"}]}`,
	} {
		log := &atEnd{Reader: strings.NewReader(strings.Repeat(line+"\n", 5000))}
		before := heapInUse()
		report, err := agent.Read(kind, io.NewSectionReader(log, 0, log.Size()), io.NewSectionReader(log, 0, 0), ended)
		if err != nil || len(report.Denied) != 11 || report.Denied[10] != "and more" || log.inUse > before+512<<10 {
			t.Errorf("%s: %v; %d denials, and memory went from %d to %d", kind, err, len(report.Denied), before, log.inUse)
		}
	}
}
