package testbed

import (
	"strings"

	"golang.org/x/net/html"
)

// visibleText is what a person reads in a piece of HTML.
func (b *Bed) visibleText(source string) string {
	b.t.Helper()
	page, err := html.Parse(strings.NewReader(source))
	b.check(err)
	var text strings.Builder
	for node := range page.Descendants() {
		if node.Type == html.TextNode && node.Parent.Data != "script" && node.Parent.Data != "style" {
			text.WriteString(node.Data)
		}
	}
	return strings.TrimSpace(text.String())
}
