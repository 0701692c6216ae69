package config

import (
	"strings"

	"agentsctl/domain/document"
)

// ReadShell reads a `shell` setting: a program and its arguments, which no shell will parse.
func ReadShell(v document.Value) string {
	shell := strings.Join(strings.Fields(v.NonBlankText()), " ")
	if strings.ContainsAny(shell, `"'{}|;&<>$`) {
		v.Failf("`shell` is a program and its arguments, split at spaces, such as `bash -x`; it gets the script's file as one more, so leave out quotes and placeholders")
	}
	if strings.HasSuffix(shell, " -c") {
		v.Failf("`shell` gets the script as a file; remove the `-c`")
	}
	return shell
}
