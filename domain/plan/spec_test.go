package plan_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

func parse(text string, edits ...func(*plan.Draft)) (plan.Spec, error) {
	draft := plan.Draft{File: document.File{Name: "p.yaml", Data: []byte(text)}, Dir: "/plans"}
	for _, edit := range edits {
		edit(&draft)
	}
	world := config.Default()
	world.Terminals["build1"], world.Terminals["build2"] = config.Terminal{SSH: "build1"}, config.Terminal{SSH: "build2"}
	world.Agents["script"] = config.Agent{Kind: "command", Command: []string{"agent.sh"}}
	isDir := func(path string) bool { return !strings.Contains(path, "missing") }
	return plan.Parse(draft, plan.World{Config: &world, IsDir: isDir, IsDirHere: isDir})
}

const cleanPlan = `name: café
source: ./app
args: {version: 1.10}
steps:
  - name: one
    run: true
    timeout: 1h30m
  - agent: codex
    prompt: |
      Use {{.version}}.
      Second line.
    retries: 2
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := parse(cleanPlan)
	if err != nil {
		t.Fatal(err)
	}
	steps := []plan.StepSpec{
		{Name: "one", Run: "true", Timeout: 90 * time.Minute},
		{Name: "step-2", Agent: "codex", Prompt: "Use {{.version}}.\nSecond line.\n", Retries: 2, OnFailure: plan.KeepWork},
	}
	if !reflect.DeepEqual(want.Steps, steps) || want.Settings.Args["version"] != "1.10" || want.Settings.Source.Dir != "/plans/app" || want.Terminal != "local" {
		t.Fatalf("the clean file gave %+v", want)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanPlan)
	if err != nil {
		t.Fatal(err)
	}
	swap := func(old, with string) string { return strings.ReplaceAll(cleanPlan, old, with) }
	for name, text := range map[string]string{
		"CRLF":               swap("\n", "\r\n"),
		"a BOM":              "\ufeff" + cleanPlan,
		"a BOM and CRLF":     "\ufeff# Saved by Notepad.\r\n" + swap("\n", "\r\n"),
		"UTF-16":             utf16,
		"comments":           "# A plan.\n" + swap("run: true", "run: true # Always works."),
		"document markers":   "---\n" + cleanPlan + "---\n",
		"no final newline":   strings.TrimSuffix(cleanPlan, "\n"),
		"spaces in a time":   swap("1h30m", "1h 30m"),
		"a quoted number":    swap("retries: 2", `retries: "2"`),
		"anchors and merges": "x-slow: &slow {timeout: 90m, run: never}\n" + swap("timeout: 1h30m", "<<: *slow"),
	} {
		if got, err := parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func aliasBomb() string {
	text := "x-0: &a0 [lol, lol, lol, lol, lol, lol, lol, lol, lol]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func TestAMistakeIsReportedWithItsLineAndARemedy(t *testing.T) {
	const step = "steps:\n  - run: x\n"
	for name, tc := range map[string]struct{ text, line, advice string }{
		"a mistyped key":                 {step + "    retrys: 2\n", "3", `did you mean "retries"?`},
		"a key like no other":            {"colour: red\n" + step, "1", "use one of: agent, allow, args"},
		"a repeated key":                 {step + "    run: y\n", "3", "already set on line 2"},
		"a time with no unit":            {step + "    timeout: 30\n", "3", "such as 90s, 30m"},
		"negative retries":               {step + "    retries: -1\n", "3", "from 0 to 100"},
		"an unknown agent":               {"steps:\n  - agent: codx\n    prompt: x\n", "2", `did you mean "codex"?`},
		"an unknown terminal":            {"terminal: biuld1\n" + step, "1", `did you mean "build1"?`},
		"an unknown argument":            {"args: {module: x}\nsteps:\n  - {agent: codex, prompt: '{{.modul}}'}\n", "3", "did you mean {{.module}}?"},
		"two arguments in one":           {"args:\n  a-b: 1\n  a_b: 2\n" + step, "3", "both set $ARG_A_B"},
		"run and prompt":                 {step + "    prompt: y\n", "2", "split this one in two"},
		"a prompt with no agent":         {"steps:\n  - prompt: y\n", "2", "add `agent: codex`"},
		"an empty command":               {"steps:\n  - run:\n", "2", "give it a value"},
		"a repeated name":                {"steps:\n  - {name: a, run: x}\n  - {name: a, run: y}\n", "3", "its own name"},
		"no steps":                       {"name: x\n", "1", "add `steps:`"},
		"an empty file":                  {"", "1", "the file is empty"},
		"a Markdown fence":               {"```yaml\n" + step + "```\n", "1", "Markdown fence"},
		"a no-break space":               {step + "    name: a\n    verify:\u00a0y\n    retries: 1\n", "4", "no-break space"},
		"one that breaks a later line":   {"name:\u00a0x\n\n# What to do.\n" + step, "1", "no-break space"},
		"one that makes a key text":      {step + "budget:\n  time:\u00a01h\n", "4", "no-break space"},
		"a step that is only text":       {"steps:\n  - make test\n", "2", "`key: value`"},
		"a test in brackets":             {"steps:\n  - run: [ -f x ]\n", "2", "put it in quotes"},
		"a negated command":              {"steps:\n  - run: ! grep x f\n", "2", "put the text in quotes"},
		"a colon in a command":           {"steps:\n  - run: echo a: b\n", "2", "put quotes around"},
		"a tab":                          {"steps:\n  - run: x\n\tname: y\n", "3", "plain spaces"},
		"Latin-1":                        {step + "    name: caf\xe9\n", "3", "save the file as UTF-8"},
		"a NUL":                          {step + "\x00", "3", "control character"},
		"an escaped NUL":                 {"steps:\n  - run: \"a\\0b\"\n", "2", "NUL"},
		"two documents":                  {step + "---\n" + step, "3", "its own file"},
		"an alias with no anchor":        {step + "    name: *nowhere\n", "3", "unknown anchor"},
		"an alias of itself":             {"steps: &s\n  - *s\n", "2", "inside its own anchor"},
		"a missing source":               {"source: ./missing\n" + step, "1", "/plans/missing is not a directory"},
		"a missing source to upload":     {"source: ./missing\nterminal: build1\n" + step, "1", "/plans/missing is not a directory"},
		"an unknown mirror":              {"mirror: [build1, biuld2]\n" + step, "1", `did you mean "build2"?`},
		"a mirror on its own terminal":   {"mirror: build1\nterminal: build1\n" + step, "1", "name another terminal"},
		"a mirror of nothing":            {"mirror: build1\ncheckpoint: false\n" + step, "1", "remove one of the two"},
		"a drive on this machine":        {"source: C:/src\n" + step, "1", "name the terminal that has it"},
		"a password with a bare percent": {"source: https://u:hunter2%@example.com/r.git\n" + step, "1", "credential helper"},
		"a password with a slash":        {"source: https://u:hunter2/x@example.com/r.git\n" + step, "1", "credential helper"},
		"a password behind a helper":     {"source: https::https://u:hunter2@example.com/r.git\n" + step, "1", "credential helper"},
		"a password in a URL":            {"source: https://u:hunter2@example.com/r.git\n" + step, "1", "credential helper"},
		"a broken pattern":               {"checkpoint: {exclude: ['a[']}\n" + step, "1", "close each `[`"},
		"a pattern that matches nothing": {"protect: [./docs]\n" + step, "1", "matches nothing"},
		"a budget with no unit":          {"budget: {time: 4}\n" + step, "1", "with units"},
		"a budget of nothing":            {"budget: {tokens: 0}\n" + step, "1", "whole number from 1"},
		"a budget that is not known":     {"budget: {token: 5}\n" + step, "1", `did you mean "tokens"`},
		"a goal and steps":               {"agent: codex\ngoal: Do it.\n" + step, "2", "either `steps`, or a `goal`"},
		"a goal with no agent":           {"goal: Do it.\n", "1", "needs an agent"},
		"a container":                    {step + "    container: a b\n", "3", "a resource's name"},
		"too many steps":                 {"steps:\n" + strings.Repeat("- run: x\n", plan.MaxSteps+1), "10002", "limit of 10,000 steps"},
		"too long a prompt":              {"steps:\n  - agent: codex\n    prompt: " + strings.Repeat("x", run.MaxPrompt+1), "3", "limit of 1 MiB"},
		"a prompt that grows":            {"args: {a: " + strings.Repeat("x", 1e5) + "}\nsteps:\n  - {agent: codex, prompt: '" + strings.Repeat("{{.a}}", 11) + "'}", "3", "limit of 1 MiB"},
		"too large a file":               {step + "#" + strings.Repeat("x", document.MaxBytes), "3", "limit of 4 MiB"},
		"aliases that explode":           {aliasBomb() + step, "7", "limit of 4 MiB"},
	} {
		_, err := parse(tc.text)
		if !fault.Is(err, fault.Invalid) {
			t.Errorf("%s: got %v", name, err)
			continue
		}
		got := err.Error()
		if !strings.HasPrefix(got, "p.yaml:"+tc.line+": ") || !strings.Contains(got, tc.advice) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: want one message, on line %s, with %q; got:\n%s", name, tc.line, tc.advice, got)
		}
	}
}

func TestAFileAtEachLimitIsAccepted(t *testing.T) {
	spec, err := parse("steps:\n" + strings.Repeat("- run: x\n", plan.MaxSteps-1) + "- agent: codex\n  prompt: " + strings.Repeat("x", run.MaxPrompt))
	if err != nil || len(spec.Steps) != plan.MaxSteps {
		t.Errorf("got %d steps, %v", len(spec.Steps), err)
	}
}

func TestKindsOfSource(t *testing.T) {
	for text, want := range map[string]config.Source{
		"app":                       {Dir: "/plans/app"},
		"../a:b":                    {Dir: "/a:b"},
		"/srv/app":                  {Dir: "/srv/app"},
		"~/app":                     {Dir: "~/app"},
		"https://example.com/r.git": {URL: "https://example.com/r.git"},
		"git@example.com:r.git":     {URL: "git@example.com:r.git"},
	} {
		want.InFile = text
		if spec, err := parse("source: " + text + "\nsteps: [{run: x}]"); err != nil || spec.Settings.Source != want {
			t.Errorf("%s: got %+v, %v", text, spec.Settings.Source, err)
		}
	}
}

func TestADriveIsADirectoryOnATerminal(t *testing.T) {
	for text, want := range map[string]string{`C:\src\my app`: "C:/src/my app", "d:/src": "d:/src", `~\src`: "~/src"} {
		spec, err := parse("terminal: build1\nsource: " + text + "\nsteps: [{run: x}]")
		if err != nil || spec.Settings.Source != (config.Source{InFile: text, Dir: want}) {
			t.Errorf("%s: got %+v, %v", text, spec.Settings.Source, err)
		}
	}
}

func TestAMistypedArgumentDoesNotLeaveTheDefaultInForce(t *testing.T) {
	_, err := parse(cleanPlan, func(d *plan.Draft) { d.Args = map[string]string{"versionn": "2"} })
	if err == nil || !strings.Contains(err.Error(), `did you mean "version"?`) {
		t.Errorf("got %v", err)
	}
}
