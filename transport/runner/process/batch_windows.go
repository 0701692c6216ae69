package process

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/sys/windows"
)

// npmLauncher matches the whole of a .cmd file as npm writes it, with its spaces evened
// out: one that has node run a script, or one that runs a program.
const npmLauncher = `^@ECHO off GOTO start :find_dp0 SET dp0=%~dp0 EXIT /b :start SETLOCAL CALL :find_dp0 (?:` +
	`IF EXIST "%dp0%\\node\.exe" \( SET "_prog=%dp0%\\node\.exe" \) ELSE \( SET "_prog=node" (?:SET PATHEXT=%PATHEXT:;\.JS;=;% )?\) ` +
	`endLocal & goto #_undefined_# 2>NUL \|\| title %COMSPEC% & (?:set PATHEXT=%PATHEXT:;\.JS;=;% & )?"%_prog%" "%dp0%\\([^"%]+)"` +
	`|"%dp0%\\([^"%]+\.exe)") %\*$`

// behindLauncher returns the command that one of npm's .cmd launchers would run. When that command is started directly, it gets
// every argument unchanged, and cmd.exe does not ask whether to end the batch job.
func behindLauncher(env []string, launcher string) (argv []string, known bool) {
	text, _ := os.ReadFile(launcher) // cmd.exe will say why it cannot be read.
	parts := regexp.MustCompile(npmLauncher).FindStringSubmatch(strings.Join(strings.Fields(string(text)), " "))
	if parts == nil {
		return nil, false
	}
	dir := filepath.Dir(launcher)
	argv = []string{filepath.Join(dir, parts[1]+parts[2])}
	if parts[1] == "" {
		return argv, true
	}
	node, err := Find(env, dir, `.\node.exe`)
	if err != nil {
		node, err = Find(env, dir, "node.exe")
	}
	return append([]string{node}, argv...), err == nil
}

// longestBatchLine is below cmd.exe's limit of 8,191 characters, to leave room for what a launcher adds.
const longestBatchLine = 7500

// batchLine has cmd.exe run a batch file, with no AutoRun command, no echo and no meaning for `!`.
func batchLine(file string, args []string) (program, line string, err error) {
	words := []string{`"` + file + `"`}
	for _, arg := range args {
		words = append(words, batchWord(arg))
	}
	for _, arg := range append([]string{file}, args...) {
		// cmd.exe expands % even inside quotes, and ends a command at a line break. An unpaired quote would
		// affect the following arguments.
		if strings.Contains(arg, "%") || strings.ContainsFunc(arg, unicode.IsControl) || strings.Count(arg, `"`)%2 == 1 {
			return "", "", fmt.Errorf("%q cannot be passed safely through cmd.exe to %s, since it holds %%, a control character or an unpaired quote; "+
				"leave that out, or name the program that the batch file starts", arg, filepath.Base(file))
		}
	}
	line = strings.Join(words, " ")
	if len(line) > longestBatchLine {
		return "", "", fmt.Errorf("the arguments of %s are too long for cmd.exe; name the program that the batch file starts", filepath.Base(file))
	}
	system, err := windows.GetSystemDirectory()
	return filepath.Join(system, "cmd.exe"), `cmd.exe /d /q /e:on /v:off /s /c "` + line + `"`, err
}

// batchWord quotes an argument for two parsers: cmd.exe, however often a batch file passes %* on, and then
// the program. Both toggle quoting at a bare quote, but only cmd.exe toggles it at \". So a bare quote is
// inserted wherever the next character needs the other state.
func batchWord(arg string) string {
	const operators = "&|<>^()"
	if arg != "" && !strings.ContainsAny(arg, operators+`" ,;=`) {
		return arg
	}
	word, forCmd, forProgram := `"`, true, true
	quote := func(with string) {
		word += strings.Repeat(`\`, len(word)-len(strings.TrimRight(word, `\`))) + with
		forCmd = !forCmd
	}
	for _, c := range arg {
		switch {
		case c == '"':
			quote(`\"`)
			continue
		case c == ' ' && !forProgram, strings.ContainsRune(operators, c) && !forCmd:
			quote(`"`)
			forProgram = !forProgram
		}
		word += string(c)
	}
	if forProgram {
		quote(`"`)
	}
	return word
}
