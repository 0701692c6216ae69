package markdown

import (
	"regexp"
	"slices"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// dialects are CommonMark, GitHub's and Gitea's, as near as goldmark comes to them.
var dialects = []parser.Parser{
	goldmark.New().Parser(),
	goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote)).Parser(),
	goldmark.New(
		goldmark.WithExtensions(extension.GFM, extension.Footnote, extension.DefinitionList),
		goldmark.WithParserOptions(parser.WithAttribute()),
	).Parser(),
}

// withoutHTML reads a text as it will be read once its HTML has been escaped.
var withoutHTML = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithParser(parser.NewParser(
	parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
	parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
	parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
))).Parser()

func without[Parser comparable](parsers []util.PrioritizedValue, unwanted Parser) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
}

// document is a text as one dialect reads it.
type document struct {
	source string
	root   ast.Node
	nodes  []ast.Node
	// code is true for each byte within a code span or block.
	code []bool
	// spans are the code spans of each block, without their backticks.
	spans map[ast.Node][]extent
}

type extent struct{ start, end int }

func parse(dialect parser.Parser, source string) document {
	d := document{
		source: source, root: dialect.Parse(text.NewReader([]byte(source))),
		code: make([]bool, len(source)), spans: map[ast.Node][]extent{},
	}
	d.visit(d.root, d.root)
	return d
}

func (d *document) visit(node, block ast.Node) {
	d.nodes = append(d.nodes, node)
	switch node := node.(type) {
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		for i := range node.Lines().Len() {
			d.markCode(extent{node.Lines().At(i).Start, node.Lines().At(i).Stop})
		}
	case *ast.CodeSpan:
		if first, ok := node.FirstChild().(*ast.Text); ok {
			span := extent{first.Segment.Start, node.LastChild().(*ast.Text).Segment.Stop}
			d.markCode(span)
			d.spans[block] = append(d.spans[block], span)
		}
	}
	if node.Type() == ast.TypeBlock {
		block = node
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		d.visit(child, block)
	}
}

func (d *document) markCode(e extent) {
	for i := e.start; i < e.end; i++ {
		d.code[i] = true
	}
}

// escaped reports whether the byte at i is escaped by a backslash.
func (d document) escaped(i int) bool {
	backslashes := 0
	for backslashes < i && d.source[i-backslashes-1] == '\\' {
		backslashes++
	}
	return backslashes%2 == 1
}

var fence = regexp.MustCompile("```+|~~~+")

// missingFence returns the line that closes a fence which the document leaves open, if it does.
func (d document) missingFence() string {
	open, ok := parse(withoutHTML, d.source+"\n\nnext").root.LastChild().(*ast.FencedCodeBlock)
	if !ok {
		return ""
	}
	return "\n" + fence.FindString(d.source[open.Pos():])
}
