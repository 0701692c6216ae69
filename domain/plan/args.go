package plan

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/document"
	"agentsctl/domain/fault"
)

// maxArg keeps an argument within what Linux allows one environment variable.
const maxArg = 100 << 10

const argName = `[A-Za-z_][A-Za-z0-9_-]*`

var argNamePattern = regexp.MustCompile(`^` + argName + `$`)

func argVariable(name string) string {
	return "ARG_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func argEnv(args map[string]string) []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(args)) {
		env = append(env, argVariable(name)+"="+args[name])
	}
	return env
}

// argProblem returns what is wrong with an argument, and records its variable in taken.
func argProblem(name, value string, taken map[string]string) string {
	other, clash := taken[argVariable(name)]
	taken[argVariable(name)] = name
	switch {
	case !argNamePattern.MatchString(name):
		return "is not a usable name; use letters, digits, `_` and `-`"
	case clash:
		return "and " + other + " would both set $" + argVariable(name) + "; rename one"
	case len(value) > maxArg:
		return "passes the limit of 100 KiB; put the text in a file of the source"
	case strings.ContainsRune(value, 0):
		return "holds a NUL character; remove it"
	}
	return ""
}

func readArgs(v document.Value) map[string]string {
	args, taken := map[string]string{}, map[string]string{}
	for _, entry := range v.Entries() {
		name, value := entry.Key.Text(), entry.Value.Text()
		if problem := argProblem(name, value, taken); problem != "" {
			entry.Key.Failf("the argument %q %s", name, problem)
		}
		args[name] = value
	}
	return args
}

func checkGivenArgs(given map[string]string) error {
	taken := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if problem := argProblem(name, given[name], taken); problem != "" {
			return fault.New(fault.Invalid, "--arg %q %s", name, problem)
		}
	}
	return nil
}

// checkArgTypos reports an --arg that looks like a misspelling of a declared argument, whose default would then silently be used.
func checkArgTypos(top document.Value, declared map[string]string, draft Draft) {
	for name := range draft.Args {
		if _, ok := declared[name]; ok {
			continue
		}
		near, ok := document.Nearest(name, slices.Collect(maps.Keys(declared)))
		mention := regexp.MustCompile(`(\.` + name + `\s*\}\}|` + argVariable(name) + `\b)`)
		if ok && (argVariable(near) == argVariable(name) || !mention.Match(bytes.ReplaceAll(draft.File.Data, []byte{0}, nil))) {
			top.Failf("the plan has no use for --arg %s; did you mean %q?", name, near)
		}
	}
}
