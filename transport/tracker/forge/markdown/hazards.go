package markdown

import (
	"cmp"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/util"
)

// edit replaces a range of a source's bytes. An empty range makes it an insertion.
type edit struct {
	extent
	with string
}

func insert(at int, text string) edit { return edit{extent{at, at}, text} }

func apply(source string, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var out strings.Builder
	from := 0
	for _, e := range slices.Compact(edits) {
		out.WriteString(source[from:e.start] + e.with)
		from = e.end
	}
	return out.String() + source[from:]
}

// hazards returns an edit for each unsafe construct outside code. It finds them by pattern rather than in the parsed tree,
// because servers parse them differently.
func hazards(d document, others string) []edit {
	return slices.Concat(d.tags(), d.images(), d.mentions(), d.wikiImages(), d.unendingBlocks(), d.definitions(others))
}

// find returns where the pattern's first group matches outside code.
func (d document) find(pattern *regexp.Regexp) (found []extent) {
	for _, match := range pattern.FindAllStringSubmatchIndex(d.source, -1) {
		if !d.code[match[2]] {
			found = append(found, extent{match[2], match[3]})
		}
	}
	return found
}

// lineStart allows for the marks of quotes, lists and definitions.
const lineStart = `(?m)^(?:[ \t>]|[-+*:][ \t]|\d+[.)][ \t])*`

var (
	tag      = regexp.MustCompile(`(<)(?:[/!?]|[A-Za-z][A-Za-z0-9-]*(?:[\s\v/>]|$))`)
	blockTag = regexp.MustCompile(lineStart + `(<)(?:[/!?]|[A-Za-z][A-Za-z0-9-]*(?:[\s\v/>]|$))`)
)

// tags escapes HTML tags. It leaves a<b alone if no ">" follows, since only a tag that starts a line needs no end.
func (d document) tags() (edits []edit) {
	lastEnd := strings.LastIndexByte(d.source, '>')
	inline := slices.DeleteFunc(d.find(tag), func(at extent) bool { return at.start > lastEnd || d.escaped(at.start) })
	for _, at := range append(inline, d.find(blockTag)...) {
		edits = append(edits, edit{at, "&lt;"})
	}
	return edits
}

var image = regexp.MustCompile(`(!)\[`)

// images turns images into links. It leaves text such as vec![1] alone if the source has no address that could make it an
// image.
func (d document) images() (edits []edit) {
	lastAddress, defines := strings.LastIndex(d.source, "]("), strings.Contains(d.source, "]:")
	for _, at := range d.find(image) {
		if (defines || at.start < lastAddress) && !d.escaped(at.start) {
			edits = append(edits, insert(at.start, `\`))
		}
	}
	return edits
}

var (
	// A server looks for mentions in the rendered text, where an entity for "@" counts as the character itself.
	mention = regexp.MustCompile(`(?i)(@|&commat;|&#0*64;|&#x0*40;)`)
	// inAddress matches the start of a word such as git@host or https://host.example/@scope.
	inAddress = regexp.MustCompile(`^[^@]*[A-Za-z0-9]$|^[^@]*https?://[\w.-]+\.[a-z]+/([\w.@/-]*[A-Za-z0-9/])?$`)
	// bareLink matches a word whose link has no path yet, and so ends at an at sign.
	bareLink = regexp.MustCompile(`(?i)(://|www\.)[^/]*$`)
)

// longestWord bounds the look back from each at sign.
const longestWord = 200

func (d document) mentions() (edits []edit) {
	for _, at := range d.find(mention) {
		rest := d.source[at.end:]
		if rest == "" || strings.HasPrefix(rest, gap) || util.IsSpace(rest[0]) {
			continue
		}
		before := d.source[max(0, at.start-longestWord):at.start]
		word := before[strings.LastIndexAny(before, " \t\n")+1:]
		if d.source[at.start] != '@' || !inAddress.MatchString(word) || bareLink.MatchString(word) {
			edits = append(edits, insert(at.end, gap))
		}
	}
	return edits
}

const bracket = `(?:\\?\[|&lsqb;|&lbrack;|&#0*91;|&#x0*5b;)`

var (
	brackets  = regexp.MustCompile(`(?i)(` + bracket + `)`)
	oneMore   = regexp.MustCompile(`(?i)^` + bracket)
	imageName = regexp.MustCompile(`(?i)\\?\.(jpe?g|png|tiff?|webp|gif|bmp|ico|svg|avif)`)
)

// wikiImages breaks up Gitea's [[picture.png]] syntax. As with mentions, Gitea looks for that in the rendered text.
func (d document) wikiImages() (edits []edit) {
	if !imageName.MatchString(html.UnescapeString(d.source)) {
		return nil
	}
	for _, at := range d.find(brackets) {
		if oneMore.MatchString(d.source[at.end:]) {
			edits = append(edits, insert(at.end, gap))
		}
	}
	return edits
}

var (
	mathBlock   = regexp.MustCompile(lineStart + `(\$\$|\\\[)`)
	frontMatter = regexp.MustCompile(`^\s*(---+)[ \t]*(?:\n|$)`)
)

// unendingBlocks escapes math blocks and front matter, which Gitea has and our dialects lack. Such a block runs on until its
// own closing marker, even past a code fence.
func (d document) unendingBlocks() (edits []edit) {
	for _, at := range d.find(mathBlock) {
		edits = append(edits, edit{at, map[byte]string{'$': `\$$`, '\\': "&#91;"}[d.source[at.start]]})
	}
	for _, at := range d.find(frontMatter) {
		edits = append(edits, edit{at, "***"})
	}
	return edits
}

var (
	footnote = regexp.MustCompile(lineStart + `\[\^[^\]\n]*\](:)`)
	labelEnd = regexp.MustCompile(`(?s)^[^\[]*\[(?:\\.|[^\]\\])*\](:)`)
)

// definitions escapes footnote and link definitions, which are invisible and apply to the whole comment. A link definition is
// kept if its own part uses it and no other part could.
func (d document) definitions(others string) (edits []edit) {
	for _, at := range d.find(footnote) {
		edits = append(edits, insert(at.start, `\`))
	}
	if !strings.Contains(d.source, "]:") {
		return edits
	}
	own, foreign := asLabels(d.source), asLabels(others)
	for _, node := range d.nodes {
		definition, ok := node.(*ast.LinkReferenceDefinition)
		if !ok {
			continue
		}
		use, start := "["+asLabels(string(definition.Label))+"]", definition.Lines().At(0).Start
		if strings.Count(own, use) > 1 && !strings.Contains(foreign, use) {
			continue
		}
		if match := labelEnd.FindStringSubmatchIndex(d.source[start:]); match != nil {
			edits = append(edits, insert(start+match[2], `\`))
		}
	}
	return edits
}

// asLabels normalizes case and spacing, which are ignored when link labels are matched.
func asLabels(text string) string {
	return strings.ReplaceAll(util.ToLinkReference([]byte(text)), " ", "")
}
