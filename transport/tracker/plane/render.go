package plane

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"agentsctl/domain/config"
)

const (
	// maxPartBytes limits the Markdown of one part. Nobody reads more in a comment, and Plane's editor is slow with more.
	maxPartBytes = 100_000
	// maxCommentBytes limits a comment's HTML. It is the most that Plane is known to accept.
	maxCommentBytes = 1_000_000
)

// markdown omits the parsers for raw HTML, link definitions and task lists, so that `<b>`, `[review]: done` and `[x]` stay
// text.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewEmphasisParser(), 500),
		),
		parser.WithASTTransformers(util.Prioritized(plainLinks{}, 100)),
	)),
	goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify),
	goldmark.WithRendererOptions(html.WithHardWraps()),
)

// editorPolicy passes only what Plane's editor can show. Plane itself stores a comment unchecked.
var editorPolicy = sync.OnceValue(func() *bluemonday.Policy {
	p := bluemonday.NewPolicy()
	p.AllowElements("p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "blockquote",
		"pre", "code", "strong", "em", "del", "table", "thead", "tbody", "tr", "th", "td")
	p.AllowAttrs("href").OnElements("a")
	p.AllowURLSchemes("http", "https", "mailto")
	p.RequireNoFollowOnLinks(true)
	p.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	p.AllowAttrs("class").Matching(regexp.MustCompile(`^language-[\w+#-]+$`)).OnElements("code")
	return p
})

// render makes a comment's HTML. Each part is rendered separately, so that its markup cannot affect the next part. Only the
// longest parts are cut, so that a short instruction at the end is kept.
func render(parts []string, locale config.Locale) string {
	for limit := maxPartBytes; ; limit /= 2 {
		var rendered bytes.Buffer
		for _, part := range parts {
			part, shortened := cut(strings.ReplaceAll(strings.ToValidUTF8(part, "\ufffd"), "\x00", "\u2400"), limit)
			_ = markdown.Convert([]byte(part), &rendered) // Only writing could fail.
			if shortened {
				rendered.WriteString("<p><em>" + cutNotice(locale) + "</em></p>\n")
			}
		}
		if clean := editorPolicy().Sanitize(rendered.String()); len(clean) <= maxCommentBytes || limit == 0 {
			return strings.TrimSpace(clean)
		}
	}
}

func cutNotice(locale config.Locale) string {
	if locale == config.Chinese {
		return "（内容过长，已截断；完整内容见运行日志。）"
	}
	return "(Cut to fit. The whole text is in the log.)"
}

// cut shortens text to at most limit bytes. It cuts between words if it can, because half of a secret token would not be
// recognised and redacted.
func cut(text string, limit int) (kept string, shortened bool) {
	if len(text) <= limit {
		return text, false
	}
	kept = strings.ToValidUTF8(text[:limit], "")
	inWord := func(r rune) bool {
		return r <= unicode.MaxASCII && (r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r))
	}
	if whole := strings.TrimRightFunc(kept, inWord); len(kept)-len(whole) < 256 {
		kept = whole
	}
	return kept, true
}

// oneLine makes a name or a message from the server fit to print.
func oneLine(text string, limit int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	line, shortened := cut(strings.Join(words, " "), limit)
	if shortened {
		return line + "…"
	}
	return line
}

// plainLinks turns images into links, so that reading a comment fetches nothing. What could
// not be followed, such as a file's path or `handlers[i](x)`, is put back as text.
type plainLinks struct{}

var followable = regexp.MustCompile(`(?i)^(https?://|mailto:)`)

// Transform implements parser.ASTTransformer.
func (plainLinks) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	var found []ast.Node
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && (n.Kind() == ast.KindImage || n.Kind() == ast.KindLink) {
			found = append(found, n)
		}
		return ast.WalkContinue, nil
	})
	for _, n := range found {
		switch n := n.(type) {
		case *ast.Image:
			relink(n, "![", n.Destination)
		case *ast.Link:
			relink(n, "[", n.Destination)
		}
	}
}

func relink(old ast.Node, opening string, destination []byte) {
	if !followable.Match(destination) {
		parent := old.Parent()
		parent.InsertBefore(parent, old, ast.NewString([]byte(opening)))
		for old.HasChildren() {
			parent.InsertBefore(parent, old, old.FirstChild())
		}
		parent.ReplaceChild(parent, old, ast.NewString([]byte("]("+string(destination)+")")))
		return
	}
	link := ast.NewLink()
	link.Destination = destination
	if !old.HasChildren() {
		link.AppendChild(link, ast.NewString(destination))
	}
	for old.HasChildren() {
		link.AppendChild(link, old.FirstChild())
	}
	old.Parent().ReplaceChild(old.Parent(), old, link)
}
