package runner_test

import (
	_ "embed" // For the launchers.
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
	"agentsctl/transport/runner"
)

// As npm's cmd-shim 8 writes them, for node_modules\a\bin\a.js and node_modules\a\bin\b.exe.
var (
	//go:embed testdata/npm-script.cmd
	npmScript string
	//go:embed testdata/npm-program.cmd
	npmProgram string
)

// tools is a directory that is a run's whole PATH.
type tools struct {
	*link
	bin  string
	runs int
}

func newTools(t *testing.T) *tools {
	l := open(t)
	return &tools{link: l, bin: filepath.Join(t.TempDir(), "it's (my) tools")}
}

func (b *tools) file(name, text string) string {
	path := filepath.Join(b.bin, name)
	must(b.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(b.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// program makes one that reports how it was started.
func (b *tools) program(name string) string {
	content, err := os.ReadFile(b.self)
	must(b.t, err)
	return b.file(name, string(content))
}

func (b *tools) run(command run.Command, env map[string]string) (seen sighting, exit run.Exit) {
	b.t.Helper()
	b.runs++
	launch := b.script(b.marked(b.runs), "")
	command.Timeout, launch.Run.Kind = patience, command.Kind
	report := filepath.Join(b.root, launch.Run.Dir()+".json")
	launch.Command, launch.Env.Extra = command, map[string]string{"pAtH": b.bin, "SEEN": report}
	for name, value := range env {
		launch.Env.Extra[name] = value
	}
	b.start(launch)
	exit = b.expect(run.Exited)(b.Await(b.ctx, launch.Run)).Exit
	if text, err := os.ReadFile(report); err == nil {
		must(b.t, json.Unmarshal(text, &seen))
	}
	return seen, exit
}

func agent(argv ...string) run.Command {
	return run.Command{Kind: run.Custom, Program: argv, Input: "the prompt"}
}

var (
	// throughCmd are arguments that even cmd.exe must pass on.
	throughCmd = []string{
		`model_reasoning_effort="high"`, "", "two words", `a&b|c^d<e>f(g)`, `x="a & echo >hacked b" | y`, `""`, `"^"`, `"a b"&" c"`,
		`C:\dir with space\`, `back\"slash\\" \`, "!OS!", "a,b;c", "it's", `*'\`, "世界",
	}
	beyondCmd = []string{"%OS%", "100%", "two\nlines", `5" & echo >hacked`, strings.Repeat("long", 2100)}
)

func TestNpmsLaunchersGetAnyArgumentUnchanged(t *testing.T) {
	b, args := newTools(t), slices.Concat(throughCmd, beyondCmd)
	b.file("codex", "#!/bin/sh\n")
	b.file("codex.cmd", npmScript)
	b.file("claude.cmd", npmProgram)
	for launcher, first := range map[string][]string{
		"codex":  {b.program("node.exe"), filepath.Join(b.bin, `node_modules\a\bin\a.js`)},
		"claude": {b.program(`node_modules\a\bin\b.exe`)},
	} {
		seen, exit := b.run(agent(append([]string{launcher}, args...)...), nil)
		if !slices.Equal(seen.Args, slices.Concat(first, args)) || seen.Input != "the prompt" || exit.Code != 0 {
			t.Errorf("%s: got %.60q, %q and %+v", launcher, seen.Args, seen.Input, exit)
		}
	}
}

func TestAnotherBatchFileGetsItsArgumentsUnchangedOrIsRefused(t *testing.T) {
	b := newTools(t)
	b.file("agent.bat", `@"`+b.program("real.exe")+`" %*`+"\r\n")
	for _, arg := range throughCmd {
		seen, exit := b.run(agent("agent", arg, "& last"), nil)
		if len(seen.Args) == 0 || !slices.Equal(seen.Args[1:], []string{arg, "& last"}) || seen.Input != "the prompt" || exit.Code != 0 {
			t.Errorf("%s: got %q, %q and %+v", arg, seen.Args, seen.Input, exit)
		}
	}
	for _, arg := range beyondCmd {
		if seen, exit := b.run(agent("agent", arg), nil); seen.Args != nil || !strings.Contains(exit.StartError, "name the program that the batch file starts") {
			t.Errorf("%.20q: got %q and %+v", arg, seen.Args, exit)
		}
	}
	if left, _ := os.ReadDir(b.path("")); len(left) > 0 {
		t.Errorf("an argument was run, and made %v", left)
	}
}

func TestAProgramIsFoundByTheRunsPathAndNeverInItsSandbox(t *testing.T) {
	b := newTools(t)
	b.file("both.cmd", "@exit 7\r\n")
	b.program("both.exe")
	b.write("planted.cmd", "@exit 9\r\n")
	for _, c := range []struct {
		program, extensions string
		code                int
	}{{"both", ".EXE;.CMD", 0}, {"BOTH", ".JS;.CMD;.EXE", 7}, {"both.cmd", ".EXE", 7}, {"planted", ".CMD", 127}, {`.\planted`, ".CMD", 9}} {
		_, exit := b.run(agent(c.program), map[string]string{"PathExt": c.extensions, "pAtH": ".;" + b.bin})
		if exit.Code != c.code || strings.Contains(exit.StartError, "install it on the terminal") != (c.code == 127) {
			t.Errorf("%+v: got %+v", c, exit)
		}
	}
}

func TestNamesOfVariablesIgnoreCase(t *testing.T) {
	b := newTools(t)
	launch := b.script(b.marked(1), "")
	launch.Command.Kind, launch.Command.Program = run.Custom, []string{b.program("agent.exe")}
	launch.Env = runner.Environment{
		Base: []string{"mixed=base", "Secret=hunter2", "git_dir=elsewhere"}, Without: []string{"SECRET"},
		Extra: map[string]string{"MIXED": "extra", "SEEN": b.path("seen")},
	}
	b.start(launch)
	b.expect(run.Exited)(b.Await(b.ctx, launch.Run))
	if seen := b.read("seen"); !strings.Contains(seen, `"MIXED=extra"`) || strings.Contains(seen, "=base") || strings.Contains(seen, "hunter2") || strings.Contains(seen, "elsewhere") {
		t.Errorf("got %s", seen)
	}
}

func TestAStrictScriptStopsAtItsFirstFailure(t *testing.T) {
	b := newTools(t)
	for text, code := range map[string]int{
		"no-such-program\necho checked":                      9009,
		"if 1==1 (\n  no-such-program\n)\necho checked":      9009,
		"for %%n in (1 2) do (\n  echo %%n\n)\necho checked": 0,
	} {
		if _, exit := b.run(run.Command{Kind: run.Shell, Input: text, Strict: true}, map[string]string{"AGENTS_SHELL": "cmd"}); exit.Code != code {
			t.Errorf("%q: got %+v, want the code %d", text, exit, code)
		}
	}
	b.program("sh.exe")
	for shell, want := range map[string]string{"": pipefail + "set -e; ", "/bin/sh": "false"} {
		command := run.Command{Kind: run.Shell, Input: "false", Shell: shell, Strict: true}
		if seen, exit := b.run(command, map[string]string{"AGENTS_SHELL": "sh"}); !strings.HasPrefix(seen.Script, want) {
			t.Errorf("the shell %q: got %q and %+v", shell, seen.Script, exit)
		}
	}
}

// pipefail begins a strict script, and an agent's command line.
const pipefail = "(set -o pipefail) 2>/dev/null && set -o pipefail; "

func TestAScriptReachesTheTerminalsShellAsItWasWritten(t *testing.T) {
	const text = `echo "it's" 100% ^ $HOME 世界` + "\nnext"
	b := newTools(t)
	step, line := run.Command{Kind: run.Shell, Input: text}, agent("/bin/sh", "-c", text)
	if _, exit := b.run(step, map[string]string{"AGENTS_SHELL": "sh"}); !strings.Contains(exit.StartError, "Git for Windows") {
		t.Errorf("with no sh: got %+v", exit)
	}
	if _, exit := b.run(run.Command{Kind: run.Shell, Input: "if %OS%==Windows_NT exit 4"}, map[string]string{"AGENTS_SHELL": ""}); exit.Code != 4 {
		t.Errorf("cmd.exe in its place: got %+v", exit)
	}

	git, sh := b.file(`Git\cmd\git.exe`, ""), b.program(`Git\bin\sh.exe`)
	withGit := map[string]string{"AGENTS_SHELL": "", "pAtH": filepath.Dir(git)}
	long := run.Command{Kind: run.Shell, Input: strings.Repeat("#", 70<<10)}
	for _, c := range []struct {
		command       run.Command
		script, input string
	}{{step, text, ""}, {line, pipefail + text, "the prompt"}, {long, long.Input, ""}} {
		if seen, exit := b.run(c.command, withGit); len(seen.Args) != 2 || seen.Args[0] != sh || seen.Script != c.script || seen.Input != c.input {
			t.Errorf("Git's sh: got %q, %.60q, %q and %+v", seen.Args, seen.Script, seen.Input, exit)
		}
	}

	b.program("pwsh.exe")
	if seen, exit := b.run(step, map[string]string{"AGENTS_SHELL": "pwsh"}); !slices.Contains(seen.Args, "-File") || !strings.HasPrefix(seen.Script, "\ufeff"+text+"\n") {
		t.Errorf("PowerShell: got %q, %q and %+v", seen.Args, seen.Script, exit)
	}
}
