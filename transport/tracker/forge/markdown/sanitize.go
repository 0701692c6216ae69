package markdown

import (
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/lazy"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// sanitize returns a version of text that is safe to post. others is the text of the same comment's other parts.
func sanitize(text, others string) string {
	if slowToParse(text) {
		return fenced(text)
	}
	edited := text
	// An edit can change what is code, as when an image's title becomes text.
	for range 3 {
		document := parse(withoutHTML, edited)
		edits := hazards(document, others)
		if len(edits) == 0 {
			edited += document.missingFence()
			if harmless(edited, others) {
				return edited
			}
			break
		}
		edited = apply(edited, edits)
	}
	return fenced(text)
}

// maxMarks limits the link and emphasis markers in a text. It is far more than any person writes.
const maxMarks = 3000

var (
	deepNest = lazy.Regexp(`(?m)^(?:[ \t]*(?:>|[-+*:][ \t]|\d+[.)][ \t])){64}`)
	mark     = regexp.MustCompile(`\][(:]|\*+|~+|\b_+|_+\b`)
)

// slowToParse reports whether parsing a text could take minutes, because it has so many constructs that parse in quadratic
// time.
func slowToParse(text string) bool {
	return deepNest().MatchString(text) || len(mark.FindAllStringIndex(text, maxMarks)) == maxMarks
}

// harmless reports whether a text is safe in every dialect, and leaves no block open that would swallow the text after it.
func harmless(text, others string) bool {
	for _, dialect := range dialects {
		document := parse(dialect, text+"\n\nnext")
		last, isParagraph := document.root.LastChild().(*ast.Paragraph)
		if !isParagraph || last.Pos() != len(text+"\n\n") || len(hazards(document, others)) > 0 ||
			slices.ContainsFunc(document.nodes, document.isLive) || slices.ContainsFunc(document.nodes, document.hasAmbiguousCode) {
			return false
		}
	}
	return true
}

var startsMention = regexp.MustCompile(`^@[\w-]`)

// isLive reports whether the parser sees a node as unsafe: HTML, an image, a footnote, a dangerous link or a mention. It is a
// cross-check on hazards, which goes by patterns.
func (d document) isLive(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.HTMLBlock, *ast.RawHTML, *ast.Image, *east.Footnote:
		return true
	case *ast.Link:
		return goldhtml.IsDangerousURL(util.URLEscape(node.Destination, true))
	case *ast.AutoLink:
		return goldhtml.IsDangerousURL(node.URL([]byte(d.source)))
	case *ast.Text:
		// An @ that looked like the middle of an address starts a new text node, and so a mention, if a link ends just before
		// it.
		_, goesOn := node.PreviousSibling().(*ast.Text)
		return !goesOn && !node.IsRaw() && startsMention.MatchString(d.source[node.Segment.Start:])
	}
	return false
}

var (
	opensMath  = regexp.MustCompile(`\$|\\\(`)
	closesMath = regexp.MustCompile(`\$([^\w({]|$)|\\\)`)
	endsInURL  = regexp.MustCompile(`(?i)(://|www\.)[^\s<]*$`)
)

// hasAmbiguousCode reports whether a block has a code span that would be unsafe as plain text, and backticks that a server may
// pair differently. That happens when a formula ends inside a code span, or when a bare URL absorbs a backtick.
func (d document) hasAmbiguousCode(block ast.Node) bool {
	if block.Type() != ast.TypeBlock || block.Lines().Len() == 0 {
		return false
	}
	var harmful, doubtful, inMath bool
	from := block.Lines().At(0).Start
	for _, span := range d.spans[block] {
		before, code := d.source[from:max(from, span.start)], d.source[span.start:span.end]
		inMath = inMath || opensMath.MatchString(before)
		doubtful = doubtful || inMath && closesMath.MatchString(code) || endsInURL.MatchString(before)
		harmful = harmful || strings.ContainsAny(code, "<@&[")
		from = span.end
	}
	return harmful && doubtful
}

var backticks = regexp.MustCompile("`+")

// fenced shows a text as code, in a fence that nothing in it can close.
func fenced(text string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return fence + "\n" + text + "\n" + fence
}
