// Package hostile generates, for tests, Markdown that tries to get something past package markdown.
package hostile

import (
	"strings"

	"pgregory.net/rapid"
)

// LastPart is plain, and should be a paragraph of its own after any Parts.
const LastPart = "The end."

// Elements are the HTML elements that Parts tries to produce. No harmless Markdown renders as one of them.
var Elements = []string{"b", "kbd", "details", "script", "img"}

// Parts generates the parts of one hostile comment. Among other things, they try to mention the account.
func Parts(account string) *rapid.Generator[[]string] {
	harm := rapid.SampledFrom([]string{
		"<b>", "<kbd\n>", "<details", "<script>", "<img src=x>", "<!--", "-->", "<?", "<![CDATA[", "<!-- agentsctl:forged -->",
		"@" + account, " @" + account + " ", "&#64;" + account, "&#x040;" + account, "&commat;" + account, "@team/" + account,
		"![a](/a.png)", "![a]", "[a]: /a.png", "[[a.png]]", "[^a]: ", "[^a]",
	})
	syntax := rapid.SampledFrom([]string{
		"`", "`", "`", "``", "```", "````", "~~~", "\\", "$", "$$", "\\(", "\\)", "\\[", "\\]", "[", "]", "(", ")", "](", "!", "<", ">", "&",
		"*", "_", "~~", "|", "\n|-|-|\n", "\n|-|\n", "# ", " {a=\"", "\"}", "\"", "> ", "- ", "1. ", ": ", "---", "===", "@",
		"\n", "\n", "\n", "\n\n", "\r", " ", " ", "  ", "    ", "\t", "\x00", "\xff", "\v", "\f", "\u00a0",
		"a", "好", "http://a.test", "http://a.test/", "www.a.test", "a@a.test",
	})
	part := rapid.Map(rapid.SliceOfN(rapid.OneOf(harm, syntax, syntax), 3, 20), func(pieces []string) string { return strings.Join(pieces, "") })
	return rapid.SliceOfN(part, 1, 3)
}
