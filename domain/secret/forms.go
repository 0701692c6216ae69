package secret

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

const (
	// shortestLine is the length below which a line of a longer secret is not masked by itself.
	shortestLine = 6
	// shortestEncoded is the length below which a value's base64 would be found in unrelated text.
	shortestEncoded = 8
)

// formsOf returns each way in which a program is likely to print a value.
func formsOf(value string) (forms []string) {
	value = strings.TrimSpace(value)
	if value == "" {
		return nil
	}
	lines, complete := linesOf(value)
	// If its lines cover the value, no form holds a line end, and so a finished line of output never has to wait.
	if !complete {
		forms = append(forms, value, strings.ReplaceAll(value, "\n", "\r\n"))
	}
	forms = append(forms, lines...)
	for _, text := range append(lines, value) {
		for _, style := range jsonStyles {
			// An agent's event escapes a tool's output once more.
			once := escape(text, style)
			forms = append(forms, once, escape(once, jsonStyles[0]))
		}
		for _, quoted := range shellForms(text) {
			forms = append(forms, quoted, escape(quoted, jsonStyles[0]))
		}
	}
	return slices.Concat(forms, urlForms(value), base64Forms(value))
}

// shellForms returns a text as bash prints it for `set -x`, `export -p` and `printf %q`, without the quotes around it.
func shellForms(text string) []string {
	if strings.ContainsAny(text, "\r\n") {
		return []string{withEscapes(text)}
	}
	bare := withBackslashes(text, " !\"$&'()*,;<>?[\\]^`{|}") // A # or a ~ gets a backslash only at the start.
	return []string{strings.ReplaceAll(text, "'", `'\''`), withBackslashes(text, "\"$\\`"), bare, withEscapes(text)}
}

func withBackslashes(text, special string) string {
	var quoted strings.Builder
	for _, c := range text {
		if strings.ContainsRune(special, c) {
			quoted.WriteByte('\\')
		}
		quoted.WriteRune(c)
	}
	return quoted.String()
}

// withEscapes returns a text as it stands within $'...', where the locale is C.
func withEscapes(text string) string {
	const brief, letters = "'\\\t\n\r", `'\tnr`
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if i := strings.IndexByte(brief, b); i >= 0 {
			quoted.Write([]byte{'\\', letters[i]})
		} else if b < ' ' || b >= unicode.MaxASCII {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return quoted.String()
}

// urlForms returns a value as it is encoded for a form, and as Go, JavaScript and Python encode it for another part of a URL.
func urlForms(value string) []string {
	query := url.QueryEscape(value)
	forms := []string{query}
	for _, kept := range []string{"", "!'()*", "/"} {
		form := strings.ReplaceAll(query, "+", "%20")
		for _, c := range kept {
			form = strings.ReplaceAll(form, url.QueryEscape(string(c)), string(c))
		}
		forms = append(forms, form)
	}
	return forms
}

// linesOf returns the lines of a value that can be masked by themselves, and whether the others are only punctuation.
func linesOf(value string) (lines []string, complete bool) {
	complete = true
	for line := range strings.FieldsFuncSeq(value, func(c rune) bool { return c == '\n' || c == '\r' }) {
		line = strings.TrimSpace(line)
		if len(line) >= shortestLine {
			lines = append(lines, line)
		} else if strings.ContainsFunc(line, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }) {
			complete = false
		}
	}
	return lines, complete && len(lines) > 0
}

// jsonStyle says which characters an encoder escapes although it need not.
type jsonStyle func(rune) bool

// jsonStyles are those of JavaScript and Rust, of Go, of Python, and of PHP.
var jsonStyles = []jsonStyle{
	func(rune) bool { return false },
	func(c rune) bool { return strings.ContainsRune("<>&\u2028\u2029", c) },
	func(c rune) bool { return c >= unicode.MaxASCII },
	func(c rune) bool { return c > unicode.MaxASCII || c == '/' },
}

// escape returns text as it stands within a JSON string.
func escape(text string, also jsonStyle) string {
	const brief, letters = "\"\\/\b\f\n\r\t", `"\/bfnrt`
	var escaped strings.Builder
	for _, c := range text {
		if c >= ' ' && c != '"' && c != '\\' && !also(c) {
			escaped.WriteRune(c)
		} else if i := strings.IndexRune(brief, c); i >= 0 {
			escaped.Write([]byte{'\\', letters[i]})
		} else {
			for _, unit := range utf16.AppendRune(nil, c) {
				fmt.Fprintf(&escaped, `\u%04x`, unit)
			}
		}
	}
	return escaped.String()
}

// base64Forms returns what a value alone decides of the base64 of a longer text, such as a header for Basic authentication. That
// depends on the value's offset within a group of three bytes.
func base64Forms(value string) (forms []string) {
	if len(value) < shortestEncoded {
		return nil
	}
	const byteBits, digitBits = 8, 6
	for offset := range 3 {
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, offset), value...))
		first, end := (offset*byteBits+digitBits-1)/digitBits, (offset+len(value))*byteBits/digitBits
		form := encoded[first:end]
		forms = append(forms, form, strings.ReplaceAll(strings.ReplaceAll(form, "+", "-"), "/", "_"))
		if offset == 0 {
			forms = append(forms, wrapped(form)...)
		}
	}
	return forms
}

// wrapped returns the lines into which `base64` and `openssl base64` cut their output.
func wrapped(encoded string) (lines []string) {
	for _, width := range []int{76, 64} {
		for line := range slices.Chunk([]byte(encoded), width) {
			if len(line) >= shortestEncoded {
				lines = append(lines, string(line))
			}
		}
	}
	return lines
}
