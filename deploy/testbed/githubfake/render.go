package githubfake

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
)

// Raw HTML is passed through, where GitHub would clean it, so that a test sees all that was live.
var markdown = goldmark.New(
	goldmark.WithExtensions(extension.GFM),
	goldmark.WithRendererOptions(goldhtml.WithUnsafe(), goldhtml.WithHardWraps()),
)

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

func (s *Server) linkMention(text string) string {
	if a := s.account(text[1:]); a != nil {
		return `<a class="user-mention" href="/` + a.login + `">` + text + `</a>`
	}
	return text
}
