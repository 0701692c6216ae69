package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// usage is the help template. The examples come last, so that they stay on the screen however long the rest is.
const usage = `Usage:
{{- if or .Args (not .HasAvailableSubCommands)}}
  {{.UseLine}}
{{- end}}
{{- if .HasAvailableSubCommands}}
  {{.CommandPath}} COMMAND [--help]

Commands:
{{- range .Commands}}{{if or .IsAvailableCommand (eq .Name "help")}}
  {{rpad .Name .NamePadding}} {{.Short}}
{{- end}}{{end}}
{{- end}}
{{- if .HasAvailableLocalFlags}}

Flags:
{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}
{{- end}}
{{- if .HasAvailableInheritedFlags}}

Global Flags:
{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}
{{- end}}

Examples:
{{.Example}}
`

func examples(lines string) string { return "  " + strings.ReplaceAll(lines, "\n", "\n  ") }

// addHelp lays out every help text, and gives cobra's own `help` command its examples.
func addHelp(root *cobra.Command) {
	root.SetUsageTemplate(usage)
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // It was just added.
	help.Args = func(_ *cobra.Command, args []string) error {
		if _, rest, err := root.Find(args); err != nil || len(rest) > 0 {
			return fmt.Errorf("there is no command %q", strings.Join(args, " "))
		}
		return nil
	}
	help.Long, help.Example = "", examples("agentsctl help run\nagentsctl help plan rollback")
}
