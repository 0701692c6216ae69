package document

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// Value is one value in a file. Reading it as the wrong type records a problem
// and returns a zero, so a caller reads on and every problem is reported at once.
type Value struct {
	reader *reader
	node   *yaml.Node
	name   string
}

func (r *reader) value(node *yaml.Node, name string) Value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Value{r, node, name}
}

// Failf records a problem on the value's line.
func (v Value) Failf(format string, args ...any) {
	v.reader.fail(v.node.Line, fmt.Sprintf(format, args...))
}

// Check records an error, if there is one, as a problem on the value's line.
func (v Value) Check(err error) {
	if err != nil {
		v.reader.fail(v.node.Line, err.Error())
	}
}

// Valid reports whether the file has shown no problem so far. Checks that span several values call it first, so that one mistake
// gives one message.
func (v Value) Valid() bool { return len(v.reader.problems) == 0 }

// IsList reports whether the value is a sequence.
func (v Value) IsList() bool { return v.node.Kind == yaml.SequenceNode }

// IsScalar reports whether the value is a single word, number or text.
func (v Value) IsScalar() bool { return v.node.Kind == yaml.ScalarNode && !isNull(v.node) }

// Text returns any scalar as it was written, so `true` and `1.10` stay text.
func (v Value) Text() string {
	switch {
	case v.node.Kind != yaml.ScalarNode:
		v.Failf("%s must be text; if it starts with `[` or `{`, put it in quotes", v.name)
	case v.isTagged():
		v.Failf("%s starts with `!`, which YAML would drop as a tag; put the text in quotes", v.name)
	case strings.ContainsRune(v.node.Value, 0):
		v.Failf("%s holds a NUL character; remove it", v.name)
	default:
		return v.node.Value
	}
	return ""
}

// isTagged looks at the source too, because the parser keeps no trace of a lone
// `!`, and `run: ! grep x f` would silently mean its opposite.
func (v Value) isTagged() bool {
	if v.node.Style&yaml.TaggedStyle != 0 {
		return v.node.Tag != "!!str"
	}
	if v.node.Line > len(v.reader.lines) {
		return false
	}
	line, column := v.reader.lines[v.node.Line-1], 0
	if len(line) > maxTagSearch {
		return false // A generated one-line file: a search for each value would be quadratic.
	}
	for _, c := range line {
		column++
		if column == v.node.Column {
			return c == '!'
		}
	}
	return false
}

const maxTagSearch = 16 << 10

// NonBlankText is Text that must not be blank.
func (v Value) NonBlankText() string {
	before := len(v.reader.problems)
	text := v.Text()
	if len(v.reader.problems) == before && (strings.TrimSpace(text) == "" || isNull(v.node)) {
		v.Failf("%s is empty; give it a value, or remove it", v.name)
		return ""
	}
	return text
}

// Int returns a whole number from least to most.
func (v Value) Int(least, most int) int {
	n, err := strconv.Atoi(strings.TrimSpace(v.node.Value))
	if err != nil || n < least || n > most {
		v.Failf("%s cannot be %q; use a whole number from %d to %d", v.name, v.node.Value, least, most)
		return least
	}
	return n
}

// Dollars returns an amount of money, which may be written with a leading $.
func (v Value) Dollars() float64 {
	const most = 1e9
	amount, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(v.node.Value), "$"), 64)
	if err != nil || !(amount >= 0 && amount <= most) {
		v.Failf("%s cannot be %q; use an amount in US dollars, such as 25 or 1.50", v.name, v.node.Value)
		return 0
	}
	return amount
}

// Bool accepts the spellings of YAML 1.1 as well as true and false.
func (v Value) Bool() bool {
	switch strings.ToLower(v.node.Value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		v.Failf("%s cannot be %q; use true or false", v.name, v.node.Value)
	}
	return false
}

// Duration returns a positive length of time. A bare number is refused: it could
// be seconds or minutes.
func (v Value) Duration() time.Duration {
	text := strings.Join(strings.Fields(v.node.Value), "")
	d, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		v.Failf("%s cannot be %q; use a positive time with units, such as 90s, 30m, 1h30m or 14d", v.name, v.node.Value)
		return 0
	}
	return d
}

// Bytes returns a size such as 500MB or 2GiB.
func (v Value) Bytes() uint64 {
	size, err := humanize.ParseBytes(v.node.Value)
	if err != nil || strings.Contains(v.node.Value, ",") {
		v.Failf("%s cannot be %q; use a size such as 500MB or 2GiB", v.name, v.node.Value)
	}
	return size
}

// OneOf returns the value if it is among choices.
func OneOf[T ~string](v Value, choices ...T) T {
	got := T(v.NonBlankText())
	if got != "" && !slices.Contains(choices, got) {
		v.Failf("%s cannot be %q; %s", v.name, got, Suggest(got, choices))
	}
	return got
}

// Items returns the members of a list. An empty value is an empty list.
func (v Value) Items() []Value {
	if !v.IsList() {
		if !isNull(v.node) {
			v.Failf("%s must be a list; start each entry with `- `", v.name)
		}
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.reader.value(node, "an entry of "+v.name)
	}
	return items
}

// List reads each member of a list. A lone scalar is a list of one.
func List[T any](v Value, read func(Value) T) []T {
	if v.IsScalar() {
		return []T{read(v)}
	}
	var list []T
	for _, item := range v.Items() {
		list = append(list, read(item))
	}
	return list
}

// Entry is one pair of a mapping.
type Entry struct{ Key, Value Value }

// Entries returns a mapping's pairs, those merged with `<<` included. An empty
// value is an empty mapping.
func (v Value) Entries() []Entry {
	if v.node.Kind != yaml.MappingNode {
		if strings.Contains(v.node.Value, ":\u00a0") {
			v.Failf("%s must hold `key: value` lines; %s", v.name, noBreakAdvice)
		} else if !isNull(v.node) {
			v.Failf("%s must hold `key: value` lines, with a space after each colon", v.name)
		}
		return nil
	}
	var entries, merged []Entry
	firstLine := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.reader.value(pair[0], "a key of "+v.name)
		name := key.node.Value
		value := v.reader.value(pair[1], "`"+name+"`")
		if key.node.Tag == "!!merge" {
			merged = append(merged, value.merged()...)
		} else if line, repeated := firstLine[name]; repeated {
			key.Failf("`%s` is already set on line %d; keep one of the two", name, line)
		} else {
			firstLine[name] = key.node.Line
			entries = append(entries, Entry{key, value})
		}
	}
	for _, entry := range merged {
		if _, overridden := firstLine[entry.Key.node.Value]; !overridden {
			firstLine[entry.Key.node.Value] = entry.Key.node.Line
			entries = append(entries, entry)
		}
	}
	return entries
}

func (v Value) merged() []Entry {
	if !v.IsList() {
		return v.Entries()
	}
	var entries []Entry
	for _, item := range v.Items() {
		entries = append(entries, item.Entries()...)
	}
	return entries
}

// Fields maps each key that a mapping may have to the function that reads it.
type Fields map[string]func(Value)

// Read calls the function for each key present. Any other key is a problem,
// except one that starts with `x-`, which is a place to keep anchors.
func (v Value) Read(fields Fields) {
	for _, entry := range v.Entries() {
		key := entry.Key.Text()
		if read, known := fields[key]; known {
			read(entry.Value)
		} else if !strings.HasPrefix(key, "x-") {
			entry.Key.Failf("unknown key %q; %s", key, Suggest(key, slices.Collect(maps.Keys(fields))))
		}
	}
}
