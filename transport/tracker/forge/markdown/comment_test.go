package markdown

import (
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	testKey    = "K3V9QX2A:GW-12-3:result"
	testMarker = "\n\n<!-- agentsctl:" + testKey + " -->"
	testNote   = "(cut)"
)

func post(limit int, parts ...string) string {
	return Comment{Parts: parts, Key: testKey, Limit: limit, CutNote: testNote}.String()
}

func TestOrdinaryTextIsStoredUnchanged(t *testing.T) {
	for _, text := range []string{
		"[worker] Round 1, on `box-1`.",
		"[codex] [review]: all three tests pass now",
		"Run $(x) with {{.x}}, then `echo $HOME` on a `List<T>`; the pid is $$.",
		"已完成：修复了**登录**问题（见 #12）。",
		"# Title\n\n- [x] one\n- *two*\n\n> quoted\n\n1. [link](https://example.test/a_b) <https://example.test>\n\n---\n\n~~gone~~",
		"| a | b |\n|---|---|\n| `<td>` | `@you` |",
		"```html\n<b>@someone</b> ![a](b)\n```\n\n    <i>indented</i>",
		"- item\n\n  ```\n  <div>\n  ```",
		"``a ` <b>``",
		"if a<b && c <= d, then vec![1] and [[1, 2], [3]]",
		"Mail dev@example.test about actions/checkout@v4 @ noon: https://example.test/@scope/pkg@v1",
		"See [the guide][1].\n\n[1]: https://example.test/guide",
		`Already \<b> escaped, &lt;i&gt; too`,
	} {
		if got := post(1000, text); got != text+testMarker {
			t.Errorf("got\n%s\nwant\n%s", got, text)
		}
	}
}

func TestWhatCouldDoHarmIsEdited(t *testing.T) {
	for name, tc := range map[string]struct {
		parts []string
		want  string // With · for the invisible gap.
	}{
		"a tag":                     {[]string{"a <b onclick=x>c</b>"}, "a &lt;b onclick=x>c&lt;/b>"},
		"code inside HTML is code":  {[]string{"<details>\n```\n<b>\n```\n</details>"}, "&lt;details>\n```\n<b>\n```\n&lt;/details>"},
		"an unclosed comment":       {[]string{"<!-- a", "b"}, "&lt;!-- a\n\nb"},
		"an unclosed fence":         {[]string{"~~~~go\n<a>", "b"}, "~~~~go\n<a>\n~~~~\n\nb"},
		"an unclosed formula":       {[]string{"$$\nx", "b"}, "\\$$\nx\n\nb"},
		"front matter":              {[]string{"---\na: b"}, "***\na: b"},
		"mentions":                  {[]string{`@a (@org/team) \@b &#64;c &commat;d 你好@e`}, `@·a (@·org/team) \@·b &#64;·c &commat;·d 你好@·e`},
		"a mention after a link":    {[]string{"a@b.test@c www.b.test@d"}, "a@b.test@·c www.b.test@·d"},
		"an image":                  {[]string{"![a](https://b.test/c)"}, `\![a](https://b.test/c)`},
		"an image by reference":     {[]string{"![a]\n\n[a]: /b"}, "\\![a]\n\n[a]: /b"},
		"an image of Gitea's":       {[]string{`[\[a.png]]`}, `[·\[a.png]]`},
		"a marker, even in code":    {[]string{"`<!-- agentsctl:K -->`"}, "`<!-- agentsctl·:K -->`"},
		"a definition for another":  {[]string{"[worker] a", "[Worker]\n\n[worker]: /b"}, "[worker] a\n\n[Worker]\n\n[worker]\\: /b"},
		"a tag that would vanish":   {[]string{"[review]: done"}, `[review]\: done`},
		"a footnote":                {[]string{"[^1]: a b"}, `[^1]\: a b`},
		"code after another's list": {[]string{"- a", "    <b>"}, "- a\n\n<!-- -->\n\n    <b>"},
		"odd bytes":                 {[]string{"a\x00b\xffc\r\nd\re"}, "a␀b\ufffdc\nd\ne"},
		"empty parts":               {[]string{"", " \n", "\n\na\n"}, "a"},
		"a link to a script":        {[]string{"[a](Java&#115;cript:b)"}, "```\n[a](Java&#115;cript:b)\n```"},
		"code that a formula opens": {[]string{"$a `$ <b>`"}, "```\n$a `$ <b>`\n```"},
		"code that a URL opens":     {[]string{"http://a.test/`b <i>`c"}, "```\nhttp://a.test/`b <i>`c\n```"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := strings.ReplaceAll(post(1000, tc.parts...), gap, "·"); got != tc.want+testMarker {
				t.Errorf("got\n%s\nwant\n%s", got, tc.want)
			}
		})
	}
}

func TestTheLongestPartIsCut(t *testing.T) {
	const limit = 65536
	for name, long := range map[string]string{
		"Chinese":         strings.Repeat("好", 70000),
		"in a fence":      "```\n" + strings.Repeat("line\n", 400000) + "```",
		"grown by escape": strings.Repeat("<b> @a ", 9000),
	} {
		t.Run(name, func(t *testing.T) {
			body := post(limit, "[codex] head", long, "tail")
			if length := utf8.RuneCountInString(body); length > limit || length < limit*9/10 {
				t.Errorf("the body has %d characters", length)
			}
			if !strings.HasPrefix(body, "[codex] head\n\n") || !strings.HasSuffix(body, "\n\n"+testNote+"\n\ntail"+testMarker) {
				t.Errorf("the body is %.40q ... %q", body, body[len(body)-90:])
			}
			checkRendered(t, body)
		})
	}
	if fits := strings.Repeat("好", limit-len(testMarker)); post(limit, fits) != fits+testMarker {
		t.Error("a body that just fits was changed")
	}
}

func TestWhatWouldTakeLongToParseIsShownAsCode(t *testing.T) {
	for _, unit := range []string{">", "1. ", "[a](", "*a_ ", "_a~ ", "[]:\n"} {
		text := strings.Repeat(unit, 15000) + "a"
		if body := post(65536, text); body != "```\n"+text+"\n```"+testMarker {
			t.Errorf("%q over and over gives %.40q", unit, body)
		}
	}
}

func TestOnlyAMarkerAtTheEndIsAKey(t *testing.T) {
	for body, want := range map[string][2]string{
		"a" + testMarker:                        {"a", testKey},
		"a" + testMarker + "\r\n":               {"a", testKey},
		post(100):                               {"", testKey},
		"<!-- agentsctl:other -->" + testMarker: {"<!-- agentsctl:other -->", testKey},
		"a" + testMarker + " b":                 {"a" + testMarker + " b", ""},
	} {
		if text, key := CutKey(body); [2]string{text, key} != want {
			t.Errorf("%q gives %q and %q, want %q", body, text, key, want)
		}
	}
}
