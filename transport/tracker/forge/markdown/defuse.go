package markdown

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// defuse returns a text that does no harm, beside the others of its comment.
func defuse(text, others string) string {
	if tangled(text) {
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

// maxMarks is far more of links and emphasis than anyone writes.
const maxMarks = 3000

var (
	deepNest = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^(?:[ \t]*(?:>|[-+*:][ \t]|\d+[.)][ \t])){64}`) })
	mark     = regexp.MustCompile(`\][(:]|\*+|~+|\b_+|_+\b`)
)

// tangled reports whether a text has so much of what parses in quadratic time that it could take minutes.
func tangled(text string) bool {
	return deepNest().MatchString(text) || len(mark.FindAllStringIndex(text, maxMarks)) == maxMarks
}

// harmless reports whether a text is so in every dialect, and lets what follows it begin afresh.
func harmless(text, others string) bool {
	for _, dialect := range dialects {
		document := parse(dialect, text+"\n\nnext")
		last, isParagraph := document.root.LastChild().(*ast.Paragraph)
		if !isParagraph || last.Pos() != len(text+"\n\n") || len(hazards(document, others)) > 0 ||
			slices.ContainsFunc(document.nodes, document.isLive) || slices.ContainsFunc(document.nodes, document.hidesInDoubt) {
			return false
		}
	}
	return true
}

var startsMention = regexp.MustCompile(`^@[\w-]`)

// isLive checks the parser's own view against that of hazards.
func (d document) isLive(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.HTMLBlock, *ast.RawHTML, *ast.Image, *east.Footnote:
		return true
	case *ast.Link:
		return goldhtml.IsDangerousURL(util.URLEscape(node.Destination, true))
	case *ast.AutoLink:
		return goldhtml.IsDangerousURL(node.URL([]byte(d.source)))
	case *ast.Text:
		// What looked like the middle of an address starts a text, if a link ends just before it.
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

// hidesInDoubt reports whether a block has code that would do harm as text, and backticks that
// a server may pair in another way: when a formula ends among them, or a bare URL takes one in.
func (d document) hidesInDoubt(block ast.Node) bool {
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
