package cli

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"agentsctl/deploy/testbed"
)

// computed stands for a part of a string that is known only at run time.
const computed = "COMPUTED"

var (
	formatVerb = regexp.MustCompile(`%[-+#.\d\[\]]*[a-z]`)
	// A command ends at a line's end, at punctuation, or where a shell would end it.
	afterProgram = regexp.MustCompile("^agentsctl ((?:[^`\n|&<>#;:,()'.]|\\.\\S)*)")
	programName  = regexp.MustCompile(`(?:^|[^\w/-])(agentsctl) [\w-]`)
	// commandPosition matches what comes before a command, and seldom before the program's name in a sentence.
	commandPosition = regexp.MustCompile("(?:^|[`\n(:$&]) *$")
	inBackticks     = regexp.MustCompile("`([a-z]+ [^`:]+)`")
)

// notCommands are the strings that begin with the program's name, and are no command.
var notCommands = []string{"stat cache", "pack", "runner protocol", "cannot "}

// textOf returns the text of a string literal, or of a concatenation.
func textOf(expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(e.Value); err == nil {
			return formatVerb.ReplaceAllString(text, computed)
		}
	case *ast.BinaryExpr:
		if e.Op == token.ADD {
			return textOf(e.X) + textOf(e.Y)
		}
	}
	return computed
}

// eachString visits the strings of a Go file. The parts of a concatenation are also visited by themselves.
func eachString(path string, visit func(where token.Position, text string)) error {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if expr, ok := node.(ast.Expr); ok && textOf(expr) != computed {
			visit(files.Position(node.Pos()), textOf(expr))
		}
		return true
	})
	return nil
}

func subcommand(cmd *cobra.Command, name string) *cobra.Command {
	for _, child := range cmd.Commands() {
		if child.Name() == name {
			return child
		}
	}
	return nil
}

// commandsIn returns the words of each command that a text names, after `agentsctl` or in backticks without it.
func commandsIn(root *cobra.Command, text string) (commands [][]string) {
	for _, at := range programName.FindAllStringSubmatchIndex(text, -1) {
		line := afterProgram.FindStringSubmatch(text[at[2]:])[1]
		words := strings.Fields(line)
		if len(words) == 0 || slices.ContainsFunc(notCommands, func(start string) bool { return at[2] == 0 && strings.HasPrefix(line, start) }) {
			continue
		}
		if commandPosition.MatchString(text[:at[2]]) || subcommand(root, words[0]) != nil {
			commands = append(commands, words)
		}
	}
	for _, quoted := range inBackticks.FindAllStringSubmatch(text, -1) {
		if words := strings.Fields(quoted[1]); subcommand(root, words[0]) != nil {
			commands = append(commands, words)
		}
	}
	return commands
}

// checkWords returns an error if words name a subcommand or a flag that cmd lacks. Arguments may be missing, as they are when a
// sentence only mentions a command.
func checkWords(cmd *cobra.Command, words []string) error {
	if len(words) == 0 || words[0] == "--" {
		return nil
	}
	word, rest := words[0], words[1:]
	// Any word would pass for an argument, so a first word that is computed has to be a group's name.
	fits := func(child *cobra.Command) bool {
		return checkWords(child, rest) == nil && (cmd.HasParent() || child.HasSubCommands())
	}
	switch {
	case len(word) > 1 && word[0] == '-':
		cmd.InitDefaultHelpFlag()
		name, _, hasValue := strings.Cut(word[1:], "=")
		flag := cmd.Flags().Lookup(strings.TrimPrefix(name, "-"))
		if len(name) == 1 {
			flag = cmd.Flags().ShorthandLookup(name)
		} else if name[0] != '-' {
			flag = nil
		}
		if flag == nil {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), word)
		}
		if flag.NoOptDefVal == "" && !hasValue && len(rest) > 0 {
			rest = rest[1:]
		}
		return checkWords(cmd, rest)
	case !cmd.HasSubCommands():
		return checkWords(cmd, rest)
	case subcommand(cmd, word) != nil:
		return checkWords(subcommand(cmd, word), rest)
	case word == computed && slices.ContainsFunc(cmd.Commands(), fits):
		return nil
	}
	return fmt.Errorf("%s has no command that fits %q", cmd.CommandPath(), strings.Join(words, " "))
}

func TestEveryCommandThatAStringNamesExists(t *testing.T) {
	root, top, found := newRoot(), testbed.Repository("."), map[string]bool{}
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != top && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		return eachString(path, func(where token.Position, text string) {
			for _, words := range commandsIn(root, text) {
				found[where.String()] = true
				if err := checkWords(root, words); err != nil {
					t.Errorf("%s: %v", where, err)
				}
			}
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(found) < 150 {
		t.Errorf("only %d strings name a command", len(found))
	}
}

func TestAStringThatNamesNoRealCommandIsFound(t *testing.T) {
	root := newRoot()
	for source, wrong := range map[string]bool{
		`"first: agentsctl plan resume %[1]s --file FILE"`:   false,
		`"this agentsctl reads up to %d"`:                    false,
		"\"see `agentsctl --context %s cluster status`\"":    false,
		`"first: agentsctl plan unpause %s"`:                 true,
		`"first: agentsctl plans resume"`:                    true,
		`"or agentsctl server end"`:                          true,
		`"then: agentsctl plan resume " + id + " --fiel x"`:  true,
		`"agentsctl logs k3v9 -f\nagentsctl logs k3v9 -Z"`:   true,
		`"to undo that: agentsctl %s rollbak %s"`:            true,
		"\"see `agentsctl plan list` or `issue lst`\"":       true,
		"\"see `agentsctl --context %s cluster status -x`\"": true,
	} {
		expr, err := parser.ParseExpr(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.ContainsFunc(commandsIn(root, textOf(expr)), func(words []string) bool { return checkWords(root, words) != nil }); got != wrong {
			t.Errorf("%s: found wrong: %t", source, got)
		}
	}
}
