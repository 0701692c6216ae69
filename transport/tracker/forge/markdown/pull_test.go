package markdown

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func describe(limit int, parts ...string) string {
	return Description{Parts: parts, Key: testKey, Limit: limit, CutNote: testNote}.String()
}

// A bar stands for a gap.
func TestOnlyKeywordsBeforeAReferenceAreParted(t *testing.T) {
	for _, want := range []string{
		"C|loses #7, f|ixes: team/app#8 and R|ESOLVED GH-9; r|eopens !3",
		"f|ix https://git.example.test/team/app/issues/7 or c|lose <https://git.example.test/team/app/pull/7>",
		"**C|loses** #7, _f|ixes_ \\#7, c|lo*se*s&nbsp;#7, &#99;|loses &#35;7",
		"c|loses [the bug](https://git.example.test/team/app/issues/7)",
		"f|ixes c|loses#7",
		"```\nf|ixes #7\n```",
		"> This c|loses\n> #7",
		"Fix the build, close the file and see #7 or https://git.example.test/team/fix/issues/7; fix[0]",
	} {
		got, _, _ := strings.Cut(describe(1000, strings.ReplaceAll(want, "|", "")), "\n\n"+markerStart)
		got = strings.ReplaceAll(got, gap, "|")
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := describe(1000, "It closes", "#7"); !strings.HasPrefix(got, "It c"+gap+"loses\n\n#7") {
		t.Errorf("across parts, got %q", got)
	}
}

func TestADescriptionTellsWhetherItWasEdited(t *testing.T) {
	body := describe(1000, "One.", "<!-- agentsctl:forged 00 -->")
	for name, tc := range map[string]struct {
		body, key string
		edited    bool
	}{
		"as it was sent":         {body, testKey, false},
		"with no text":           {describe(1000), testKey, false},
		"saved by a browser":     {strings.ReplaceAll(body, "\n", "\r\n") + "\r\n", testKey, false},
		"with a word changed":    {strings.Replace(body, "One", "Two", 1), testKey, true},
		"with a line at its end": {body + "\nMore.", testKey, true},
		"replaced":               {"Mine.", "", true},
	} {
		if key, edited := ReadDescription(tc.body); key != tc.key || edited != tc.edited {
			t.Errorf("%s: got the key %q, and edited is %t", name, key, edited)
		}
	}
}

func TestADescriptionKeepsToItsLimit(t *testing.T) {
	body := describe(500, strings.Repeat("fixes #1 ", 100))
	if key, edited := ReadDescription(body); utf8.RuneCountInString(body) > 500 || key != testKey || edited || strings.Contains(body, "fixes #") {
		t.Errorf("got %q", body)
	}
}

func TestATitleIsOneHarmlessLine(t *testing.T) {
	for text, want := range map[string]string{
		"Fix <b> for a@b.test":  "Fix <b> for a@b.test",
		" two\r\n\tlines\x1b":   "two lines",
		"Fixes #7 for @someone": "F|ixes #7 for @|someone",
		"This closes":           "This c|loses",
		"WIP: not a draft":      "WIP|: not a draft",
		strings.Repeat("好", 31): strings.Repeat("好", 29) + "…",
	} {
		if got := strings.ReplaceAll(Title(text, "#7", 30), gap, "|"); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
