package terminal

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf16"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
)

// listVariables prints in UTF-16, whatever the code page, and means the same in each shell.
const listVariables = "cmd /d /u /c set"

func describeWindows(ask func(line string) ([]byte, error), login shell) (system, error) {
	line := listVariables
	if login == posix {
		line = "MSYS2_ARG_CONV_EXCL='*' " + line // Otherwise Git's bash would treat /d as a path.
	}
	output, err := ask(line)
	if err != nil {
		return system{}, err
	}
	// A 32-bit shell sees x86 in PROCESSOR_ARCHITECTURE, and the real architecture in PROCESSOR_ARCHITEW6432.
	arch := cmp.Or(wideVariable(output, "PROCESSOR_ARCHITEW6432"), wideVariable(output, "PROCESSOR_ARCHITECTURE"))
	home := strings.ReplaceAll(wideVariable(output, "USERPROFILE"), `\`, "/")
	if arch == "" || !config.OnDrive(home) { // The output is not shown, since variables hold secrets.
		return system{}, fault.New(fault.Refused, "it seems to run Windows, but `%s` there lists no PROCESSOR_ARCHITECTURE, or no USERPROFILE on a drive; "+
			"try that by ssh, and see that System32 is on the PATH", line)
	}
	arch = strings.ToLower(arch)
	return system{platform: "windows-" + cmp.Or(map[string]string{"x86": "386"}[arch], arch), home: home, shell: login}, nil
}

// wideVariable returns a variable's value from a UTF-16 list. It searches for the name as bytes, since start-up files may print
// an odd number of bytes before the list.
func wideVariable(list []byte, name string) string {
	var label []byte
	for _, c := range []byte("\n" + name + "=") {
		label = append(label, c, 0)
	}
	_, rest, _ := bytes.Cut(list, label)
	var value []uint16
	for ; len(rest) >= 2 && !bytes.HasPrefix(rest, []byte{'\r', 0}); rest = rest[2:] {
		value = append(value, uint16(rest[0])|uint16(rest[1])<<8)
	}
	return string(utf16.Decode(value))
}
