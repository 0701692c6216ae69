package plane

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"github.com/microcosm-cc/bluemonday"
	"golang.org/x/net/html"
)

// richText is a description or a comment, as Plane's editor wrote it or as anyone else did.
type richText struct {
	source string
	// root is nil for HTML that is nested too deeply to parse.
	root *html.Node
}

func parse(source string) richText {
	root, _ := html.Parse(strings.NewReader(source))
	return richText{source, root}
}

func (r richText) nodes() []*html.Node {
	if r.root == nil {
		return nil
	}
	return slices.Collect(r.root.Descendants())
}

// mentioned returns the ids of the users that the text mentions.
func (r richText) mentioned() (ids []string) {
	for _, n := range r.nodes() {
		if n.Data == "mention-component" {
			ids = append(ids, attribute(n, "entity_identifier"))
		}
	}
	return ids
}

// markdown converts the text to Markdown. It escapes nothing, because an agent reads the result and should see the text as it
// was typed. It modifies r, so call it only once.
func (r richText) markdown(who people) string {
	if r.root != nil {
		for _, n := range r.nodes() {
			simplify(n, who)
		}
		if converted, err := newConverter().ConvertNode(r.root); err == nil {
			return strings.TrimSpace(showSpaces.Replace(string(converted)))
		}
	}
	return html.UnescapeString(bluemonday.StrictPolicy().Sanitize(r.source))
}

// The editor shows runs of spaces, and the converter would collapse them. Unicode noncharacters replace them during the
// conversion.
var (
	runOfSpaces = regexp.MustCompile(`[ \t]{2,}|\t`)
	hideSpaces  = strings.NewReplacer(" ", "\ufdd0", "\t", "\ufdd1")
	showSpaces  = strings.NewReplacer("\ufdd0", " ", "\ufdd1", "\t")
)

// simplify rewrites what the converter would lose or garble.
func simplify(n *html.Node, who people) {
	if n.Type == html.TextNode && !strings.Contains(n.Data, "\n") { // White space in text with a line break is only the HTML's layout.
		n.Data = runOfSpaces.ReplaceAllStringFunc(n.Data, hideSpaces.Replace)
	}
	if n.Type != html.ElementNode {
		return
	}
	switch n.Data {
	case "mention-component":
		prepend(n, "@"+cmp.Or(who.names[attribute(n, "entity_identifier")], attribute(n, "label"), "someone"))
		n.Data = "span"
	case "image-component":
		prepend(n, "[an image, which can be seen only in Plane]")
		n.Data = "p"
	case "li":
		if box := map[string]string{"true": "[x] ", "false": "[ ] "}[attribute(n, "data-checked")]; box != "" {
			tick(n, box)
		}
	case "a":
		if text := n.FirstChild; text != nil && text == n.LastChild && isAutolink(attribute(n, "href"), text.Data) {
			n.Data = "span"
		}
	}
}

// isAutolink reports whether the editor made a link of typed text, as it does even of main.py.
func isAutolink(href, text string) bool {
	scheme, ok := strings.CutSuffix(href, text)
	return ok && slices.Contains([]string{"", "http://", "https://", "mailto:"}, scheme)
}

func tick(item *html.Node, box string) {
	for n := range item.Descendants() {
		if n.Type == html.TextNode && strings.TrimSpace(n.Data) != "" {
			n.Data = box + n.Data
			return
		}
	}
}

// prepend puts text before an element's children. The children must be kept: for a self-closing custom element, the parser
// makes the rest of the paragraph its children.
func prepend(n *html.Node, text string) {
	n.InsertBefore(&html.Node{Type: html.TextNode, Data: text}, n.FirstChild)
}

func attribute(n *html.Node, name string) string {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return n.Attr[i].Val
	}
	return ""
}

var unescape = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")

func newConverter() *converter.Converter {
	c := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false)),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(table.WithNewlineBehavior(table.NewlineBehaviorPreserve), table.WithHeaderPromotion(true)),
	))
	// The base plugin writes < and > as entities in any mode. These two undo that, and leave a typed "&lt;" as it is.
	c.Register.TextTransformer(func(_ converter.Context, text string) string { return strings.ReplaceAll(text, "&", "&amp;") }, converter.PriorityEarly)
	c.Register.TextTransformer(func(_ converter.Context, text string) string { return unescape.Replace(text) }, converter.PriorityLate)
	c.Register.Renderer(func(_ converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
		if n.Type != html.ElementNode || n.Data != "br" {
			return converter.RenderTryNext
		}
		_ = w.WriteByte('\n')
		return converter.RenderSuccess
	}, converter.PriorityEarly)
	return c
}
