// Package document reads the YAML files that people write. It reports every
// problem with its file, its line and a suggestion, and never guesses.
package document

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentsctl/domain/fault"
)

// MaxBytes limits a file, both as written and with its aliases expanded.
const MaxBytes = 4 << 20

// maxProblems keeps the report on a file of the wrong kind readable.
const maxProblems = 10

// File is a file's name, as its author would recognise it, and its content.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

type problem struct {
	line int
	text string
}

type reader struct {
	lines    []string
	problems []problem
}

// Read parses file and hands its top value to visit, which reports problems
// through the values that it reads. The error is a fault.Invalid listing them.
func Read(file File, visit func(Value)) error {
	r := &reader{}
	if root := r.parse(file.Data); len(r.problems) == 0 {
		visit(r.value(root, "the file"))
	}
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var report []string
	for _, p := range slices.Compact(r.problems) {
		report = append(report, fmt.Sprintf("%s:%d: %s", file.Name, p.line, p.text))
	}
	if more := len(report) - maxProblems; more > 0 {
		report = append(report[:maxProblems], fmt.Sprintf("and %d more", more))
	}
	return fault.New(fault.Invalid, "%s", strings.Join(report, "\n"))
}

func (r *reader) fail(line int, text string) {
	r.problems = append(r.problems, problem{max(line, 1), text})
}

func (r *reader) parse(data []byte) *yaml.Node {
	if len(data) > MaxBytes {
		r.fail(lastLine(data[:MaxBytes]), "the file passes the limit of 4 MiB here; split it, or move long text into files that the steps read")
		return nil
	}
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		r.fail(lastLine(text), "this line is not UTF-8 text; save the file as UTF-8")
		return nil
	}
	if at := bytes.IndexFunc(text, isControl); at >= 0 {
		r.fail(lastLine(text[:at]), fmt.Sprintf("this line holds the control character %U; remove it, and save the file as UTF-8", bytes.Runes(text[at:])[0]))
		return nil
	}
	r.lines = strings.Split(string(text), "\n")

	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return r.withinLimit(root)
		case err != nil:
			r.syntaxError(err)
			return nil
		case isNull(next.Content[0]):
		case root != nil:
			r.fail(next.Line, "a second document starts here; remove the `---`, or move what follows to its own file")
			return nil
		default:
			root = next.Content[0]
		}
	}
}

func lastLine(text []byte) int { return bytes.Count(text, []byte("\n")) + 1 }

// isControl matches what YAML forbids, which its parser reports without a line.
func isControl(c rune) bool {
	return c < ' ' && c != '\t' && c != '\n' && c != '\r' || c >= 0x7f && c <= 0x9f && c != 0x85
}

var (
	syntaxLine    = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

func (r *reader) syntaxError(err error) {
	text, line := err.Error(), 1
	if match := syntaxLine.FindStringSubmatch(text); match != nil {
		line, _ = strconv.Atoi(match[1])
		text = text[len(match[0]):]
	}
	if match := unknownAnchor.FindStringSubmatch(text); match != nil {
		line = 1 + slices.IndexFunc(r.lines, func(l string) bool { return strings.Contains(l, "*"+match[1]) })
	}
	advice := "check the indentation here and just below, and put quotes around text that holds `: ` or starts with a symbol"
	// The parser names the line on which the enclosing value began, so the cause may be on a later line. Earlier lines are
	// searched last: a mistake there can turn a key into text, and so break the next key.
search:
	for step := range r.lines {
		i := (max(line, 1) - 1 + step) % len(r.lines)
		for _, slip := range slips {
			if near := i == line-1 || i == line; slip.pattern.MatchString(r.lines[i]) && (near || slip.anywhere) {
				line, advice = i+1, slip.advice
				break search
			}
		}
	}
	r.fail(line, "not valid YAML ("+text+"); "+advice)
}

const noBreakAdvice = "replace the no-break space, which comes of copying from a web page, with a plain one"

// slips are causes of syntax errors that are hard to see in an editor.
var slips = []struct {
	pattern *regexp.Regexp
	// anywhere marks a pattern that is hardly ever intended, so it is looked for far from the error too.
	anywhere bool
	advice   string
}{
	{regexp.MustCompile(`^ *\t`), false, "indent with plain spaces, not tabs"},
	{regexp.MustCompile(`^[ -]*(\w+:)?\x{a0}`), true, noBreakAdvice},
	{regexp.MustCompile("^```"), true, "remove the Markdown fence around the text"},
}

// withinLimit measures root with its aliases expanded, without expanding them.
func (r *reader) withinLimit(root *yaml.Node) *yaml.Node {
	if root == nil {
		// An empty file is more often a failed save than a request for all the defaults.
		r.fail(1, "the file is empty; write its settings, or `{}` for none")
		return nil
	}
	sizes := map[*yaml.Node]int{}
	var measure func(n *yaml.Node) int
	measure = func(n *yaml.Node) int {
		if n.Kind == yaml.AliasNode {
			size, closed := sizes[n.Alias]
			if !closed {
				r.fail(n.Line, "the alias *"+n.Value+" is inside its own anchor; point it at another")
			}
			return size
		}
		size := len(n.Value) + 1
		for _, child := range n.Content {
			size += measure(child)
			if len(r.problems) > 0 {
				break
			}
			if size > MaxBytes {
				r.fail(child.Line, "with its aliases expanded, the file passes the limit of 4 MiB here; repeat less through aliases")
				break
			}
		}
		if n.Anchor != "" {
			sizes[n] = size
		}
		return size
	}
	measure(root)
	return root
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
