package githubfake

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
	"golang.org/x/net/html"
)

// Raw HTML is passed through, where GitHub would clean it, so that a test sees all that was live.
var markdown = goldmark.New(
	goldmark.WithExtensions(extension.GFM),
	goldmark.WithParserOptions(parser.WithASTTransformers(util.Prioritized(linkGuard{}, 0))),
	goldmark.WithRendererOptions(goldhtml.WithUnsafe(), goldhtml.WithHardWraps()),
)

// linkGuard disarms a Markdown link to a script, as GitHub does. Goldmark would pass it along with raw HTML.
type linkGuard struct{}

func (linkGuard) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	_ = ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		if link, ok := node.(*ast.Link); ok && goldhtml.IsDangerousURL(link.Destination) {
			link.Destination = nil
		}
		return ast.WalkContinue, nil
	})
}

var mention = regexp.MustCompile(`\B@[A-Za-z0-9][A-Za-z0-9-]*`)

// render finds mentions after the Markdown is read, as GitHub does: a backslash or an
// entity does not stop one, but code does.
func (s *Server) render(source string) string {
	var plain, linked strings.Builder
	if err := markdown.Convert([]byte(source), &plain); err != nil {
		panic(err) // Only the writer could fail.
	}
	tokens, literal := html.NewTokenizer(strings.NewReader(plain.String())), 0
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		raw := string(tokens.Raw())
		token := tokens.Token()
		shields := token.Data == "code" || token.Data == "pre" || token.Data == "a"
		switch {
		case kind == html.StartTagToken && shields:
			literal++
		case kind == html.EndTagToken && shields:
			literal = max(0, literal-1)
		case kind == html.TextToken && literal == 0:
			raw = mention.ReplaceAllStringFunc(html.EscapeString(token.Data), s.linkMention)
		}
		linked.WriteString(raw)
	}
	return linked.String()
}

func (s *Server) linkMention(typed string) string {
	if a := s.account(typed[1:]); a != nil {
		return `<a class="user-mention" href="/` + a.login + `">` + typed + `</a>`
	}
	return typed
}
