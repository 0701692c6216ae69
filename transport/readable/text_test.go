package readable

import (
	"strings"
	"testing"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"
	"pgregory.net/rapid"
)

func TestTextKeepsTheTextAndNoMore(t *testing.T) {
	for name, tc := range map[string]struct{ text, want string }{
		"plain text":                {"a\tb\n中 🙂", "a\tb\n中 🙂"},
		"colour, as tput resets it": {"\x1b[1;31mred\x1b(B\x1b[m", "red"},
		"a title and a link":        {"\x1b]0;title\aa\x1b]8;;http://x\x1b\\b", "ab"},
		"the same in C1":            {"\u009b31ma\u009d0;title\u009cb", "ab"},
		"a lone byte of C1":         {"\x9b2J", "\ufffd2J"},
		"a code that removal joins": {"\xc2\x1b[m\x9b2J", "2J"},
		"rubbing out and reversing": {"a\b\r\x7f\u202eb", "ab"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Text(tc.text); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			for cut := range len(tc.text) {
				if got := streamed(tc.text[:cut], tc.text[cut:]); got != tc.want && utf8.ValidString(tc.text) {
					t.Errorf("cut at %d: got %q, want %q", cut, got, tc.want)
				}
			}
		})
	}
}

func streamed(pieces ...string) string {
	var shown strings.Builder
	stream := &textStream{to: &shown}
	for _, piece := range pieces {
		_, _ = stream.Write([]byte(piece)) // A strings.Builder never fails.
	}
	return shown.String()
}

func TestASequenceThatNeverEndsHoldsLittleBack(t *testing.T) {
	if shown := streamed("\x1b]", strings.Repeat("x", 2000)); len(shown) < 2000 {
		t.Errorf("only %d bytes were shown", len(shown))
	}
}

func TestNoPiecesAddUpToAControlCode(t *testing.T) {
	piece := rapid.SampledFrom([]string{"\x1b", "[", "]", "\\", "2", "J", "\a", "\n", "\xc2", "\x9b", "\x9d", "\xe2\x80", "\xae", "\x7f", "\u009b", "中", `"`})
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(piece).Draw(t, "pieces")
		text := strings.ToValidUTF8(strings.Join(pieces, ""), "?")
		encoded, _ := json.Marshal(text)
		escaped := JSON(string(encoded))
		for _, shown := range []string{Text(strings.Join(pieces, "")), streamed(pieces...), escaped} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, controlsTTY) {
				t.Fatalf("%q was shown", shown)
			}
		}
		var decoded string
		if err := json.Unmarshal([]byte(escaped), &decoded); err != nil || decoded != text {
			t.Fatalf("%s is no longer %q: %v", escaped, text, err)
		}
	})
}
