package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"agentsctl/deploy/testbed"
)

func newRoot() *cobra.Command { return new(app).root() }

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		eachCommand(child, visit)
	}
}

// invocation finds the arguments of each use of agentsctl in a script.
var invocation = regexp.MustCompile(`(?m)(?:^ *|\(|&& |bin/)agentsctl ([^|&<>#;)\n]*)`)

// word matches one argument, which keeps its quotes.
var word = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)

// parse does all that cobra does before it runs a command, and returns that command's path.
func parse(line string) (string, error) {
	cmd, args, err := newRoot().Find(word.FindAllString(line, -1))
	if err != nil {
		return "", err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return "", err
	}
	if cmd.Args == nil && cmd.HasSubCommands() {
		return "", fmt.Errorf("%s needs one of its commands", cmd.CommandPath())
	}
	return cmd.CommandPath(), errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryHelpTextEndsInExamplesOfItsCommandThatParse(t *testing.T) {
	eachCommand(newRoot(), func(cmd *cobra.Command) {
		var help strings.Builder
		cmd.SetOut(&help)
		if err := cmd.Help(); err != nil {
			t.Fatal(err)
		}
		_, last, has := strings.Cut(help.String(), "\n\nExamples:\n")
		if !has || last == "" {
			t.Errorf("the help of %s has no examples:\n%s", cmd.CommandPath(), &help)
		}
		for example := range strings.Lines(last) {
			found := invocation.FindStringSubmatch(example)
			if found == nil {
				t.Errorf("the help of %s ends in %q, which is no example", cmd.CommandPath(), example)
			} else if path, err := parse(found[1]); err != nil || !strings.HasPrefix(path+" ", cmd.CommandPath()+" ") {
				t.Errorf("the example %q of %s runs %q: %v", example, cmd.CommandPath(), path, err)
			}
		}
	})
}

func TestEveryCommandInTheManualParses(t *testing.T) {
	count := 0
	for _, block := range append(testbed.Blocks(t, "README.md", "sh"), testbed.Blocks(t, "docs/*.md", "sh")...) {
		for _, found := range invocation.FindAllStringSubmatch(block.Text, -1) {
			count++
			if _, err := parse(found[1]); err != nil {
				t.Errorf("%s: agentsctl %s: %v", block.Where, found[1], err)
			}
		}
	}
	if count < 15 {
		t.Errorf("only %d commands were found", count)
	}
}

func TestAWrongExampleDoesNotParse(t *testing.T) {
	for _, line := range []string{"pln list", "help nonsense", "help plan lst", "plan lst", "plan show", "plan list k3v9", "run plan.yaml --detatch", "plan move k3v9", "resource exec a --timeout soon -- true"} {
		if _, err := parse(line); err == nil {
			t.Errorf("%q parses", line)
		}
	}
}
