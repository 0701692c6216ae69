package markdown

import (
	"bytes"
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"agentsctl/transport/tracker/forge/markdown/hostile"
)

func TestNoPartsDoHarm(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000"} {
		if given := flag.Lookup(name); given.Value.String() == given.DefValue {
			_ = given.Value.Set(value)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		parts, limit := hostile.Parts("someone").Draw(t, "parts"), rapid.SampledFrom([]int{200, 65536}).Draw(t, "limit")
		body := post(limit, append(parts, hostile.LastPart)...)
		if _, key := CutKey(body); key != testKey || strings.Count(body, markerStart) != 1 {
			t.Fatalf("the key is not ours alone in %q", body)
		}
		if !utf8.ValidString(body) || strings.Contains(body, "\x00") || utf8.RuneCountInString(body) > limit {
			t.Fatalf("a server would not store %q", body)
		}
		for _, page := range checkRendered(t, body) {
			if limit > 200 && !strings.Contains(page, "\n<p>"+hostile.LastPart+"</p>\n"+markerStart) && !strings.HasPrefix(page, "<p>"+hostile.LastPart) {
				t.Fatalf("the last part was swallowed in %q:\n%s", body, page)
			}
		}
	})
}

var (
	renderers = []goldmark.Markdown{
		goldmark.New(goldmark.WithRendererOptions(goldhtml.WithUnsafe()), goldmark.WithExtensions(extension.GFM)),
		goldmark.New(goldmark.WithRendererOptions(goldhtml.WithUnsafe()),
			goldmark.WithExtensions(extension.GFM, extension.Footnote, extension.DefinitionList)),
	}
	// anyMention is as wide as GitHub's, which is wider than Gitea's.
	anyMention = regexp.MustCompile(`(^|[^\w/])@\w`)
)

// checkRendered looks at what a browser would be given, if the server let all HTML through.
func checkRendered(t rapid.TB, body string) (pages []string) {
	t.Helper()
	for _, renderer := range renderers {
		var page bytes.Buffer
		if err := renderer.Convert([]byte(body), &page); err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page.String())
		root, err := html.Parse(&page)
		if err != nil {
			t.Fatal(err)
		}
		var comments []string
		for node := range root.Descendants() {
			quiet := slices.ContainsFunc(slices.Collect(node.Ancestors()), func(n *html.Node) bool { return n.Data == "code" || n.Data == "a" })
			switch {
			case node.Type == html.CommentNode && node.Data != " ":
				comments = append(comments, "\n\n<!--"+node.Data+"-->")
			case node.Type == html.ElementNode && slices.Contains(hostile.Elements, node.Data):
				t.Fatalf("%q has a live <%s>", body, node.Data)
			case node.Type == html.TextNode && !quiet && anyMention.MatchString(node.Data):
				t.Fatalf("%q has a mention in %q", body, node.Data)
			}
		}
		if !slices.Equal(comments, []string{testMarker}) {
			t.Fatalf("%q hides %q, and not just its marker", body, comments)
		}
	}
	return pages
}
