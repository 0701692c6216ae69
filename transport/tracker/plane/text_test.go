package plane

import (
	"html"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	xhtml "golang.org/x/net/html"
	"pgregory.net/rapid"

	"agentsctl/domain/config"
)

// shown is what a person reads in a comment.
func shown(comment string) string {
	var text strings.Builder
	for _, n := range parse(comment).nodes() {
		if n.Type == xhtml.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}

func TestOutgoingTextReadsAsTyped(t *testing.T) {
	for _, text := range []string{
		"[worker] started", "[review]: done", "$(x) && {{.x}}", "<b>bold</b> <!-- note -->", "<script>\nalert(1)\n</script>", "@name, 你好。",
		"one\ntwo", "a_b_c * d", "handlers[i](x)", "[click](javascript:alert(1))", "![plot](out/plot.png)", `<mention-component entity_identifier="1">`,
	} {
		if got := shown(render([]string{text}, config.English)); got != text {
			t.Errorf("%q reads as %q", text, got)
		}
	}
}

func TestOutgoingMarkdown(t *testing.T) {
	for want, parts := range map[string][]string{
		"<p><strong>a</strong> <del>b</del><br>\n<code>&lt;c&gt;</code></p>":         {"**a** ~~b~~\n`<c>`"},
		`<p><a href="https://example.test/a.png" rel="nofollow">plot</a></p>`:        {"![plot](https://example.test/a.png)"},
		"<ul>\n<li>[x] done</li>\n</ul>":                                             {"- [x] done"},
		"<p>a␀b\ufffdc</p>":                                                          {"a\x00b\xffc"},
		"<pre><code class=\"language-go\">open\n</code></pre>\n<p>the next part</p>": {"```go\nopen", "the next part"},
	} {
		if got := render(parts, config.English); got != want {
			t.Errorf("%q became %q, want %q", parts, got, want)
		}
	}
}

func TestALongCommentIsCutAndSaysSo(t *testing.T) {
	for _, long := range []string{"```\n" + strings.Repeat("字", 1<<20), strings.Repeat("- \"\n", 1<<18), strings.Repeat("plane_api_secret ", 1<<16)} {
		comment := render([]string{"first", long, long, "last"}, config.English)
		text := shown(comment)
		if len(comment) > maxCommentBytes || !utf8.ValidString(comment) || strings.Contains(text, "\ufffd") ||
			!strings.HasPrefix(text, "first") || !strings.HasSuffix(text, cutNotice(config.English)+"\nlast") {
			t.Errorf("%.20q became %d bytes that end %q", long, len(comment), comment[len(comment)-100:])
		}
		if strings.Count(text, "plane_") != strings.Count(text, "plane_api_secret") {
			t.Error("a word was cut in two")
		}
	}
}

func TestIncomingHTML(t *testing.T) {
	for source, want := range map[string]string{
		"<p>/continue $(rm x) a_b*c {{.Title}} \\d 1. [x]</p>":                               "/continue $(rm x) a_b*c {{.Title}} \\d 1. [x]",
		"<p>&lt;script&gt; &amp;lt; a &amp;&amp; b</p><script>x</script><!--y-->":            "<script> &lt; a && b",
		"<p>if x:<br>    y<br>\tz</p>":                                                       "if x:\n    y\n\tz",
		"<h2>Plan</h2><ul><li><p><strong>one</strong></p></li></ul>":                         "## Plan\n\n- **one**",
		`<pre><code class="language-go">a  &lt; b &amp;amp;</code></pre>`:                    "```go\na  < b &amp;\n```",
		`<p><a href="http://main.py">main.py</a> <a href="http://x.test">x</a></p>`:          "main.py [x](http://x.test)",
		`<p>hi <mention-component entity_identifier="7"/> there</p>`:                         "hi @ada there",
		`<p>see</p><image-component src="1"></image-component>`:                              "see\n\n[an image, which can be seen only in Plane]",
		`<ul><li data-checked="true"><label><input></label><div><p>done</p></div></li></ul>`: "- [x] done",
		strings.Repeat("<div>", 1000) + "deep &amp; dark":                                    "deep & dark",
	} {
		if got := parse(source).markdown(people{names: map[string]string{"7": "ada"}}); got != want {
			t.Errorf("%.80q became %q, want %q", source, got, want)
		}
	}
}

var fragments = []string{
	"word", "你好", " ", "  ", "\n", "\t", "*", "_", "`", "```", "~", "\\", "#", "-", "1.", ">", "<", "|", "&", "&lt;", "&amp;", `"`, "'",
	"[", "]", "(", ")", "![", "](", "https://example.test", "javascript:x", "<script>", "</p>", "<img src=x onerror=y>", "<!--",
	"<mention-component>", "@ada", "$(x)", "{{.x}}", "/continue",
}

// property checks the same cases on every run.
func property(t *testing.T, extra []string, holds func(text string)) {
	texts := rapid.SliceOfN(rapid.SampledFrom(slices.Concat(fragments, extra)), 1, 30)
	for seed := 0; seed < 1000 && !t.Failed(); seed++ {
		holds(strings.Join(texts.Example(seed), ""))
	}
}

func TestWhateverIsTypedArrivesAsTyped(t *testing.T) {
	// A browser shows neither a space at the edge of a line, nor how many lines are blank.
	lines := func(text string) (kept []string) {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			if line != "" {
				kept = append(kept, line)
			}
		}
		return kept
	}
	property(t, nil, func(text string) {
		source := "<p>" + strings.ReplaceAll(html.EscapeString(text), "\n", "<br>") + "</p>"
		if got := parse(source).markdown(people{}); !slices.Equal(lines(got), lines(text)) {
			t.Errorf("%q arrived as %q", text, got)
		}
	})
}

func TestNoTextIsLiveOrReachesTheNextPart(t *testing.T) {
	inert := strings.Fields("html head body p br hr h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code strong em del a table thead tbody tr th td")
	property(t, []string{"\x00", "\xff", "\r"}, func(text string) {
		comment := render([]string{text, "next"}, config.English)
		if !strings.HasSuffix(comment, "<p>next</p>") || !utf8.ValidString(comment) || strings.Contains(comment, "\x00") {
			t.Errorf("%q became %q", text, comment)
		}
		for _, n := range parse(comment).nodes() {
			href := attribute(n, "href")
			if n.Type == xhtml.CommentNode || n.Type == xhtml.ElementNode && !slices.Contains(inert, n.Data) || href != "" && !followable.MatchString(href) ||
				n.Type == xhtml.TextNode && n.Data == "next" && n.Parent.Parent.Data != "body" {
				t.Errorf("%q became %q", text, comment)
			}
		}
	})
}
